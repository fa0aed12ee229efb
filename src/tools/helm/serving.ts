/** Helm calls a revision deployed even if its pods never came up, so the one to go back to is known by the pods. */

import { groupBy } from "../../core/groups.js";
import { list } from "../../io/kubernetes/list-watch.js";
import { readObject } from "../../kube/objects.js";
import { normalised } from "../../kube/template.js";
import type { Rollout } from "../../report/schema.js";
import { within } from "../contract/lookups.js";
import { declaredIn, type Records, type Revision } from "./record.js";

/** Helm's start waits for the list. */
const LIST_MS = 3000;
const MAX_REVISIONS = 10;

/** The revision that `helm rollback` should go back to, of those that the release has before this deploy. */
export async function wayBack(records: Records, name: string, all: Revision[]): Promise<Rollout> {
  const last = all.findLastIndex(({ labels }) => labels.status === "deployed");
  const deployed = all.slice(0, last + 1).filter(({ labels }) => /^(?:deployed|superseded)$/.test(labels.status));
  const serving = all.length > 1 && (await servingRevision(records, name, deployed).catch(() => undefined));
  return serving ? { previous: serving, wasStuck: true } : { previous: deployed.at(-1)?.labels.version };
}

/**
 * If a Deployment of the release is still served by an earlier template than its newest: the latest revision that has
 * that template. `deployed` are the revisions that Helm has called so, oldest first.
 */
async function servingRevision(records: Records, name: string, deployed: Revision[]): Promise<number | undefined> {
  const stuck = await stuckDeployments(records, name);
  let latest: Map<string, unknown> | undefined;
  for (const revision of stuck.length > 0 ? deployed.slice(-MAX_REVISIONS).reverse() : []) {
    const { manifest } = await records.read(revision);
    const workloads = declaredIn(manifest, records.namespace).filter(({ kind }) => kind === "Deployment");
    const templates = new Map(workloads.map(({ metadata, template }) => [metadata.name, normalised(template)]));
    latest ??= templates;
    const served = stuck.every(({ name, serving, newest }) => {
      const [template, last] = [templates.get(name), latest?.get(name)];
      // A template that broke by leaving a field out is a part of the one that serves, too.
      const isBroken = isPartOf(last, newest) && isPartOf(last, template) && isPartOf(template, last);
      return !!template && isPartOf(template, serving) && !isBroken;
    });
    if (served) return revision.labels.version;
  }
  return undefined;
}

/** A ReplicaSet has its Deployment's annotations, which name the release, and its name with a hash after it. */
async function stuckDeployments({ connection, namespace }: Records, release: string) {
  const read = (it: unknown) => {
    const { metadata, status } = readObject(it, { group: "apps", kind: "ReplicaSet" });
    const isOurs = metadata.annotations?.["meta.helm.sh/release-name"] === release;
    return {
      owners: isOurs ? [metadata.name.replace(/-[^-]*$/, "")] : [],
      number: Number(metadata.annotations?.["deployment.kubernetes.io/revision"]),
      ready: status.readyReplicas,
      template: isOurs && normalised(Object(it).spec?.template),
    };
  };
  const path = `/apis/apps/v1/namespaces/${encodeURIComponent(namespace)}/replicasets`;
  const { items } = await within(LIST_MS, list(connection, { path, read }));
  return [...groupBy(items, (it) => it.owners)].flatMap(([name, sets]) => {
    const [newest, ...older] = sets.sort((a, b) => b.number - a.number);
    const [serving] = older.filter((it) => it.ready > 0).sort((a, b) => b.ready - a.ready);
    return serving ? [{ name, serving: serving.template, newest: newest?.template }] : [];
  });
}

/** A live template has more than its manifest, since the server fills in defaults. */
function isPartOf(part: unknown, whole: unknown): boolean {
  if (typeof part !== "object" || !part) return part === undefined || part === whole;
  return Object.entries(part).every(([key, it]) => isPartOf(it, Object(whole)[key]));
}

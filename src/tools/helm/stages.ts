import * as z from "zod";
import { parseManifests } from "../../core/yaml.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { ObjectIndex, refOf } from "../../kube/identity.js";
import { isClusterScoped } from "../../kube/names.js";
import type { ReleaseEvent, Verb } from "./debug-lines.js";
import type { Records, ReleaseRecord, Revision } from "./record.js";

export type Stages = NonNullable<ReleaseEvent["stages"]>;

/** What a Helm command does besides applying, by its flags. */
export interface Extent {
  hooks: boolean;
  waits: boolean;
  waitsForJobs: boolean;
}

const manifestSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({
    name: z.coerce.string<string | number>(),
    namespace: z.string().nullish(),
    annotations: z.object({ "helm.sh/resource-policy": z.unknown().optional() }).nullish(),
  }),
});

/** The objects of a release's manifest. `doomed`: only those that Helm would delete. */
export function objectsOf(manifest: string, namespace: string, doomed = false): Identifier[] {
  return parseManifests(manifest, "the release's manifest")
    .flatMap((it) => (Array.isArray(Object(it).items) ? Object(it).items : it))
    .flatMap((it) => manifestSchema.safeParse(it).data ?? [])
    .filter(({ metadata }) => !doomed || metadata.annotations?.["helm.sh/resource-policy"] !== "keep")
    .map(({ apiVersion, kind, metadata }) => ({
      ...parseApiVersion(apiVersion),
      kind,
      name: metadata.name,
      namespace: isClusterScoped(kind) ? "" : metadata.namespace || namespace,
    }));
}

/** A record's hooks for one moment, such as `pre-install`, in the order in which they run. */
export function hooksOf(record: ReleaseRecord, moment: string): ReleaseRecord["hooks"] {
  return record.hooks
    .filter(({ events }) => events.includes(moment))
    .sort((a, b) => a.weight - b.weight || (a.name < b.name ? -1 : 1));
}

/**
 * The stages of the work on a release's revision, or undefined if none is `own`. Of several, the oldest counts: a
 * later one is its rollback.
 */
export async function readStages(
  records: Records,
  { name, verb }: { name: string; verb: Verb },
  isOwn: (revision: Revision, all: readonly Revision[]) => boolean,
  extent: Extent,
): Promise<Stages | undefined> {
  const { namespace } = records;
  const all = await records.revisionsOf(name);
  const own = all.find((it) => isOwn(it, all));
  if (!own) return undefined;
  const earlier = all.slice(0, all.indexOf(own));
  const previous = earlier.findLast(({ labels }) => /^(?:deployed|superseded)$/.test(labels.status)) ?? earlier.at(-1);
  const replaces = previous && (verb === "upgrade" || verb === "rollback");
  const [record, before] = await Promise.all([records.read(own), replaces ? records.read(previous) : undefined]);

  const objects = verb === "uninstall" ? [] : objectsOf(record.manifest, namespace);
  const kept = new ObjectIndex(objects.map(refOf));
  const old = (verb === "uninstall" ? record : before)?.manifest ?? "";
  const hooks = (when: string): Stages[number] => {
    const name = `${when}-${verb === "uninstall" ? "delete" : verb}`;
    const manifests = extent.hooks ? hooksOf(record, name) : [];
    return { name, identifiers: manifests.flatMap(({ manifest }) => objectsOf(manifest, namespace)) };
  };
  return [
    hooks("pre"),
    { name: "apply-0", identifiers: objects },
    { name: "prune-0", identifiers: objectsOf(old, namespace, true).filter((it) => !kept.find(refOf(it))) },
    {
      name: "wait-0",
      identifiers: objects.filter(({ kind }) => extent.waits && (kind !== "Job" || extent.waitsForJobs)),
    },
    hooks("post"),
  ].filter(({ identifiers }) => identifiers.length > 0);
}

import { type Identifier, ObjectIndex, refOf } from "../../kube/identity.js";
import type { ReleaseEvent, Verb } from "./debug-lines.js";
import { declaredIn, keptInCluster, objectsOf } from "./manifest.js";
import type { Records, ReleaseRecord, Revision } from "./record.js";

export type Stages = NonNullable<ReleaseEvent["stages"]>;

/** One Helm command's work on one release. */
export interface Work {
  records: Records;
  /** Undefined if Helm makes it up. */
  name: string | undefined;
  /** An `upgrade` may turn out to install. */
  verb: Verb;
  /** What the command is known to do besides applying: install the definitions under `crds/`, run hooks, and wait. */
  duties: { crds?: boolean; hooks?: boolean; waits?: boolean; waitsForJobs?: boolean };
  /** Whether a revision is this command's. Of several, the oldest counts: a later one is its rollback. */
  isOwn(revision: Revision, isNewest?: boolean): boolean;
}

/** What Helm installs from a chart's `crds/`, before all else. No manifest holds them. */
function definitionsOf({ chart }: ReleaseRecord, namespace: string): Identifier[] {
  return (chart?.files ?? [])
    .filter(({ name }) => /^crds\/.*\.(?:ya?ml|json)$/is.test(name))
    .flatMap(({ data = "" }) => objectsOf(Buffer.from(data, "base64").toString(), namespace));
}

/** A record's hooks for one moment, such as `pre-install`, in the order in which they run. */
export function hooksOf(record: ReleaseRecord, moment: string): ReleaseRecord["hooks"] {
  return record.hooks
    .filter(({ events }) => events.includes(moment))
    .sort((a, b) => a.weight - b.weight || (a.name < b.name ? -1 : 1));
}

/**
 * The earlier revision whose objects Helm deletes if the new one lacks them. A rollback takes the newest. An upgrade
 * takes the deployed one, or the newest if none is deployed, as after a failed rollback. Once the upgrade has marked its
 * choice as superseded, either is the revision that Helm wrote last.
 */
function replacedAmong(earlier: Revision[], verb: Verb): Revision | undefined {
  if (verb !== "upgrade") return verb === "rollback" ? earlier.at(-1) : undefined;
  const writtenLast = earlier.toSorted((a, b) => Number(a.resourceVersion) - Number(b.resourceVersion)).at(-1);
  return earlier.findLast(({ labels }) => labels.status === "deployed") ?? writtenLast;
}

/** The stages of the work, or undefined if it has no revision yet. */
export async function readStages({ records, name, verb, duties, isOwn }: Work): Promise<Stages | undefined> {
  const { namespace, connection } = records;
  const all = await records.revisionsOf(name);
  const own = all.find((it) => isOwn(it, it === all.at(-1)));
  if (!own) return undefined;
  const replaced = replacedAmong(all.slice(0, all.indexOf(own)), verb);
  const [record, before] = await Promise.all([records.read(own), replaced && records.read(replaced)]);

  const uninstalls = verb === "uninstall";
  const objects = uninstalls ? [] : objectsOf(record.manifest, namespace);
  const wanted = new ObjectIndex(objects.map(refOf));
  const old = declaredIn((uninstalls ? record : before)?.manifest ?? "", namespace);
  const dropped = [...old.keys()].filter((it) => !wanted.find(refOf(it)));
  // An uninstall takes an object's resource policy from the manifest, and an upgrade or rollback from the cluster.
  const kept = uninstalls ? old : await keptInCluster(dropped, connection);
  const installs = verb === "install" || (verb === "upgrade" && own.labels.version === 1);
  const definitions = installs && duties.crds ? definitionsOf(record, namespace) : [];
  const awaited = [...definitions, ...objects].filter(({ kind }) => kind !== "Job" || duties.waitsForJobs);
  const hooks = (when: string): Stages[number] => {
    const name = `${when}-${uninstalls ? "delete" : verb}`;
    const manifests = duties.hooks ? hooksOf(record, name) : [];
    return { name, identifiers: manifests.flatMap(({ manifest }) => objectsOf(manifest, namespace)) };
  };
  return [
    { name: "crds", identifiers: definitions },
    hooks("pre"),
    { name: "apply-0", identifiers: objects },
    { name: "prune-0", identifiers: dropped.filter((it) => !(kept.get(it) ?? old.get(it))) },
    { name: "wait-0", identifiers: duties.waits ? awaited : [] },
    hooks("post"),
  ].filter(({ identifiers }) => identifiers.length > 0);
}

import * as z from "zod";
import { parseManifests } from "../../core/yaml.js";
import { parseApiVersion } from "../../kube/api.js";
import { type Identifier, ObjectIndex, refOf } from "../../kube/identity.js";
import { isClusterScoped } from "../../kube/names.js";
import type { ReleaseEvent, Verb } from "./debug-lines.js";
import { type Declared, doomedAmong, metadataSchema } from "./keep.js";
import type { Records, ReleaseRecord, Revision } from "./record.js";

export type Stages = NonNullable<ReleaseEvent["stages"]>;

/** What a Helm command does besides applying, by its flags. */
export interface Extent {
  /** Whether an install is known to include the definitions under `crds/`. */
  crds: boolean;
  hooks: boolean;
  waits: boolean;
  waitsForJobs: boolean;
}

const manifestSchema = z.object({ apiVersion: z.string(), kind: z.string(), metadata: metadataSchema });

function declaredIn(manifest: string, namespace: string): Declared[] {
  return parseManifests(manifest, "the release's manifest")
    .flatMap((it) => (Array.isArray(Object(it).items) ? Object(it).items : it))
    .flatMap((it) => manifestSchema.safeParse(it).data ?? [])
    .map(({ apiVersion, kind, metadata: { name, policy, ...metadata } }) => {
      const { group, version } = parseApiVersion(apiVersion);
      const within = isClusterScoped(group, kind) ? "" : metadata.namespace || namespace;
      return { identifier: { group, version, kind, name, namespace: within }, policy };
    });
}

/** The objects of a release's manifest. */
export function objectsOf(manifest: string, namespace: string): Identifier[] {
  return declaredIn(manifest, namespace).map(({ identifier }) => identifier);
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
  const live = earlier.findLast(({ labels }) => /^(?:deployed|superseded)$/.test(labels.status));
  // An upgrade prunes against the revision that was live, and a rollback against the newest, even one that failed.
  const previous = (verb === "upgrade" && live) || earlier.at(-1);
  const replaces = previous && (verb === "upgrade" || verb === "rollback");
  const [record, before] = await Promise.all([records.read(own), replaces ? records.read(previous) : undefined]);

  const objects = verb === "uninstall" ? [] : objectsOf(record.manifest, namespace);
  const kept = new ObjectIndex(objects.map(refOf));
  const old = (verb === "uninstall" ? record : before)?.manifest ?? "";
  const dropped = declaredIn(old, namespace).filter((it) => !kept.find(refOf(it.identifier)));
  const installs = verb === "install" || (verb === "upgrade" && own.labels.version === 1);
  const definitions = installs && extent.crds ? definitionsOf(record, namespace) : [];
  const hooks = (when: string): Stages[number] => {
    const name = `${when}-${verb === "uninstall" ? "delete" : verb}`;
    const manifests = extent.hooks ? hooksOf(record, name) : [];
    return { name, identifiers: manifests.flatMap(({ manifest }) => objectsOf(manifest, namespace)) };
  };
  return [
    { name: "crds", identifiers: definitions },
    hooks("pre"),
    { name: "apply-0", identifiers: objects },
    { name: "prune-0", identifiers: await doomedAmong(dropped, verb, records.connection) },
    {
      name: "wait-0",
      identifiers: [...definitions, ...objects].filter(
        ({ kind }) => extent.waits && (kind !== "Job" || extent.waitsForJobs),
      ),
    },
    hooks("post"),
  ].filter(({ identifiers }) => identifiers.length > 0);
}

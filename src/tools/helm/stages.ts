/** The plan of a Helm release, which only its record has. */

import { concatMap, mergeAll, pipe } from "rxjs";
import { messageOf } from "../../core/warning.js";
import type { Manifest } from "../../forecasts/read-manifests.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { type Identifier, ObjectIndex, refOf, type Scope } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Follower } from "../contract/driver.js";
import { byCollection, findObjects, within } from "../contract/lookups.js";
import { type ReleaseEvent, releaseEvent, type Verb } from "./debug-lines.js";
import {
  declaredIn,
  type Hook,
  objectsOf,
  PATIENCE_MS,
  type Records,
  type ReleaseRecord,
  type Revision,
} from "./record.js";

/** Helm does not delete an object on which this annotation is `keep`. */
const POLICY = "helm.sh/resource-policy";

type Stages = NonNullable<ReleaseEvent["stages"]>;
/** A search for a release's stages, which gives undefined if it has no revision yet. */
export type Lookup = Promise<Stages | undefined>;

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
export function hooksOf(record: ReleaseRecord, moment: string): Hook[] {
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

/** Those that Helm deletes. Their policy is read from the cluster if one is given and can list them, or else from them. */
async function deletedAmong(dropped: Manifest[], cluster: Connection | undefined): Promise<Identifier[]> {
  const policyOf = ({ metadata }: Manifest) => metadata.annotations?.[POLICY]?.trim().toLowerCase();
  const policies = new Map(dropped.map((it) => [it.identifier, policyOf(it)]));
  const objects = [...policies.keys()];
  const lookUp = async (connection: Connection, alike: Identifier[]): Promise<void> => {
    const listed = await within(PATIENCE_MS, findObjects(connection, alike));
    const live = new Map(listed.map(({ name, annotations }) => [name, annotations?.[POLICY]]));
    for (const it of alike) policies.set(it, live.get(it.name));
  };
  if (cluster) await Promise.allSettled(byCollection(objects).map((alike) => lookUp(cluster, alike)));
  return objects.filter((it) => policies.get(it) !== "keep");
}

export async function readStages({ records, name, verb, duties, isOwn }: Work): Lookup {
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
  const dropped = old.filter((it) => !wanted.find(refOf(it.identifier)));
  // An uninstall takes an object's resource policy from the manifest, and an upgrade or rollback from the cluster.
  const deleted = await deletedAmong(dropped, uninstalls ? undefined : connection);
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
    { name: "prune-0", identifiers: deleted },
    { name: "wait-0", identifiers: duties.waits ? awaited : [] },
    hooks("post"),
  ].filter(({ identifiers }) => identifiers.length > 0);
}

/** The release under way, and the event at which its stages are wanted. */
export type Sought = { name: string; verb: Verb; scope: Scope | undefined; event: ReleaseEvent };

/**
 * Puts a `plan` among the events of each Helm release, as soon as `find` has its stages. `waits`: readiness will be
 * checked, so a release whose objects stay unknown cannot be Succeeded.
 */
export function withReleasePlans(find: (release: Sought) => Lookup, waits: boolean): Follower {
  let scope: Scope | undefined;
  /** `named`: Helm's own lines name its objects. `trouble`: why its record could not be read. */
  let release: Pick<ReleaseEvent, "verb" | "name"> & { planned?: boolean; named?: boolean; trouble?: string } = {};

  const planFor = async (event: ReleaseEvent): Promise<ApplierEvent[]> => {
    const { verb = "upgrade", name = scope?.release } = release;
    try {
      const stages = name ? await find({ name, verb, scope, event }) : undefined;
      release.planned = stages !== undefined;
      return stages ? [releaseEvent({ step: "plan", verb: release.verb, name, stages })] : [];
    } catch (error) {
      release.trouble = messageOf(error);
      return [];
    }
  };

  const expand = async (event: ApplierEvent): Promise<ApplierEvent[]> => {
    if (event.type === "command") ({ scope } = event);
    if (event.type !== "release") return [event];
    const { step } = event;
    const ends = step === "done" || step === "failed";
    release.verb ??= event.verb;
    release.name = event.name ?? release.name;
    release.named ||= step === "object";
    const due =
      step !== "begin" && step !== "failing" && !event.dryRun && !release.planned && (ends || !release.trouble);
    const news = [...(due ? await planFor(event) : []), event];
    if (step === "done" && due && !release.planned && !release.named && release.verb !== "uninstall") {
      const message = `the release's objects are not known: ${release.trouble ?? "its record was not found"}`;
      news.push({ type: waits ? "malformed" : "warning", message });
    }
    if (ends) release = {};
    return news;
  };

  // Every event goes through a promise, even one that needs no waiting. That keeps their order, and keeps `concatMap`
  // from overflowing the stack on a burst.
  return pipe(concatMap(expand), mergeAll());
}

/** What a release's record says of one Helm command: its stages, which nothing else lists, and how far it has come. */

import { catchError, concatMap, connect, distinct, first, map, merge, type Observable, switchMap, timer } from "rxjs";
import type { Manifest } from "../../forecasts/read-manifests.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { pathOf } from "../../io/kubernetes/discovery.js";
import { type Collection, listAndWatch } from "../../io/kubernetes/list-watch.js";
import { conditionOf } from "../../kube/api.js";
import { type Identifier, ObjectIndex, refOf } from "../../kube/identity.js";
import { type KubeObject, readObject } from "../../kube/objects.js";
import { byCollection, findObjects, within } from "../contract/lookups.js";
import { type News, type ReleaseEvent, releaseEvent, type Verb } from "./debug-lines.js";
import { declaredIn, objectsOf, PATIENCE_MS, type Records, type ReleaseRecord, type Revision } from "./record.js";

/** Helm does not delete an object on which this annotation is `keep`. */
const POLICY = "helm.sh/resource-policy";
/**
 * Helm's record does not say when applying ends and waiting begins. A rejected object mostly fails within this time, so
 * the wait is taken to begin after it.
 */
const APPLY_MS = 500;

type Hook = ReleaseRecord["hooks"][number];
/** A search for a release's stages, which gives undefined if it has no revision yet. */
export type Lookup = Promise<ReleaseEvent["stages"]>;

/** One Helm command's work on one release. */
export interface Work {
  records: Records;
  /** Undefined if Helm makes it up. */
  name: string | undefined;
  /** An `upgrade` may turn out to install. */
  verb: Verb;
  /** What the command is known to do besides applying: install the definitions under `crds/`, run hooks, and wait. */
  duties: { crds?: boolean; hooks?: boolean; waits?: boolean; waitsForJobs?: boolean };
  /** This command's revisions. Of several, the oldest counts: a later one is its rollback. */
  ownAmong(revisions: Revision[]): Revision[];
}

/** What Helm installs from a chart's `crds/`, before all else. No manifest holds them. */
function definitionsOf({ chart }: ReleaseRecord, namespace: string): Identifier[] {
  return (chart?.files ?? [])
    .filter(({ name }) => /^crds\/.*\.(?:ya?ml|json)$/is.test(name))
    .flatMap(({ data = "" }) => objectsOf(Buffer.from(data, "base64").toString(), namespace));
}

/** The hooks that the command runs at one moment, such as `pre-install`, in their order. */
function hooksOf(record: ReleaseRecord, moment: string, duties: Work["duties"]): Hook[] {
  return record.hooks
    .filter(({ events }) => duties.hooks && events.includes(moment))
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

/** `revision` is the number of the command's own, if Helm has printed that. */
export async function readStages({ records, name, verb, duties, ownAmong }: Work, revision?: number): Lookup {
  const { namespace, connection } = records;
  const all = await records.revisionsOf(name);
  const [own] = revision ? all.filter(({ labels }) => labels.version === revision) : ownAmong(all);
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
  const hooks = (when: string): NonNullable<ReleaseEvent["stages"]>[number] => {
    const name = `${when}-${uninstalls ? "delete" : verb}`;
    return { name, identifiers: hooksOf(record, name, duties).flatMap((it) => objectsOf(it.manifest, namespace)) };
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

/** Without `--debug`, Helm prints nothing until its end. But it rewrites the record as it goes. This never errors. */
export function newsFromRecord(work: Work): Observable<ReleaseEvent> {
  const { records } = work;
  const follow = (own: Revision, later: Observable<Revision>): Observable<News> => {
    const { name, status, version } = own.labels;
    const verb = status === "pending-install" || version === 1 ? "install" : work.verb;
    const progress = merge([own], later).pipe(
      distinct((it) => it.resourceVersion),
      concatMap((it) => (it.name === own.name ? records.read(it) : [])),
      connect((states) => progressIn(states, { ...work, verb })),
    );
    return merge([{ step: "applying", verb, name, revision: version } as const], progress);
  };
  return changesOf(records.connection, records.collection(work.name)).pipe(
    concatMap(work.ownAmong),
    connect((revisions) => revisions.pipe(first()).pipe(concatMap((own) => follow(own, revisions)))),
    map(releaseEvent),
    catchError(() => []),
  );
}

function progressIn(states: Observable<ReleaseRecord>, { records, verb, duties }: Work): Observable<News> {
  const hooksAt = (record: ReleaseRecord, when: string) => hooksOf(record, `${when}-${verb}`, duties);
  const hasStarted = ({ last_run }: Hook): boolean => !!last_run?.phase;
  const objectOf = (hook: Hook | undefined) => hook && objectsOf(hook.manifest, records.namespace)[0];

  // Helm writes the record as each hook starts, and not as it ends.
  const hooks = states.pipe(
    concatMap((record) => [...hooksAt(record, "pre"), ...hooksAt(record, "post")].filter(hasStarted)),
    distinct(({ name, manifest, last_run }) => `${name} ${manifest.length} ${last_run?.started_at}`),
    map((hook): News => ({ step: "hook", identifier: objectOf(hook) })),
  );
  const waiting = states.pipe(
    map((record) => hooksAt(record, "pre")),
    first((all) => all.every(hasStarted)),
    concatMap((all) => succeeded(records.connection, objectOf(all.at(-1)))),
    concatMap(() => timer(APPLY_MS)),
    map((): News => ({ step: "waiting" })),
  );
  const failing = states.pipe(
    first(({ info }) => /^(?:failed|uninstalling)$/.test(info.status)),
    map(({ info }): News => ({ step: "failing", error: info.description })),
  );
  return merge(hooks, duties.waits ? waiting : [], failing);
}

/**
 * Emits once a hook has run to a good end. Helm may then delete it, so absence counts too. The absence must last, since
 * Helm also deletes an earlier run of the hook just before it starts this one.
 */
function succeeded(connection: Connection, hook: Identifier | undefined): Observable<unknown> {
  if (hook?.kind !== "Job" && hook?.kind !== "Pod") return timer(0);
  const isGood = ({ phase, conditions }: KubeObject["status"]): boolean =>
    phase === "Succeeded" || conditionOf(conditions, "Complete")?.status === "True";
  const [prefix, plural] = hook.kind === "Job" ? ["/apis/batch/v1", "jobs"] : ["/api/v1", "pods"];
  const path = pathOf(prefix, plural, hook.namespace);
  const query = { fieldSelector: `metadata.name=${hook.name}` };
  return changesOf(connection, { path, query, read: (it) => readObject(it, hook).status }).pipe(
    switchMap((found) => (found.every(isGood) ? timer(APPLY_MS) : [])),
    first(),
  );
}

/** The items of each list, and then each that changes. A deletion gives none. */
function changesOf<Item>(connection: Connection, collection: Collection<Item>): Observable<Item[]> {
  return listAndWatch(connection, collection).pipe(
    concatMap((it) =>
      it.type === "lost" ? [] : [it.type === "list" ? it.items : it.type === "DELETED" ? [] : [it.item]],
    ),
  );
}

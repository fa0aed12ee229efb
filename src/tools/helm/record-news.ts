/** Without `--debug`, Helm prints nothing until its end. But it rewrites the release's record as it goes. */

import { catchError, concatMap, connect, distinct, first, map, merge, type Observable, switchMap, timer } from "rxjs";
import type { Connection } from "../../io/kubernetes/connection.js";
import { type Collection, listAndWatch } from "../../io/kubernetes/list-watch.js";
import { conditionOf } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { type KubeObject, readObject } from "../../kube/objects.js";
import { type News, type ReleaseEvent, releaseEvent } from "./debug-lines.js";
import { type Hook, objectsOf, type ReleaseRecord, type Revision } from "./record.js";
import { hooksOf, type Work } from "./stages.js";

/**
 * Helm's record does not say when applying ends and waiting begins. A rejected object mostly fails within this time, so
 * the wait is taken to begin after it.
 */
const APPLY_MS = 500;

/** What the record shows of a Helm command's progress, for as long as there is a subscriber. It never errors. */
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
    concatMap((revisions) => revisions.filter((it) => work.isOwn(it))),
    connect((revisions) => revisions.pipe(first()).pipe(concatMap((own) => follow(own, revisions)))),
    map(releaseEvent),
    catchError(() => []),
  );
}

function progressIn(states: Observable<ReleaseRecord>, { records, verb, duties }: Work): Observable<News> {
  const hooksAt = (record: ReleaseRecord, when: string) => (duties.hooks ? hooksOf(record, `${when}-${verb}`) : []);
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
  const resource = hook.kind === "Job" ? "/apis/batch/v1/namespaces/%/jobs" : "/api/v1/namespaces/%/pods";
  const isGood = ({ phase, conditions }: KubeObject["status"]): boolean =>
    phase === "Succeeded" || conditionOf(conditions, "Complete")?.status === "True";
  const path = resource.replace("%", encodeURIComponent(hook.namespace ?? ""));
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

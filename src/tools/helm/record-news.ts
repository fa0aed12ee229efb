/** Without `--debug`, Helm prints nothing until its end. But it rewrites the release's record as it goes. */

import {
  catchError,
  concat,
  concatMap,
  connect,
  delay,
  distinct,
  distinctUntilKeyChanged,
  EMPTY,
  exhaustMap,
  filter,
  first,
  map,
  merge,
  type Observable,
  of,
  startWith,
  switchMap,
  take,
  timer,
} from "rxjs";
import type { Connection } from "../../io/kubernetes/connection.js";
import { type Collection, listAndWatch } from "../../io/kubernetes/list-watch.js";
import { conditionOf } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { readObject } from "../../kube/objects.js";
import type { News, ReleaseEvent } from "./debug-lines.js";
import { objectsOf } from "./manifest.js";
import type { ReleaseRecord, Revision } from "./record.js";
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
    return concat([own], later).pipe(
      filter((it) => it.name === own.name),
      distinctUntilKeyChanged("resourceVersion"),
      concatMap((it) => records.read(it)),
      connect((states) => progressIn(states, { ...work, verb })),
      startWith<News>({ step: "applying", verb, name, revision: version }),
    );
  };
  return changesOf(records.connection, records.collection(work.name)).pipe(
    concatMap((revisions) => revisions.filter((it) => work.isOwn(it))),
    connect((revisions) => revisions.pipe(exhaustMap((own) => follow(own, revisions)))),
    map((it): ReleaseEvent => ({ type: "release", producer: "helm", ...it })),
    catchError(() => EMPTY),
  );
}

function progressIn(states: Observable<ReleaseRecord>, { records, verb, duties }: Work): Observable<News> {
  const hooksAt = (record: ReleaseRecord, when: string) => (duties.hooks ? hooksOf(record, `${when}-${verb}`) : []);
  const objectOf = (hook: { manifest: string } | undefined) => hook && objectsOf(hook.manifest, records.namespace)[0];

  // Helm writes the record as each hook starts, and not as it ends.
  const hooks = states.pipe(
    concatMap((record) => [...hooksAt(record, "pre"), ...hooksAt(record, "post")]),
    filter(({ last_run }) => !!last_run?.phase),
    distinct(({ name, manifest, last_run }) => `${name} ${manifest.length} ${last_run?.started_at}`),
    map((hook): News => ({ step: "hook", identifier: objectOf(hook) })),
  );
  const waiting = states.pipe(
    map((record) => hooksAt(record, "pre")),
    first((all) => all.every(({ last_run }) => last_run?.phase)),
    concatMap((all) => succeeded(records.connection, objectOf(all.at(-1)))),
    delay(APPLY_MS),
    map((): News => ({ step: "waiting" })),
  );
  const failing = states.pipe(
    first(({ info }) => /^(?:failed|uninstalling)$/.test(info.status)),
    map(({ info }): News => ({ step: "failing", error: info.description })),
  );
  return merge(hooks, duties.waits ? waiting : EMPTY, failing);
}

/**
 * Emits once a hook has run to a good end. Helm may then delete it, so absence counts too. The absence must last, since
 * Helm also deletes an earlier run of the hook just before it starts this one.
 */
function succeeded(connection: Connection, hook: Identifier | undefined): Observable<unknown> {
  if (hook?.kind !== "Job" && hook?.kind !== "Pod") return of(true);
  const resource = hook.kind === "Job" ? "/apis/batch/v1/namespaces/%/jobs" : "/api/v1/namespaces/%/pods";
  const states = changesOf(connection, {
    path: resource.replace("%", encodeURIComponent(hook.namespace ?? "")),
    query: { fieldSelector: `metadata.name=${hook.name}` },
    read: (it) => readObject(it, hook).status,
  });
  return states.pipe(
    switchMap(([status]) => {
      const good =
        !status || status.phase === "Succeeded" || conditionOf(status.conditions, "Complete")?.status === "True";
      return good ? timer(APPLY_MS) : EMPTY;
    }),
    take(1),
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

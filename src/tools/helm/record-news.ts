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
  filter,
  first,
  map,
  merge,
  mergeAll,
  type Observable,
  of,
  switchMap,
  take,
  timer,
} from "rxjs";
import type { Connection } from "../../io/kubernetes/connection.js";
import { type Collection, listAndWatch } from "../../io/kubernetes/list-watch.js";
import { conditionOf } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { readObject } from "../../kube/objects.js";
import type { News, ReleaseEvent, Verb } from "./debug-lines.js";
import type { Records, ReleaseRecord, Revision } from "./record.js";
import { type Extent, hooksOf, objectsOf } from "./stages.js";

/**
 * Helm's record does not say when applying ends and waiting begins. A rejected object mostly fails within this time, so
 * the wait is taken to begin after it.
 */
const APPLY_MS = 500;

export interface Watched {
  records: Records;
  /** Undefined if Helm makes it up. */
  name: string | undefined;
  /** The command's. An `upgrade` may turn out to install. */
  verb: Verb;
  extent: Extent;
  isOwn(revision: Revision): boolean;
}

/** What the record shows of a Helm command's progress, for as long as there is a subscriber. It never errors. */
export function newsFromRecord({ records, name, verb, extent, isOwn }: Watched): Observable<ReleaseEvent> {
  const revisions = changesOf(records.connection, records.collection(name)).pipe(mergeAll(), filter(isOwn));
  const news = revisions.pipe(
    connect((all) =>
      all.pipe(
        take(1),
        concatMap((own) => {
          const { name, status, version } = own.labels;
          const work = status === "pending-install" || version === 1 ? "install" : verb;
          const states = concat([own], all).pipe(
            filter((it) => it.name === own.name),
            distinctUntilKeyChanged("resourceVersion"),
            concatMap((it) => records.read(it)),
          );
          const first: News = { step: "applying", verb: work, name, revision: version };
          return concat([first], states.pipe(connect((it) => progressIn(it, work, extent, records))));
        }),
      ),
    ),
  );
  return news.pipe(
    map((it): ReleaseEvent => ({ type: "release", producer: "helm", ...it })),
    catchError(() => EMPTY),
  );
}

function progressIn(states: Observable<ReleaseRecord>, verb: Verb, extent: Extent, records: Records): Observable<News> {
  const hooksAt = (record: ReleaseRecord, when: string) => (extent.hooks ? hooksOf(record, `${when}-${verb}`) : []);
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
  return merge(hooks, extent.waits ? waiting : EMPTY, failing);
}

/** Emits once a hook has run to a good end. Helm may delete it then, and before it starts may delete an earlier one. */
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

import { catchError, concatMap, defer, map, merge, type Observable, of, retry, timer } from "rxjs";
import * as z from "zod";
import { InputError, type Limits } from "../../core/limits.js";
import { messageOf, type WarningOptions } from "../../core/warning.js";
import type { ClusterOptions } from "../../io/kubernetes/access.js";
import { type Connection, connect, hasCode } from "../../io/kubernetes/connection.js";
import { listAndWatch, type News } from "../../io/kubernetes/list-watch.js";
import { cleanMessage } from "../../kube/redact/index.js";

const RETRY_MS = 1000;
const API = "koupleless.io/v1alpha1";
/** The ModuleDeployment comes last, so that its first report can already go by the others' counts. */
const KINDS = ["ModuleReplicaSet", "Module", "ModuleDeployment"];

const named = z.looseObject({ metadata: z.looseObject({ name: z.string() }) });
type Named = z.infer<typeof named>;
interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED";
  object: Named;
}

/**
 * Watch events for a ModuleDeployment, its ModuleReplicaSets and its Modules, for good. When a watch is lost, all are
 * listed and watched again. Errors only if the very first lists fail.
 */
export function watchCluster(name: string, options: ClusterOptions & WarningOptions & Limits): Observable<WatchEvent> {
  const warn = (message: string, error: unknown): void =>
    options.onWarning?.({ message: `${message}: ${cleanMessage(messageOf(error))}` });

  const follow = (connection: Connection): Observable<WatchEvent> => {
    /** What exists of each kind, as far as is known, so that a new list can tell what was deleted unseen. */
    const known = new Map(KINDS.map((kind) => [kind, new Map<string, Named>()]));
    /** Not worth a warning unless the ModuleDeployments can be listed. */
    const refusals: [string, unknown][] = [];
    let begun = false;
    let lastLoss = "";

    const newsOf = (kind: string): Observable<News<Named>> => {
      const main = kind === "ModuleDeployment";
      return listAndWatch(connection, {
        path: `/apis/${API}/namespaces/${encodeURIComponent(connection.namespace)}/${kind.toLowerCase()}s`,
        query: main
          ? { fieldSelector: `metadata.name=${name}` }
          : { labelSelector: `koupleless.io/module-deployment=${name}` },
        limits: options,
        read: (object) => ({ apiVersion: API, kind, ...named.parse(object) }),
      }).pipe(
        catchError((error) => {
          if (begun || main || !hasCode(error, 403, 404)) throw error;
          known.delete(kind);
          refusals.push([`going on without ${kind}s`, error]);
          return of<News<Named>>({ type: "list", items: [] });
        }),
      );
    };

    const eventsOf = (kind: string, news: News<Named>): WatchEvent[] => {
      const objects = known.get(kind);
      if (!objects || news.type === "lost") return [];
      const events = news.type === "list" ? catchUp(objects, news.items) : [{ type: news.type, object: news.item }];
      for (const { type, object } of events) {
        if (type === "DELETED") objects.delete(object.metadata.name);
        else objects.set(object.metadata.name, object);
      }
      return events;
    };

    /** Holds all news back until every kind is listed, and then gives it in the order of the kinds. */
    const round = defer(() => {
      const held = new Map([...known.keys()].map((kind): [string, News<Named>[]] => [kind, []]));
      return merge(...[...held.keys()].map((kind) => newsOf(kind).pipe(map((news) => ({ kind, news }))))).pipe(
        concatMap(({ kind, news }) => {
          if (news.type === "lost") throw news.error;
          if (held.size === 0) return eventsOf(kind, news);
          held.get(kind)?.push(news);
          if ([...held.values()].some((it) => it.length === 0)) return [];
          begun = true;
          lastLoss = "";
          for (const refusal of refusals.splice(0)) warn(...refusal);
          const events = [...held].flatMap(([kind, all]) => all.flatMap((it) => eventsOf(kind, it)));
          held.clear();
          return events;
        }),
      );
    });
    const delay = (error: unknown): Observable<unknown> => {
      if (!begun) throw error;
      if (messageOf(error) !== lastLoss) warn("the watch was lost, and will be started again", error);
      lastLoss = messageOf(error);
      return timer(RETRY_MS);
    };
    return round.pipe(retry({ delay }));
  };

  const { kubeconfig, context, namespace } = options;
  return defer(() => connect({ kubeconfig, context, namespace: namespace || undefined })).pipe(
    concatMap(follow),
    catchError((error) => {
      throw new InputError(`cannot watch the ModuleDeployment ${name}: ${cleanMessage(messageOf(error))}`);
    }),
  );
}

/** The events that take what is known to what a list shows. */
function catchUp(known: ReadonlyMap<string, Named>, items: Named[]): WatchEvent[] {
  const uids = new Set(items.map(({ metadata }) => metadata.uid));
  const gone = [...known.values()].filter(({ metadata }) => !uids.has(metadata.uid));
  return [
    ...gone.map((object): WatchEvent => ({ type: "DELETED", object })),
    ...items.map((object): WatchEvent => ({ type: "MODIFIED", object })),
  ];
}

import { catchError, concatMap, defer, from, map, mergeMap, type Observable, of, retry, timer } from "rxjs";
import * as z from "zod";
import { InputError, type Limits } from "../../core/limits.js";
import { messageOf, type WarningOptions } from "../../core/warning.js";
import { type ClusterOptions, readAccess } from "../../io/kubernetes/access.js";
import { type Connection, connect, hasCode } from "../../io/kubernetes/connection.js";
import { listAndWatch, type News } from "../../io/kubernetes/list-watch.js";
import { cleanMessage } from "../../kube/redact/index.js";
import { KINDS } from "./states.js";

const RETRY_MS = 1000;
const API = "koupleless.io/v1alpha1";

const named = z.looseObject({ metadata: z.looseObject({ name: z.string() }) });
type Named = z.infer<typeof named>;
type WatchEvent = { type: "ADDED" | "MODIFIED" | "DELETED"; object: Named };
type Options = ClusterOptions & WarningOptions & Limits;

/**
 * Watch events for a ModuleDeployment, its ModuleReplicaSets and its Modules, for good. When a watch is lost, all are
 * listed and watched again. Errors only if the very first lists fail.
 */
export function watchCluster(name: string, options: Options): Observable<WatchEvent> {
  const { kubeconfig, context, namespace } = options;
  return defer(() => connect(readAccess({ kubeconfig, context, namespace }, {}))).pipe(
    concatMap((connection) => watchKinds(connection, name, options)),
    catchError((error) => {
      throw new InputError(`cannot watch the ModuleDeployment ${name}: ${cleanMessage(messageOf(error))}`);
    }),
  );
}

function watchKinds(connection: Connection, name: string, options: Options): Observable<WatchEvent> {
  const warn = (message: string, error: unknown): void =>
    options.onWarning?.({ message: `${message}: ${cleanMessage(messageOf(error))}` });
  const watches = KINDS.map((kind) => ({ kind, known: new Map<string, Named>(), refusal: undefined as unknown }));
  type Watch = (typeof watches)[number];
  let begun = false;
  let lastLoss = "";

  const newsOf = (watch: Watch): Observable<News<Named>> => {
    const { kind } = watch;
    const required = kind === "ModuleDeployment";
    const nothing = of<News<Named>>({ type: "list", items: [] });
    if (watch.refusal) return nothing;
    return listAndWatch(connection, {
      path: `/apis/${API}/namespaces/${encodeURIComponent(connection.access.namespace)}/${kind.toLowerCase()}s`,
      query: required
        ? { fieldSelector: `metadata.name=${name}` }
        : { labelSelector: `koupleless.io/module-deployment=${name}` },
      limits: options,
      read: (object) => ({ apiVersion: API, kind, ...named.parse(object) }),
    }).pipe(
      catchError((error) => {
        if (begun || required || !hasCode(error, 403, 404)) throw error;
        watch.refusal = error;
        return nothing;
      }),
    );
  };

  // All news is held back until every kind is listed, and is then given in the order of the kinds.
  const watchAll = defer(() => {
    const held = new Map(watches.map((watch): [Watch, News<Named>[]] => [watch, []]));
    return from(watches).pipe(
      mergeMap((watch) => newsOf(watch).pipe(map((news) => ({ watch, news })))),
      concatMap(({ watch, news }) => {
        if (news.type === "lost") throw news.error;
        if (held.size === 0) return eventsOf(news, watch.known);
        held.get(watch)?.push(news);
        if ([...held.values()].some((it) => it.length === 0)) return [];
        for (const { kind, refusal } of watches) if (refusal && !begun) warn(`going on without ${kind}s`, refusal);
        begun = true;
        lastLoss = "";
        const events = [...held].flatMap(([{ known }, all]) => all.flatMap((it) => eventsOf(it, known)));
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
  return watchAll.pipe(retry({ delay }));
}

/** Brings `known`, the objects of one kind by name, up to date. What a new list lacks was deleted unseen. */
function eventsOf(news: News<Named>, known: Map<string, Named>): WatchEvent[] {
  const note = (type: WatchEvent["type"], object: Named): WatchEvent => {
    if (type === "DELETED") known.delete(object.metadata.name);
    else known.set(object.metadata.name, object);
    return { type, object };
  };
  if (news.type !== "list") return news.type === "lost" ? [] : [note(news.type, news.item)];
  const uids = new Set(news.items.map(({ metadata }) => metadata.uid));
  const gone = [...known.values()].filter(({ metadata }) => !uids.has(metadata.uid));
  return [...gone.map((it) => note("DELETED", it)), ...news.items.map((it) => note("MODIFIED", it))];
}

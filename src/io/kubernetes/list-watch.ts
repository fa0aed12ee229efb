import {
  catchError,
  concatMap,
  defer,
  expand,
  type MonoTypeOperatorFunction,
  map,
  type Observable,
  reduce,
  repeat,
  retry,
  type SchedulerLike,
  startWith,
  throwError,
  timer,
} from "rxjs";
import * as z from "zod";
import type { Limits } from "../../core/limits.js";
import { goSlice } from "../../kube/api.js";
import { toLines } from "../log/entries.js";
import { ApiError, type Connection, hasCode, parsedBy } from "./connection.js";

/** All of a collection, and the version that it is of. */
type Listing<Item> = { type: "list"; items: Item[]; version: string };

/** What is learnt of a collection. After `lost`, nothing is current until the next `list`. */
export type News<Item> =
  | { type: "list"; items: Item[] }
  | { type: "ADDED" | "MODIFIED" | "DELETED"; item: Item }
  | { type: "lost"; error: unknown };

export interface Collection<Item> {
  /** Such as `/api/v1/namespaces/shop/pods`. */
  path: string;
  /** Selectors. */
  query?: Record<string, string>;
  /** Leaves out all but each object's metadata. A Secret's data can still arrive, in its last-applied annotation. */
  metadataOnly?: boolean;
  /** On a watch's lines. */
  limits?: Limits;
  /** Runs the pauses between tries. */
  scheduler?: SchedulerLike;
  /** Keeps what is wanted of an object, as soon as it arrives. */
  read(object: unknown): Item;
}

const PAGE = "250";
/** Events get no bookmarks, so only a watch that the server ends in time can be told from one that was cut off. */
const WATCH_SECONDS = "30";
const RETRY_MS = 1000;
const BACKOFF_MS = { first: 800, longest: 30_000 };
/** Asking again will not help: the user has no right to it, or there is no such kind. */
const REFUSALS = [401, 403, 404, 405];
const GONE = 410;
const TOO_MANY_REQUESTS = 429;

const versioned = z.looseObject({ resourceVersion: z.string().default(""), continue: z.string().optional() });
const pageSchema = z.object({ metadata: versioned, items: goSlice(z.unknown()) });
const eventSchema = z.object({ type: z.string(), object: z.looseObject({ metadata: versioned.optional() }) });

/** Asks a busy server again for as long as it takes, after pauses that double. Each is up to twice as long, at random. */
export function outwaitThrottling<Value>(scheduler?: SchedulerLike): MonoTypeOperatorFunction<Value> {
  return retry({
    delay: (error, count) =>
      hasCode(error, TOO_MANY_REQUESTS)
        ? timer(Math.min(BACKOFF_MS.first * 2 ** (count - 1), BACKOFF_MS.longest) * (1 + Math.random()), scheduler)
        : throwError(() => error),
  });
}

/** Lists a collection, a page at a time. */
export function list<Item>(connection: Connection, collection: Collection<Item>): Observable<Listing<Item>> {
  const page = (more: Record<string, string>) =>
    connection.text(urlOf(collection, { limit: PAGE, ...more }), collection.metadataOnly).pipe(
      map(parsedBy(pageSchema)),
      map(({ metadata, items }) => ({ ...metadata, items: items.map(collection.read) })),
    );
  const none: Listing<Item> = { type: "list", items: [], version: "" };
  return page({}).pipe(
    expand((it) => (it.continue ? page({ continue: it.continue }) : [])),
    reduce((all, it) => ({ ...all, items: all.items.concat(it.items), version: it.resourceVersion }), none),
  );
}

/**
 * Lists a collection and watches it from there, for good. A watch that ends is resumed; after a 410 or a broken
 * connection all is listed again, and so it is each second for a user who may list and not watch. A 429 is waited out,
 * and is no loss. Errors only if the list is refused.
 */
export function listAndWatch<Item>(connection: Connection, collection: Collection<Item>): Observable<News<Item>> {
  const { scheduler } = collection;
  const watch = (from: string): Observable<News<Item>> => {
    let resourceVersion = from;
    const read = (line: string): News<Item>[] => {
      const { type, object } = parsedBy(eventSchema)(line);
      if (type === "ERROR") throw new ApiError(Number(object.code), String(object.message));
      resourceVersion = object.metadata?.resourceVersion || resourceVersion;
      return type === "ADDED" || type === "MODIFIED" || type === "DELETED"
        ? [{ type, item: collection.read(object) }]
        : [];
    };
    const url = (): string =>
      urlOf(collection, { watch: "1", allowWatchBookmarks: "true", timeoutSeconds: WATCH_SECONDS, resourceVersion });
    return defer(() => connection.stream(url(), collection.metadataOnly)).pipe(
      toLines(collection.limits ?? {}),
      concatMap(read),
      outwaitThrottling(scheduler),
      repeat({ delay: () => timer(RETRY_MS / 4, scheduler) }),
      catchError((error) => (hasCode(error, 403, 405) ? [] : throwError(() => error))),
    );
  };

  return list(connection, collection).pipe(
    outwaitThrottling(scheduler),
    concatMap((listing) => watch(listing.version).pipe(startWith(listing))),
    catchError((error): News<Item>[] => {
      if (hasCode(error, ...REFUSALS)) throw error;
      return hasCode(error, GONE) ? [] : [{ type: "lost", error }];
    }),
    repeat({ delay: () => timer(RETRY_MS, scheduler) }),
  );
}

function urlOf({ path, query }: Collection<unknown>, more: Record<string, string>): string {
  return `${path}?${new URLSearchParams({ ...query, ...more })}`;
}

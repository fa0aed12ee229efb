/** Asks an API server which kinds it serves, and where. */
import {
  catchError,
  concatMap,
  EMPTY,
  filter,
  first,
  ignoreElements,
  map,
  mergeAll,
  mergeMap,
  min,
  type Observable,
  of,
  throwError,
} from "rxjs";
import * as z from "zod";
import { builtInKind, type GroupKind } from "../../kube/names.js";
import { type Connection, hasCode, parsedBy } from "./connection.js";

/** How an API server serves a kind. */
export interface ApiResource extends GroupKind {
  /** Such as `apps/v1`. */
  apiVersion: string;
  plural: string;
  namespaced: boolean;
  /** False if it is known to have no status for a controller to write. */
  hasStatus?: boolean;
  /** The path of its objects in a namespace, or with none in the whole cluster. */
  pathIn(namespace: string | undefined): string;
}

const PARALLEL = 8;

const words = z.array(z.string()).catch([]);
const prefixSchema = z.object({ groupVersion: z.string() }).transform((it) => `/apis/${it.groupVersion}`);
const groupSchema = z.object({ name: z.string(), preferredVersion: prefixSchema, versions: z.array(prefixSchema) });
const groupsSchema = z.object({ groups: z.array(groupSchema) }).transform((it) => it.groups);
const resourceSchema = z.object({
  name: z.string(),
  kind: z.string(),
  namespaced: z.boolean(),
  shortNames: words,
  verbs: words,
});
const resourcesSchema = z.object({ resources: z.array(resourceSchema) });

export type Served = ApiResource & Pick<z.infer<typeof resourceSchema>, "shortNames" | "verbs">;

export function servedGroups(connection: Connection): Observable<z.infer<typeof groupSchema>[]> {
  return connection.text("/apis").pipe(map(parsedBy(groupsSchema)));
}

/** Finds a kind, in any letter case. Gives `undefined` if the server has no such kind, which it may have later. */
export function discover(connection: Connection, group: string, kind: string): Observable<ApiResource | undefined> {
  return firstOfKind(servedIn(connection, group), kind);
}

/** The same, in what {@link servedIn} gives. */
export function firstOfKind(versions: Observable<readonly Served[]>, kind: string): Observable<Served | undefined> {
  return versions.pipe(
    mergeAll(),
    first((it) => it.kind.toLowerCase() === kind.toLowerCase(), undefined),
  );
}

/** The kind that a command line means by `deploy`, `certificates` or `rollout.argoproj.io`, if the server has one. */
export function discoverSpelt(connection: Connection, spelling: string): Observable<ApiResource | undefined> {
  const builtIn = builtInKind(spelling);
  if (builtIn) return discover(connection, builtIn.group, builtIn.kind);

  const [, word = "", group = ""] = /^([^.]*)(?:\.(?:v\d\w*\.)?(.*))?/s.exec(spelling.toLowerCase()) ?? [];
  const findIn = (it: { name: string; preferredVersion: string }, order: number) =>
    resourcesAt(connection, it.name, it.preferredVersion).pipe(
      mergeAll(),
      filter(({ plural, kind, shortNames }) => [plural, kind.toLowerCase(), ...shortNames].includes(word)),
      map((resource) => ({ ...resource, order })),
      // An extension's server that is down must not hide the other groups.
      catchError(() => EMPTY),
    );
  return servedGroups(connection).pipe(
    concatMap((groups) => [{ name: "", preferredVersion: "/api/v1" }, ...groups]),
    filter(({ name }) => name.startsWith(group)),
    mergeMap(findIn, PARALLEL),
    // As for kubectl, the first group wins.
    min((a, b) => a.order - b.order),
    first(null, undefined),
  );
}

/** `prefix` is such as `/apis/apps/v1`. */
export function resourceAt(
  prefix: string,
  group: string,
  kind: string,
  plural: string,
  namespaced: boolean,
): ApiResource {
  return {
    ...{ group, kind, plural, namespaced },
    apiVersion: prefix.replace(/^\/apis?\//, ""),
    pathIn: (namespace) =>
      namespaced && namespace
        ? `${prefix}/namespaces/${encodeURIComponent(namespace)}/${plural}`
        : `${prefix}/${plural}`,
  };
}

/** What each version of a group serves, starting with the preferred one. */
export function servedIn(connection: Connection, group: string): Observable<Served[]> {
  const prefixes = group
    ? askIfServed(connection, `/apis/${encodeURIComponent(group)}`, groupSchema).pipe(
        concatMap((it) => new Set([it.preferredVersion, ...it.versions])),
      )
    : of("/api/v1");
  return prefixes.pipe(concatMap((prefix) => resourcesAt(connection, group, prefix)));
}

function resourcesAt(connection: Connection, group: string, prefix: string): Observable<Served[]> {
  return askIfServed(connection, prefix, resourcesSchema).pipe(
    map(({ resources }) =>
      resources
        .filter(({ name }) => !name.includes("/"))
        .map(({ name, kind, namespaced, ...rest }) => ({
          ...resourceAt(prefix, group, kind, name, namespaced),
          ...rest,
          hasStatus: resources.some((it) => it.name === `${name}/status`),
        })),
    ),
  );
}

/** Gives nothing for a 404, unless that is also the answer for `/api`, as from a gateway that has lost its server. */
function askIfServed<Shape>(connection: Connection, path: string, schema: z.ZodType<Shape>): Observable<Shape> {
  const nothing = connection.text("/api").pipe(ignoreElements());
  return connection.text(path).pipe(
    map(parsedBy(schema)),
    catchError((error) => (hasCode(error, 404) ? nothing : throwError(() => error))),
  );
}

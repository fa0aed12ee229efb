/** Asks an API server which kinds it serves, and where. */
import { catchError, concatMap, first, map, mergeMap, type Observable, of, throwError, toArray } from "rxjs";
import * as z from "zod";
import { builtInKind, type GroupKind, pluralOf } from "../../kube/names.js";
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
const CORE = { name: "", preferredVersion: "/api/v1" };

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
    concatMap((served) => served),
    first((it) => it.kind.toLowerCase() === kind.toLowerCase(), undefined),
  );
}

/** Whether a command line can mean this kind by a word such as `certificates` or `rollout.argoproj.io`. */
export function isSpelt(spelling: string, names: GroupKind & { plural?: string; shortNames?: string[] }): boolean {
  const { group, kind, plural = pluralOf(kind), shortNames = [] } = names;
  const [word] = spelling.toLowerCase().split(".");
  return group.startsWith(groupIn(spelling)) && [kind, plural, ...shortNames].some((it) => it.toLowerCase() === word);
}

/** The start of an API group's name, which may follow a version. */
const groupIn = (spelling: string): string => /\.(?:v\d\w*\.)?(.*)/s.exec(spelling.toLowerCase())?.[1] ?? "";

/** The kind that a command line means, if the server has one. As for kubectl, the first group wins. */
export function discoverSpelt(connection: Connection, spelling: string): Observable<ApiResource | undefined> {
  const builtIn = builtInKind(spelling);
  if (builtIn) return discover(connection, builtIn.group, builtIn.kind);
  const findIn = ({ name, preferredVersion }: typeof CORE, order: number) =>
    resourcesAt(connection, name, preferredVersion).pipe(
      concatMap((served) => served.filter((it) => isSpelt(spelling, it)).map((resource) => ({ resource, order }))),
      // An extension's server that is down must not hide the other groups.
      catchError(() => []),
    );
  return servedGroups(connection).pipe(
    concatMap((groups) => [CORE, ...groups].filter(({ name }) => name.startsWith(groupIn(spelling)))),
    mergeMap(findIn, PARALLEL),
    toArray(),
    map((found) => found.sort((a, b) => a.order - b.order)[0]?.resource),
  );
}

/** `prefix` is such as `/apis/apps/v1`. */
export function resourceAt(prefix: string, served: Omit<ApiResource, "apiVersion" | "pathIn">): ApiResource {
  const pathIn = (namespace: string | undefined) => pathOf(prefix, served.plural, served.namespaced ? namespace : "");
  return { ...served, apiVersion: prefix.replace(/^\/apis?\//, ""), pathIn };
}

/** The path of a kind's objects in a namespace, or with none in the whole cluster. */
export const pathOf = (prefix: string, plural: string, namespace: string | undefined): string =>
  `${prefix}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/${plural}`;

/** What each version of a group serves, starting with the preferred one. */
export function servedIn(connection: Connection, group: string): Observable<Served[]> {
  const prefixes = group
    ? askIfServed(connection, `/apis/${encodeURIComponent(group)}`, groupSchema).pipe(
        concatMap((it) => new Set([it.preferredVersion, ...it.versions])),
      )
    : of(CORE.preferredVersion);
  return prefixes.pipe(concatMap((prefix) => resourcesAt(connection, group, prefix)));
}

function resourcesAt(connection: Connection, group: string, prefix: string): Observable<Served[]> {
  return askIfServed(connection, prefix, resourcesSchema).pipe(
    map(({ resources }) =>
      resources.flatMap(({ name: plural, shortNames, verbs, ...named }) => {
        if (plural.includes("/")) return [];
        const hasStatus = resources.some((it) => it.name === `${plural}/status`);
        return { ...resourceAt(prefix, { ...named, group, plural, hasStatus }), shortNames, verbs };
      }),
    ),
  );
}

/** Gives nothing for a 404, unless that is also the answer for `/api`, as from a gateway that has lost its server. */
function askIfServed<Shape>(connection: Connection, path: string, schema: z.ZodType<Shape>): Observable<Shape> {
  const nothing = connection.text("/api").pipe(concatMap(() => []));
  return connection.text(path).pipe(
    map(parsedBy(schema)),
    catchError((error) => (hasCode(error, 404) ? nothing : throwError(() => error))),
  );
}

import { catchError, concatMap, first, ignoreElements, map, type Observable, of, throwError } from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { type Connection, hasCode } from "./connection.js";

/** How an API server serves a kind. */
export interface ApiResource {
  group: string;
  /** Such as `apps/v1`. */
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** False if it is known to have no status for a controller to write. */
  hasStatus?: boolean;
  /** The path of its objects in a namespace, or with none in the whole cluster. */
  pathIn(namespace: string | undefined): string;
}

const groupSchema = z.object({
  preferredVersion: z.object({ version: z.string() }),
  versions: z.array(z.object({ version: z.string() })),
});
const resourcesSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** Finds a kind, in any letter case. Gives `undefined` if the server has no such kind, which it may have later. */
export function discover(connection: Connection, group: string, kind: string): Observable<ApiResource | undefined> {
  // A gateway that has lost its API server may answer 404 to everything.
  const noSuchKind = connection.text("/api").pipe(ignoreElements());
  const json = <Shape>(path: string, schema: z.ZodType<Shape>): Observable<Shape> =>
    connection.text(path).pipe(
      map((body) => {
        const { data } = schema.safeParse(parseJson(body));
        if (!data) throw new Error("the answer is not that of a Kubernetes API server");
        return data;
      }),
      catchError((error) => (hasCode(error, 404) ? noSuchKind : throwError(() => error))),
    );
  const root = `/apis/${encodeURIComponent(group)}`;
  const prefixes = group
    ? json(root, groupSchema).pipe(
        concatMap(
          ({ preferredVersion, versions }) =>
            new Set([preferredVersion, ...versions].map((it) => `${root}/${it.version}`)),
        ),
      )
    : of("/api/v1");

  const findIn = (prefix: string): Observable<ApiResource> =>
    json(prefix, resourcesSchema).pipe(
      concatMap(({ resources }) =>
        resources
          .filter((it) => it.kind.toLowerCase() === kind.toLowerCase() && !it.name.includes("/"))
          .map(({ name, kind, namespaced }) => ({
            ...resourceAt(prefix, group, kind, name, namespaced),
            hasStatus: resources.some((it) => it.name === `${name}/status`),
          })),
      ),
    );
  return prefixes.pipe(concatMap(findIn), first(null, undefined));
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

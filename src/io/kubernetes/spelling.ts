import {
  catchError,
  concatMap,
  defaultIfEmpty,
  distinct,
  EMPTY,
  filter,
  map,
  mergeMap,
  min,
  type Observable,
  toArray,
} from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { builtInKind, type GroupKind } from "../../kube/names.js";
import type { Connection } from "./connection.js";
import { type ApiResource, discover } from "./discovery.js";

const version = z.object({ groupVersion: z.string() });
const words = z.array(z.string()).catch([]);
const groupsSchema = z.object({
  groups: z.array(z.object({ name: z.string(), preferredVersion: version, versions: z.array(version).catch([]) })),
});
const resourcesSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), shortNames: words, verbs: words })),
});
const PARALLEL = 8;

export function servedGroups(connection: Connection): Observable<z.infer<typeof groupsSchema>["groups"]> {
  return connection.text("/apis").pipe(map((body) => groupsSchema.parse(parseJson(body)).groups));
}

/** The kinds that can be listed in any version of a group. */
export function servedKinds(connection: Connection, group: string): Observable<GroupKind[]> {
  return servedGroups(connection).pipe(
    concatMap((groups) =>
      group ? (groups.find(({ name }) => name === group)?.versions ?? []) : [{ groupVersion: "v1" }],
    ),
    concatMap(({ groupVersion }) => connection.text(`${group ? "/apis" : "/api"}/${groupVersion}`)),
    concatMap((body) => resourcesSchema.parse(parseJson(body)).resources),
    filter(({ verbs }) => verbs.includes("list")),
    distinct(({ kind }) => kind),
    map(({ kind }) => ({ group, kind })),
    toArray(),
  );
}

/** The kind that a command line means by `deploy`, `certificates` or `rollout.argoproj.io`, if the server has one. */
export function discoverSpelt(connection: Connection, spelling: string): Observable<ApiResource | undefined> {
  const builtIn = builtInKind(spelling);
  if (builtIn) return discover(connection, builtIn.group, builtIn.kind);

  const [, word = "", group = ""] = /^([^.]*)(?:\.(?:v\d\w*\.)?(.*))?/s.exec(spelling.toLowerCase()) ?? [];
  const kindsIn = (name: string, path: string): Observable<GroupKind> =>
    connection.text(path).pipe(
      concatMap((body) => resourcesSchema.parse(parseJson(body)).resources),
      filter((it) => !it.name.includes("/") && [it.name, it.kind.toLowerCase(), ...it.shortNames].includes(word)),
      map(({ kind }) => ({ group: name, kind })),
      // An extension's server that is down must not hide the other groups.
      catchError(() => EMPTY),
    );
  return servedGroups(connection).pipe(
    concatMap((groups) => [
      ["", "/api/v1"],
      ...groups.map((it) => [it.name, `/apis/${it.preferredVersion.groupVersion}`]),
    ]),
    filter(([name = ""]) => name.startsWith(group)),
    mergeMap(([name = "", path = ""], order) => kindsIn(name, path).pipe(map((it) => ({ ...it, order }))), PARALLEL),
    // As for kubectl, the first group wins.
    min((a, b) => a.order - b.order),
    concatMap((it) => discover(connection, it.group, it.kind)),
    defaultIfEmpty(undefined),
  );
}

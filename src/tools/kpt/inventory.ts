import { catchError, concatMap, from, map, mergeMap, type Observable, of, throwError, toArray } from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { type Connection, hasCode } from "../../io/kubernetes/connection.js";
import type { Identifier } from "../../kube/identity.js";
import { byCollection, type Listed, listObjects } from "../contract/lookups.js";

const part = z.string().default("");
const resources = z.array(z.object({ group: part, kind: z.string(), name: z.string(), namespace: part }));
const inventorySchema = z.object({ spec: z.object({ resources: resources.nullish() }).nullish() });

const PARALLEL = 8;

/** What a ResourceGroup lists. Before the first install there is none, and perhaps no such kind. */
export function readInventory(
  connection: Connection,
  { namespace, name }: { namespace: string; name: string },
): Observable<Identifier[]> {
  const path = `namespaces/${encodeURIComponent(namespace)}/resourcegroups/${encodeURIComponent(name)}`;
  return connection.text(`/apis/kpt.dev/v1alpha1/${path}`).pipe(
    map((body) => inventorySchema.parse(parseJson(body)).spec?.resources ?? []),
    catchError((error) => (hasCode(error, 404) ? of([]) : throwError(() => error))),
  );
}

/**
 * Those of the objects that still exist, which are all that kpt deletes, as manifests with just enough to put them in
 * order. It takes one list for each kind and namespace.
 */
export function readExisting(connection: Connection, objects: readonly Identifier[]): Observable<object[]> {
  const existing = (alike: [Identifier, ...Identifier[]]) => {
    const names = new Set(alike.map(({ name }) => name));
    return listObjects(connection, alike[0]).pipe(concatMap((all) => all.filter(({ name }) => names.has(name))));
  };
  return from(byCollection(objects)).pipe(mergeMap(existing, PARALLEL), toArray(), map(asManifests));
}

function asManifests(objects: Listed[]): object[] {
  // A CustomResourceDefinition's metadata does not show the kind that it defines, but its name is `plural.group`.
  const defined = new Map(
    objects.map(({ resource: { plural, group, kind } }) => [`${plural}.${group}`, { group, names: { kind } }]),
  );
  return objects.map(({ resource: { apiVersion, kind }, ...metadata }) => {
    const spec = kind === "CustomResourceDefinition" ? defined.get(metadata.name) : undefined;
    return { apiVersion, kind, metadata, spec };
  });
}

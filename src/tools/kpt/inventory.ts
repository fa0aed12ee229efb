import { catchError, concatMap, from, map, mergeMap, type Observable, of, throwError, toArray } from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { type Connection, hasCode } from "../../io/kubernetes/connection.js";
import { type ApiResource, discover } from "../../io/kubernetes/discovery.js";
import { list } from "../../io/kubernetes/list-watch.js";
import type { Identifier } from "../../kube/identity.js";

const part = z.string().default("");
const resources = z.array(z.object({ group: part, kind: z.string(), name: z.string(), namespace: part }));
const inventorySchema = z.object({ spec: z.object({ resources: resources.nullish() }).nullish() });
/** Of the annotations, only those that order a deletion. Another may hold a Secret's data. */
const ordering = z.object({
  "config.kubernetes.io/depends-on": z.string().optional(),
  "config.kubernetes.io/apply-time-mutation": z.string().optional(),
});
const liveSchema = z.object({ metadata: z.object({ name: z.string(), annotations: ordering.optional() }) });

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
  const collections = new Map<string, Identifier & { names: Set<string> }>();
  for (const it of objects) {
    const key = `${it.group}/${it.kind}/${it.namespace}`;
    const collection = collections.get(key) ?? { ...it, names: new Set() };
    collections.set(key, collection);
    collection.names.add(it.name);
  }
  /** The kind that each CustomResourceDefinition defines, by its name. Metadata does not show it. */
  const definitions = new Map<string, object>();

  const existing = (resource: ApiResource, namespace: string | undefined, names: Set<string>) => {
    const { group, apiVersion, kind, plural, pathIn } = resource;
    const path = pathIn(namespace);
    definitions.set(`${plural}.${group}`, { group, names: { kind } });
    return list(connection, { path, metadataOnly: true, read: (it) => liveSchema.parse(it).metadata }).pipe(
      concatMap(({ items }) => items.filter(({ name }) => names.has(name))),
      map((metadata) => ({ apiVersion, kind, metadata: { ...metadata, namespace } })),
    );
  };
  return from(collections.values()).pipe(
    mergeMap(
      ({ group, kind, namespace, names }) =>
        discover(connection, group, kind).pipe(concatMap((it) => (it ? existing(it, namespace, names) : []))),
      PARALLEL,
    ),
    toArray(),
    map((all) =>
      all.map((it) =>
        it.kind === "CustomResourceDefinition" ? { ...it, spec: definitions.get(it.metadata.name) } : it,
      ),
    ),
  );
}

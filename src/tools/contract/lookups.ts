/** How a driver asks a cluster, or the tool itself, for what a call's output will not say. */

import {
  concatMap,
  firstValueFrom,
  from,
  map,
  type Observable,
  type ObservableInput,
  of,
  takeUntil,
  timeout,
} from "rxjs";
import * as z from "zod";
import { aborted } from "../../core/channel.js";
import { groupBy } from "../../core/groups.js";
import { type ChildOptions, outputOf } from "../../io/child.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { type ApiResource, discover } from "../../io/kubernetes/discovery.js";
import { list } from "../../io/kubernetes/list-watch.js";
import type { Identifier } from "../../kube/identity.js";
import { record, text } from "../../kube/object-schema.js";

/** The first value. A deploy waits for it, so the work is given up, and the promise rejected, after `ms` or on `signal`. */
export function within<Value>(ms: number, work: ObservableInput<Value>, signal?: AbortSignal): Promise<Value> {
  return firstValueFrom(from(work).pipe(timeout(ms), takeUntil(aborted(signal))));
}

/** Holds a call back until the reading is over. Undefined if that fails, or the run is stopped first. */
export function beforeStart<Result>(reading: Promise<Result>, signal: AbortSignal): Promise<Result | undefined> {
  return firstValueFrom(from(reading).pipe(takeUntil(aborted(signal)))).catch(() => undefined);
}

/** A program's standard output. Undefined if it fails, or takes longer than `ms`. */
export async function askProgram(
  ms: number,
  words: readonly string[],
  options: ChildOptions & { signal?: AbortSignal },
): Promise<string | undefined> {
  const result = await within(ms, outputOf(words, options), options.signal).catch(() => undefined);
  return result?.exit.code === 0 ? result.stdout : undefined;
}

const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string().default(""),
  generateName: text,
  creationTimestamp: text,
  /** Only those that a tool acts on are kept, since another may hold a Secret's data. */
  annotations: record({
    "config.kubernetes.io/depends-on": text,
    "config.kubernetes.io/apply-time-mutation": text,
    "helm.sh/resource-policy": text,
  }),
});

/** An object that is in the cluster, and how its kind is served. */
export type Listed = z.infer<typeof metadataSchema> & { resource: ApiResource };

/** The metadata of a kind's objects, in one namespace or in all. A kind that the server lacks has none. */
export function listObjects(
  connection: Connection,
  { group, kind, namespace }: Omit<Identifier, "name">,
  query?: Record<string, string>,
): Observable<Listed[]> {
  return discover(connection, group, kind).pipe(
    concatMap((resource) => {
      if (!resource) return of({ items: [] });
      const read = (it: unknown): Listed => ({ ...metadataSchema.parse(Object(it).metadata), resource });
      return list(connection, { path: resource.pathIn(namespace), query, metadataOnly: true, read });
    }),
    map(({ items }) => items),
  );
}

/** Parts objects by kind and namespace, so that one list finds all of a part. */
export function byCollection(objects: readonly Identifier[]): Identifier[][] {
  return [...groupBy(objects, ({ group, kind, namespace }) => [`${group}/${kind}/${namespace}`]).values()];
}

/** Those of one such part that exist. */
export function findObjects(connection: Connection, alike: readonly Identifier[]): Observable<Listed[]> {
  const names = new Set(alike.map(({ name }) => name));
  return listObjects(connection, alike[0] as Identifier).pipe(map((all) => all.filter(({ name }) => names.has(name))));
}

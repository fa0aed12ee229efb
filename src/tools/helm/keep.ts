/** Helm does not delete an object that has the annotation `helm.sh/resource-policy: keep`. */

import { concatMap, firstValueFrom, of, timeout } from "rxjs";
import * as z from "zod";
import { groupBy } from "../../core/groups.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { discover } from "../../io/kubernetes/discovery.js";
import { list } from "../../io/kubernetes/list-watch.js";
import { loose } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import type { Verb } from "./debug-lines.js";
import { PATIENCE_MS } from "./record.js";

const POLICY = "helm.sh/resource-policy";

export const metadataSchema = z
  .object({
    name: z.coerce.string<string | number>(),
    namespace: z.string().nullish(),
    annotations: loose(z.object({ [POLICY]: z.string() })),
  })
  .transform(({ annotations, ...rest }) => ({ ...rest, policy: annotations?.[POLICY] }));

/** An object of a manifest, and the resource policy that it has there. */
export interface Declared {
  identifier: Identifier;
  policy: string | undefined;
}

/**
 * Those that Helm will delete. An uninstall goes by the manifest, and an upgrade or rollback by the live object, which
 * takes one list for each kind and namespace. If that cannot be had, the manifest serves.
 */
export async function doomedAmong(objects: Declared[], verb: Verb, connection: Connection): Promise<Identifier[]> {
  const kept = new Set(objects.filter(({ policy }) => policy?.trim().toLowerCase() === "keep"));
  const askAbout = async (alike: Declared[]): Promise<void> => {
    const names = await namesKept((alike[0] as Declared).identifier, connection);
    for (const it of alike) names.has(it.identifier.name) ? kept.add(it) : kept.delete(it);
  };
  const groups = groupBy(objects, ({ identifier: it }) => [`${it.group}/${it.kind}/${it.namespace}`]);
  if (verb !== "uninstall") await Promise.allSettled([...groups.values()].map(askAbout));
  return objects.filter((it) => !kept.has(it)).map(({ identifier }) => identifier);
}

async function namesKept({ group, kind, namespace }: Identifier, connection: Connection): Promise<Set<string>> {
  const read = (it: unknown) => metadataSchema.parse(Object(it).metadata);
  const listing = discover(connection, group, kind).pipe(
    concatMap((it) => (it ? list(connection, { path: it.pathIn(namespace), metadataOnly: true, read }) : of(it))),
    timeout(PATIENCE_MS),
  );
  return new Set((await firstValueFrom(listing))?.items.flatMap(({ name, policy }) => (policy === "keep" ? name : [])));
}

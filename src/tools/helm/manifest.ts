/** The objects of a release's manifest, and which of them Helm will delete. */

import * as z from "zod";
import { parseManifests } from "../../core/yaml.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { loose, parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { isClusterScoped } from "../../kube/names.js";
import { byCollection, listObjects, within } from "../contract/lookups.js";
import { PATIENCE_MS } from "./record.js";

/** Helm does not delete an object on which this annotation is `keep`. */
const POLICY = "helm.sh/resource-policy";

const objectSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({
    name: z.coerce.string<string | number>(),
    namespace: z.string().nullish(),
    annotations: loose(z.object({ [POLICY]: z.string() })),
  }),
});

/** Each object of a manifest, and whether the manifest says to keep it. */
export function declaredIn(manifest: string, namespace: string): Map<Identifier, boolean> {
  const objects = parseManifests(manifest, "the release's manifest")
    .flatMap((it) => (Array.isArray(Object(it).items) ? Object(it).items : it))
    .flatMap((it) => objectSchema.safeParse(it).data ?? []);
  return new Map(
    objects.map(({ apiVersion, kind, metadata }) => {
      const { group, version } = parseApiVersion(apiVersion);
      const place = isClusterScoped(group, kind) ? "" : metadata.namespace || namespace;
      const keep = metadata.annotations?.[POLICY].trim().toLowerCase() === "keep";
      return [{ group, version, kind, name: metadata.name, namespace: place }, keep];
    }),
  );
}

export function objectsOf(manifest: string, namespace: string): Identifier[] {
  return [...declaredIn(manifest, namespace).keys()];
}

/** Whether each object is marked to be kept in the cluster. One whose kind cannot be listed gets no answer. */
export async function keptInCluster(objects: Identifier[], connection: Connection): Promise<Map<Identifier, boolean>> {
  const kept = new Map<Identifier, boolean>();
  await Promise.allSettled(
    byCollection(objects).map(async (alike) => {
      const live = await within(PATIENCE_MS, listObjects(connection, alike[0]));
      const names = new Set(live.filter((it) => it.annotations?.[POLICY] === "keep").map(({ name }) => name));
      for (const it of alike) kept.set(it, names.has(it.name));
    }),
  );
  return kept;
}

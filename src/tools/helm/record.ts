import { gunzipSync } from "node:zlib";
import { firstValueFrom, timeout } from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { list } from "../../io/kubernetes/list-watch.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { ObjectIndex, refOf } from "../../kube/identity.js";
import { isClusterScoped } from "../../kube/kinds.js";
import { parseManifests } from "../../plans/yaml.js";
import type { ReleaseEvent } from "./debug-lines.js";

export interface RecordQuery {
  name: string;
  namespace: string;
  verb: NonNullable<ReleaseEvent["verb"]>;
  /** Default: the one that is being deployed. */
  revision?: number;
  /** When the command began, by the server's clock. */
  since: number;
  /** Whether Helm waits for the release's objects. */
  waits: boolean;
  /** Whether it runs hooks. */
  hooks: boolean;
  /** `HELM_DRIVER`. */
  driver: string | undefined;
}

const MAX_RECORD_BYTES = 256 * 1024 * 1024;
const PATIENCE_MS = 10_000;

const entrySchema = z.object({
  metadata: z.object({
    name: z.string(),
    creationTimestamp: z.string(),
    labels: z.object({ version: z.coerce.number(), status: z.string() }),
  }),
});
const storedSchema = z.object({ data: z.object({ release: z.string() }) });
const recordSchema = z.object({
  manifest: z.string().default(""),
  hooks: z
    .array(
      z.object({ name: z.string(), manifest: z.string(), events: z.array(z.string()), weight: z.number().default(0) }),
    )
    .nullish(),
});
const manifestSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({
    name: z.coerce.string<string | number>(),
    namespace: z.string().nullish(),
    annotations: z.object({ "helm.sh/resource-policy": z.unknown().optional() }).nullish(),
  }),
});

/**
 * The stages of a release, from the record that Helm keeps in the cluster; or `undefined` if it has none yet. Only the
 * names of its objects are kept: the record also holds their data, and the release's values.
 */
export async function readStages(connection: Connection, query: RecordQuery): Promise<ReleaseEvent["stages"]> {
  const { name, namespace, verb, revision, since } = query;
  const inSecret = !/^configmap/i.test(query.driver ?? "");
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/${inSecret ? "secrets" : "configmaps"}`;
  const listing = list(connection, {
    path,
    query: { labelSelector: `owner=helm,name=${name}` },
    metadataOnly: true,
    read: (it) => entrySchema.parse(it).metadata,
  });
  const entries = (await firstValueFrom(listing.pipe(timeout(PATIENCE_MS)))).items.sort(
    (a, b) => b.labels.version - a.labels.version,
  );
  const own = entries.find(({ labels: { version, status }, creationTimestamp }) =>
    revision ? version === revision : status.startsWith("pending-") || Date.parse(creationTimestamp) >= since,
  );
  if (!own) return undefined;
  const earlier = entries.filter(({ labels }) => labels.version < own.labels.version);
  const previous = earlier.find(({ labels }) => /^(?:deployed|superseded)$/.test(labels.status)) ?? earlier[0];

  const read = async (entry: string): Promise<z.infer<typeof recordSchema>> => {
    const stored = storedSchema.safeParse(
      parseJson(await firstValueFrom(connection.text(`${path}/${encodeURIComponent(entry)}`))),
    );
    const encoded = stored.data?.data.release ?? "";
    const packed = Buffer.from(inSecret ? Buffer.from(encoded, "base64").toString() : encoded, "base64");
    const { data } = recordSchema.safeParse(
      parseJson(gunzipSync(packed, { maxOutputLength: MAX_RECORD_BYTES }).toString()),
    );
    if (!data) throw new Error("it is not in a form that is known");
    return data;
  };
  const objectsOf = (manifest: string, accept = (_: z.infer<typeof manifestSchema>) => true): Identifier[] =>
    parseManifests(manifest, "the release's manifest")
      .flatMap((it) => (Object(it).kind?.endsWith?.("List") ? (Object(it).items ?? []) : it))
      .flatMap((it) => manifestSchema.safeParse(it).data ?? [])
      .filter(accept)
      .map(({ apiVersion, kind, metadata }) => ({
        ...parseApiVersion(apiVersion),
        kind,
        name: metadata.name,
        namespace: isClusterScoped(kind) ? "" : metadata.namespace || namespace,
      }));

  const [record, before] = await Promise.all([
    read(own.name),
    previous && verb !== "install" ? read(previous.name) : undefined,
  ]);
  const objects = objectsOf(record.manifest);
  const kept = new ObjectIndex(objects.map(refOf));
  const removed = objectsOf(
    before?.manifest ?? "",
    ({ metadata }) => metadata.annotations?.["helm.sh/resource-policy"] !== "keep",
  ).filter((it) => !kept.find(refOf(it)));
  const hooks = (name: string) => ({
    name,
    identifiers: (query.hooks ? (record.hooks ?? []) : [])
      .filter(({ events }) => events.includes(name))
      .sort((a, b) => a.weight - b.weight || (a.name < b.name ? -1 : 1))
      .flatMap(({ manifest }) => objectsOf(manifest)),
  });
  return [
    hooks(`pre-${verb}`),
    { name: "apply-0", identifiers: objects },
    { name: "prune-0", identifiers: removed },
    { name: "wait-0", identifiers: query.waits ? objects : [] },
    hooks(`post-${verb}`),
  ].filter(({ identifiers }) => identifiers.length > 0);
}

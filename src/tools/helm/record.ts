import { gunzipSync } from "node:zlib";
import { firstValueFrom } from "rxjs";
import * as z from "zod";
import { attempt } from "../../core/attempt.js";
import { InputError } from "../../core/limits.js";
import { parseJson } from "../../core/text.js";
import { parseManifests } from "../../core/yaml.js";
import { type Manifest, manifestsIn } from "../../forecasts/read-manifests.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { pathOf } from "../../io/kubernetes/discovery.js";
import { type Collection, list } from "../../io/kubernetes/list-watch.js";
import { goSlice, loose } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { isClusterScoped } from "../../kube/names.js";
import type { Secrets } from "../../kube/redact/values.js";
import { within } from "../contract/lookups.js";

const MAX_RECORD_BYTES = 256 * 1024 * 1024;
export const PATIENCE_MS = 10_000;

export const revisionSchema = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  resourceVersion: z.string().default(""),
  creationTimestamp: z.string(),
  labels: z.object({ name: z.string(), version: z.coerce.number(), status: z.string() }),
});
/** Whether a Secret is one of the records. */
export const isRecord = (labels?: Readonly<Record<string, string>>): boolean => labels?.owner === "helm";
const storedSchema = z.object({ data: z.object({ release: z.string() }) });
const hookSchema = z.object({
  name: z.string(),
  manifest: z.string(),
  events: z.array(z.string()),
  weight: z.number().default(0),
  last_run: loose(z.object({ phase: z.string(), started_at: loose(z.string()) })),
});
const recordSchema = z.object({
  info: z.object({ status: z.string(), description: z.string().default("") }),
  manifest: z.string().default(""),
  hooks: goSlice(hookSchema),
  config: z.unknown().optional(),
  // Helm does not record the files of subcharts.
  chart: loose(z.object({ files: goSlice(z.object({ name: z.string(), data: loose(z.string()) })) })),
});

/** One revision of a release, as a list shows it. */
export type Revision = z.infer<typeof revisionSchema>;
/** What Helm keeps of a revision. Its manifests and values hold secrets, so only names may be reported. */
export type ReleaseRecord = z.infer<typeof recordSchema>;

/** The records that Helm keeps in one namespace, or with `""` in all: in Secrets or, by `HELM_DRIVER`, in ConfigMaps. */
export class Records {
  readonly #inSecrets: boolean;
  readonly #path: string;

  constructor(
    readonly connection: Connection,
    readonly namespace: string,
    env: NodeJS.ProcessEnv = process.env,
    /** Is taught the secrets of each record that is read. */
    private readonly secrets?: Secrets,
  ) {
    this.#inSecrets = !/^configmap/i.test(env.HELM_DRIVER ?? "");
    this.#path = pathOf("/api/v1", this.#inSecrets ? "secrets" : "configmaps", namespace);
  }

  /** The revisions of a release, or with no name of all. */
  collection(name: string | undefined): Collection<Revision> {
    return {
      path: this.#path,
      query: { labelSelector: name ? `owner=helm,name=${name}` : "owner=helm" },
      metadataOnly: true,
      read: (it) => revisionSchema.parse(Object(it).metadata),
    };
  }

  /** Oldest first. */
  async revisionsOf(name: string | undefined): Promise<Revision[]> {
    const { items } = await within(PATIENCE_MS, list(this.connection, this.collection(name)));
    return items.sort((a, b) => a.labels.version - b.labels.version);
  }

  async read({ name }: Revision): Promise<ReleaseRecord> {
    const body = await firstValueFrom(this.connection.text(`${this.#path}/${encodeURIComponent(name)}`));
    const encoded = storedSchema.safeParse(parseJson(body)).data?.data.release ?? "";
    const packed = Buffer.from(this.#inSecrets ? Buffer.from(encoded, "base64").toString() : encoded, "base64");
    const json = gunzipSync(packed, { maxOutputLength: MAX_RECORD_BYTES }).toString();
    const { data } = recordSchema.safeParse(parseJson(json));
    if (!data) throw new Error("it is not in a form that is known");
    const manifests = [data, ...data.hooks].map((it) => it.manifest);
    if (this.secrets) learnRelease(this.secrets, manifests, data.config);
    return data;
  }
}

/** Learns from a release's manifests and values. Only the documents that may be Secrets are parsed. */
export function learnRelease(secrets: Secrets, manifests: readonly string[], values?: unknown): void {
  attempt(() => secrets.learnSettings(values));
  const documents = manifests.flatMap((it) => it.split(/^---$/m)).filter((it) => /\bSecret\b/.test(it));
  for (const it of documents) attempt(() => secrets.learnManifests(parseManifests(it, "a manifest")));
}

/** The objects of a release's manifest, each in the namespace that Helm puts it in. */
export function declaredIn(manifest: string, namespace: string): Manifest[] {
  const documents = parseManifests(manifest, "the release's manifest");
  const objects = documents.flatMap((it) => attempt(() => manifestsIn(it)) ?? []).filter((it) => !it.generated);
  for (const { identifier: it } of objects)
    it.namespace = isClusterScoped(it.group, it.kind) ? "" : (it.namespace ?? namespace);
  return objects;
}

export function objectsOf(manifest: string, namespace: string): Identifier[] {
  return declaredIn(manifest, namespace).map((it) => it.identifier);
}

/** What a release has in the cluster, by its newest revision. */
export interface Contents {
  objects: Identifier[];
  /** Given unless that revision is deployed. */
  trouble?: { failed: boolean; message: string };
}

/** Rejects with an {@link InputError} if there is no such release. */
export async function contentsOf(records: Records, name: string): Promise<Contents> {
  const newest = (await records.revisionsOf(name)).at(-1);
  if (!newest) throw new InputError(`there is no Helm release ${name} in namespace ${records.namespace}`);
  const { info, manifest } = await records.read(newest);
  const message = `release ${name}: revision ${newest.labels.version} is ${info.status}: ${info.description}`;
  return {
    objects: objectsOf(manifest, records.namespace),
    trouble: info.status === "deployed" ? undefined : { failed: info.status === "failed", message },
  };
}

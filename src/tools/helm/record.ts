import { gunzipSync } from "node:zlib";
import { firstValueFrom } from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import { resourceAt } from "../../io/kubernetes/discovery.js";
import { type Collection, list } from "../../io/kubernetes/list-watch.js";
import { goSlice, loose } from "../../kube/api.js";
import type { Secrets } from "../../kube/redact/values.js";
import { within } from "../contract/lookups.js";
import { learnRelease } from "./secrets.js";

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
    this.#path = resourceAt("/api/v1", "", "", this.#inSecrets ? "secrets" : "configmaps", true).pathIn(namespace);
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
    const { data } = recordSchema.safeParse(
      parseJson(gunzipSync(packed, { maxOutputLength: MAX_RECORD_BYTES }).toString()),
    );
    if (!data) throw new Error("it is not in a form that is known");
    const manifests = [data, ...data.hooks].map((it) => it.manifest);
    if (this.secrets) learnRelease(this.secrets, manifests, data.config);
    return data;
  }
}

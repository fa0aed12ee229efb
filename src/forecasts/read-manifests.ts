/** Reads what a forecast needs of each manifest. */
import * as z from "zod";
import { describeIssue } from "../core/issue.js";
import { InputError } from "../core/limits.js";
import { loose, parseApiVersion } from "../kube/api.js";
import { exactKey, type Identifier, refOf } from "../kube/identity.js";
import { groupOfKind, isClusterScoped } from "../kube/names.js";
import { isSurelyRead, type Origin, originOf } from "./origin.js";

const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const manifestSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.object({
    name: text,
    labels: loose(z.record(z.string(), z.unknown())),
    namespace: text.nullish(),
    annotations: z.record(z.string(), loose(text)).nullish(),
  }),
  /** Read for CustomResourceDefinitions only. */
  spec: loose(z.object({ group: z.string(), names: z.object({ kind: z.string() }) })),
});

export interface Manifest extends z.infer<typeof manifestSchema> {
  identifier: Identifier;
  /** The server makes up its name, so it cannot be planned. The name here is its `generateName`. */
  generated: boolean;
  origin: Origin | undefined;
  template: unknown;
}

/** Kinds that describe a package and are never applied. */
const PACKAGE_FILES = /^(?:kpt\.dev\/\w+ Kptfile|kustomize\.config\.k8s\.io\/.*)$/;

export function isManifest(document: unknown): boolean {
  const { apiVersion, kind } = Object(document);
  return typeof apiVersion === "string" && typeof kind === "string";
}

/** The manifest that a document is, or those that it lists. `namespace` is for objects that name none. */
export function manifestsIn(document: unknown, namespace?: string, origin = originOf(document)): Manifest[] {
  const { apiVersion, kind, metadata, spec, items } = Object(document);
  if (!isManifest(document) || PACKAGE_FILES.test(`${apiVersion} ${kind}`)) return [];
  if (Array.isArray(items)) return items.flatMap((item) => manifestsIn(item, namespace, origin));
  const generated = typeof metadata?.generateName === "string" && (metadata.name ?? "") === "";
  const named = generated ? { apiVersion, kind, metadata: { ...metadata, name: metadata.generateName } } : document;
  const { data, error } = manifestSchema.safeParse(named);
  if (error && origin && !isSurelyRead(origin)) return [];
  if (error) throw new InputError(`the plan has an unreadable ${kind}: ${describeIssue(error)}`);

  const { group, version } = parseApiVersion(apiVersion);
  // Only the server knows whether a custom kind has a namespace, so such an object is given none.
  const fallback = !generated && groupOfKind(kind) === group && !isClusterScoped(group, kind) ? namespace : undefined;
  const { name, namespace: own } = data.metadata;
  const identifier = { group, version, kind, name, namespace: own || fallback || undefined };
  return [{ ...data, identifier, generated, origin, template: spec?.template }];
}

export function keyOf(identifier: Identifier): string {
  return exactKey(refOf(identifier));
}

/** The same object twice is one operation. */
export function distinct(manifests: readonly Manifest[]): Manifest[] {
  return [...new Map(manifests.map((it) => [keyOf(it.identifier), it])).values()];
}

export function isForKpt(manifest: Manifest): boolean {
  return !manifest.generated && manifest.origin?.forKpt !== false && !isLocal(manifest);
}

/** Local configuration and inventories, which kpt keeps to itself and kubectl applies like anything else. */
export function isLocal({ apiVersion, kind, metadata }: Manifest): boolean {
  if ((metadata.annotations?.["config.kubernetes.io/local-config"] ?? "false") !== "false") return true;
  if (kind === "ConfigMap") return metadata.labels?.["cli-utils.sigs.k8s.io/inventory-id"] !== undefined;
  return kind === "ResourceGroup" && apiVersion.startsWith("kpt.dev/");
}

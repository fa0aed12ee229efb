import * as z from "zod";
import { attempt } from "../core/attempt.js";
import { describeIssue } from "../core/issue.js";
import { InputError } from "../core/limits.js";
import { parseYaml } from "../core/yaml.js";
import { parseApiVersion } from "../kube/api.js";
import { type Identifier, ObjectIndex, parseReference, refOf } from "../kube/identity.js";
import { groupOfKind, isClusterScoped } from "../kube/names.js";
import { contentOf } from "../kube/template.js";
import { type Forecast, isAmong, layOut } from "../mapping/forecast.js";
import { compareForApply, inLayers } from "./order.js";
import { isSurelyRead, type Origin, originOf } from "./origin.js";

const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const manifestSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.object({
    name: text,
    labels: z.record(z.string(), z.unknown()).nullish().catch(undefined),
    namespace: text.nullish(),
    annotations: z.record(z.string(), text.nullish().catch(undefined)).nullish(),
  }),
  /** Read for CustomResourceDefinitions only. */
  spec: z
    .object({ group: z.string(), names: z.object({ kind: z.string() }) })
    .optional()
    .catch(undefined),
});
type Manifest = z.infer<typeof manifestSchema> & { origin?: Origin; template?: unknown };
/** The server makes up the name of such an object, so it cannot be planned. */
const generated = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ generateName: z.string(), name: z.literal("").nullish(), namespace: text.nullish() }),
});

const head = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  items: z.array(z.unknown()).optional().catch(undefined),
});
const mutations = z.array(
  z.object({
    sourceRef: z.object({
      group: z.string().optional(),
      apiVersion: z.string().default(""),
      kind: z.string(),
      name: z.string(),
      namespace: z.string().optional(),
    }),
  }),
);

/** Kinds that describe a package and are never applied. */
const PACKAGE_FILES = /^(?:kpt\.dev\/\w+ Kptfile|kustomize\.config\.k8s\.io\/.*)$/;

/** What a command line says of how manifests will be read. */
export interface Applier {
  /** It takes every file that it is given, in order, as kubectl does. If not, it reads a package as kpt does. */
  appliesFiles: boolean;
  recursive?: boolean;
  /** For objects that name none. */
  namespace?: string;
  /** The folder that it renders with kustomize. */
  kustomization?: string;
}

export function isManifest(document: unknown): boolean {
  return headOf(document) !== undefined;
}

function headOf(document: unknown): z.infer<typeof head> | undefined {
  // A parse that fails is slow, and a List may hold anything.
  const { apiVersion, kind } = Object(document);
  return typeof apiVersion === "string" && typeof kind === "string" ? head.parse(document) : undefined;
}

/**
 * The forecast that an applier would make of these objects. It cannot foretell prunes, so it is never complete. With no
 * `applier`, the run's first event decides which of the objects count.
 */
export function forecastFromManifests(documents: readonly unknown[], applier?: Applier): Forecast {
  const all = documents.flatMap((it) => readManifests(it, originOf(it))).map((it) => placed(it, applier?.namespace));
  if (!documents.some(isManifest)) throw new InputError("the plan lists no objects");
  const forKpt = distinct(all.filter(isForKpt));
  const asFiles = distinct(all.filter(({ origin }) => !origin?.nested || applier?.recursive !== false));
  const manifestsFor = (appliesFiles?: boolean): Manifest[] =>
    (applier?.appliesFiles ?? appliesFiles) ? asFiles : forKpt;

  // With only a log, it is not known whether kubectl had `-R`, or whether it was kpt, whose old output looks alike.
  // Objects that depend on that are expected only if one of their sort shows up.
  const conditionOf = (it: Manifest): string | undefined => {
    if (applier) return undefined;
    if (it.origin?.nested) return "recursive";
    return isLocal(it) || (it.origin?.inPackage && !it.origin.forKpt) ? "not kpt" : undefined;
  };
  const conditions = new Map(asFiles.map((it) => [`${it.kind}/${it.metadata.name}`, conditionOf(it)]));

  const withTemplates = new ObjectIndex(
    all.flatMap((it) => (it.template ? { ...refOf(identifierOf(it)), template: it.template } : [])),
  );

  return {
    complete: false,
    fixed: false,
    generated: documents.flatMap(generatedIn),
    objects: () => manifestsFor().map(identifierOf),
    templateOf(object) {
      const template = withTemplates.find(object)?.template;
      return template ? contentOf(template) : undefined;
    },
    conditionOf: ({ kind, name }) => conditions.get(`${kind}/${name}`),
    lists: (object) => isAmong(all.map(identifierOf), object),
    groups({ appliesFiles, unmarked, dryRun, destroy }) {
      const manifests = manifestsFor(appliesFiles);
      const action = destroy ? "Delete" : "Apply";
      // kubectl goes through the files in order, and does not wait.
      if (unmarked || applier?.appliesFiles)
        return layOut([{ action, identifiers: manifests.map(identifierOf) }], { inventory: false, waits: false });
      const layers = layersOf(manifests);
      const ordered = destroy ? layers.map((layer) => layer.reverse()).reverse() : layers;
      return layOut(
        ordered.map((identifiers) => ({ action, identifiers })),
        { inventory: true, waits: !dryRun },
      );
    },
  };
}

/** The groups in which cli-utils applies them. */
function layersOf(manifests: readonly Manifest[]): Identifier[][] {
  const byKey = new Map(manifests.map((it) => [keyOf(identifierOf(it)), it]));
  const definitions = new Map(
    manifests.flatMap((it) => (it.spec ? [[`${it.spec.group}/${it.spec.names.kind}`, it]] : [])),
  );
  const dependenciesOf = (manifest: Manifest): Manifest[] => {
    const { group, kind, namespace = "" } = identifierOf(manifest);
    const named = [...referencesOf(manifest), { group: "", kind: "Namespace", name: namespace }];
    const found = named.map((it) => byKey.get(keyOf(it)) ?? byKey.get(keyOf({ ...it, namespace: "" })));
    return [...found, definitions.get(`${group}/${kind}`)].filter((it) => it !== undefined);
  };
  return inLayers(manifests, dependenciesOf).map((layer) => layer.map(identifierOf).sort(compareForApply));
}

function readManifests(document: unknown, origin: Origin | undefined): Manifest[] {
  const it = headOf(document);
  if (!it || PACKAGE_FILES.test(`${it.apiVersion} ${it.kind}`)) return [];
  if (it.items) return it.items.flatMap((item) => readManifests(item, origin));
  const { data, error } = manifestSchema.safeParse(document);
  if (!data?.metadata.name && generated.safeParse(document).success) return [];
  if (data) return [{ ...data, origin, template: Object(document).spec?.template }];
  if (origin && !isSurelyRead(origin)) return [];
  throw new InputError(`the plan has an unreadable ${it.kind}: ${describeIssue(error)}`);
}

function generatedIn(document: unknown): Identifier[] {
  const { items, metadata } = Object(document);
  if (Array.isArray(items)) return items.flatMap(generatedIn);
  const it = metadata?.generateName ? generated.safeParse(document).data : undefined;
  return it ? [identifierOf({ ...it, metadata: { ...it.metadata, name: it.metadata.generateName } })] : [];
}

/** The same object twice is one operation. */
function distinct(manifests: readonly Manifest[]): Manifest[] {
  return [...new Map(manifests.map((it) => [keyOf(identifierOf(it)), it])).values()];
}

function isForKpt(manifest: Manifest): boolean {
  return manifest.origin?.forKpt !== false && !isLocal(manifest);
}

/** Local configuration and inventories, which kpt keeps to itself and kubectl applies like anything else. */
function isLocal({ apiVersion, kind, metadata }: Manifest): boolean {
  const local = metadata.annotations?.["config.kubernetes.io/local-config"];
  if (local !== undefined && local !== "false") return true;
  if (kind === "ConfigMap") return metadata.labels?.["cli-utils.sigs.k8s.io/inventory-id"] !== undefined;
  return kind === "ResourceGroup" && apiVersion.startsWith("kpt.dev/");
}

/** Only the server knows whether a custom kind has a namespace, so such an object is given none. */
function placed(manifest: Manifest, namespace: string | undefined): Manifest {
  const { apiVersion, kind, metadata } = manifest;
  const { group } = parseApiVersion(apiVersion);
  const namespaced = groupOfKind(kind) === group && !isClusterScoped(group, kind);
  return namespaced && !metadata.namespace ? { ...manifest, metadata: { ...metadata, namespace } } : manifest;
}

/** With no namespace of its own an object gets one when it is applied, so that stays unknown. */
function identifierOf({ apiVersion, kind, metadata }: Manifest): Identifier {
  return { ...parseApiVersion(apiVersion), kind, name: metadata.name, namespace: metadata.namespace || undefined };
}

function keyOf({ group, kind, name, namespace = "" }: Identifier): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

function referencesOf({ metadata }: Manifest): Identifier[] {
  const dependsOn = metadata.annotations?.["config.kubernetes.io/depends-on"] ?? "";
  const sources = readMutations(metadata.annotations?.["config.kubernetes.io/apply-time-mutation"]).map(
    ({ sourceRef: it }) => {
      const group = it.group ?? parseApiVersion(it.apiVersion).group;
      return { group, kind: it.kind, name: it.name, namespace: it.namespace ?? metadata.namespace ?? "" };
    },
  );
  return [...dependsOn.split(",").flatMap((reference) => parseReference(reference) ?? []), ...sources];
}

/** An annotation that cannot be read orders nothing. The applier will say what is wrong with it. */
function readMutations(annotation: string | null | undefined): z.infer<typeof mutations> {
  return (annotation && attempt(() => mutations.parse(parseYaml(annotation, "it")[0]))) || [];
}

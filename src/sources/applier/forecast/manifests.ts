import { load } from "js-yaml";
import * as z from "zod";
import { InputError } from "../../../core/limits.js";
import { describeIssue } from "../../../core/warning.js";
import { parseApiVersion } from "../../../kube/api.js";
import type { Identifier } from "../../../kube/identity.js";
import { parseReference } from "../../../kube/identity.js";
import { type Forecast, isAmong, layOut } from "./forecast.js";
import { compareForApply, inLayers } from "./order.js";

const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const manifestSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.object({
    name: text,
    namespace: text.nullish(),
    annotations: z.record(z.string(), text.nullish().catch(undefined)).nullish(),
  }),
  /** Read for CustomResourceDefinitions only. */
  spec: z
    .object({ group: z.string(), names: z.object({ kind: z.string() }) })
    .optional()
    .catch(undefined),
});
type Manifest = z.infer<typeof manifestSchema>;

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

/** Kinds that describe a package and are never among its applied objects. */
const PACKAGE_FILES = /^(?:kpt\.dev\/\w+ (?:Kptfile|ResourceGroup)|kustomize\.config\.k8s\.io\/.*)$/;

export function isManifest(document: unknown): boolean {
  return head.safeParse(document).success;
}

/** The plan that an applier would make of these objects. It cannot foretell prunes, so it is never complete. */
export function forecastFromManifests(documents: readonly unknown[]): Forecast {
  // The same object twice is applied once.
  const byKey = new Map(documents.flatMap(readManifests).map((it) => [keyOf(identifierOf(it)), it]));
  const manifests = [...byKey.values()];
  if (manifests.length === 0)
    throw new InputError("the plan lists no objects: its manifests are all local configuration");
  const definitions = new Map(
    manifests.flatMap((it) => (it.spec ? [[`${it.spec.group}/${it.spec.names.kind}`, it]] : [])),
  );

  const dependenciesOf = (manifest: Manifest): Manifest[] => {
    const { group, kind, namespace = "" } = identifierOf(manifest);
    const named = [...referencesOf(manifest), { group: "", kind: "Namespace", name: namespace }];
    const found = named.map((it) => byKey.get(keyOf(it)) ?? byKey.get(keyOf({ ...it, namespace: "" })));
    return [...found, definitions.get(`${group}/${kind}`)].filter((it) => it !== undefined);
  };

  return {
    complete: false,
    fixed: false,
    lists: (object) => isAmong(manifests.map(identifierOf), object),
    groups({ unmarked, dryRun, destroy }) {
      const action = destroy ? "Delete" : "Apply";
      // kubectl goes through the files in order, and does not wait.
      if (unmarked)
        return layOut([{ action, identifiers: manifests.map(identifierOf) }], { inventory: false, waits: false });
      const layers = inLayers(manifests, dependenciesOf).map((layer) => layer.map(identifierOf).sort(compareForApply));
      const ordered = destroy ? layers.map((layer) => layer.reverse()).reverse() : layers;
      return layOut(
        ordered.map((identifiers) => ({ action, identifiers })),
        { inventory: true, waits: !dryRun },
      );
    },
  };
}

function readManifests(document: unknown): Manifest[] {
  const it = head.safeParse(document).data;
  if (!it || PACKAGE_FILES.test(`${it.apiVersion} ${it.kind}`)) return [];
  if (it.items && it.kind.endsWith("List")) return it.items.flatMap(readManifests);
  const { data, error } = manifestSchema.safeParse(document);
  if (error) throw new InputError(`the plan has an unreadable ${it.kind}: ${describeIssue(error)}`);
  const local = data.metadata.annotations?.["config.kubernetes.io/local-config"];
  return local !== undefined && local !== "false" ? [] : [data];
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
  try {
    return annotation ? mutations.parse(load(annotation)) : [];
  } catch {
    return [];
  }
}

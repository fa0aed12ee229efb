/** The order in which cli-utils, and so kpt, goes through objects. */
import * as z from "zod";
import { attempt } from "../core/attempt.js";
import { groupBy } from "../core/groups.js";
import { parseYaml } from "../core/yaml.js";
import { parseApiVersion } from "../kube/api.js";
import { type Identifier, parseReference } from "../kube/identity.js";
import type { Action } from "../mapping/event.js";
import type { Layer } from "../mapping/forecast.js";
import { keyOf, type Manifest } from "./read-manifests.js";

const RBAC = "rbac.authorization.k8s.io";
/** cli-utils applies these first, in this order, then all others by group and kind, and validating webhooks last. */
const FIRST = [
  "/Namespace",
  "/ResourceQuota",
  "storage.k8s.io/StorageClass",
  "apiextensions.k8s.io/CustomResourceDefinition",
  "admissionregistration.k8s.io/MutatingWebhookConfiguration",
  "/ServiceAccount",
  "extensions/PodSecurityPolicy",
  "policy/PodSecurityPolicy",
  ...["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"].map((kind) => `${RBAC}/${kind}`),
  "/ConfigMap",
  "/Secret",
  "/Service",
  "/LimitRange",
  "scheduling.k8s.io/PriorityClass",
  "extensions/Deployment",
  "apps/Deployment",
  "apps/StatefulSet",
  "batch/CronJob",
  "policy/PodDisruptionBudget",
];
const RANKS = new Map(FIRST.map((kind, i) => [kind, i - FIRST.length]));
RANKS.set("admissionregistration.k8s.io/ValidatingWebhookConfiguration", 1);
const SORT_FIELDS = ["group", "kind", "namespace", "name"] as const;

const rankOf = ({ group, kind }: Identifier): number => RANKS.get(`${group}/${kind}`) ?? 0;
const compare = (a = "", b = ""): number => (a < b ? -1 : a > b ? 1 : 0);

/** The groups in which the objects are applied. Each follows its namespace, its CRD and what its annotations name. */
export function inApplyOrder(manifests: readonly Manifest[]): Identifier[][] {
  const byKey = new Map(manifests.map((it) => [keyOf(it.identifier), it]));
  const definitions = groupBy(manifests, ({ spec }) => (spec ? [`${spec.group}/${spec.names.kind}`] : []));
  const dependenciesOf = (manifest: Manifest): Manifest[] => {
    const { group, kind, namespace = "" } = manifest.identifier;
    const named = [...referencesOf(manifest), { group: "", kind: "Namespace", name: namespace }];
    const found = named.flatMap((it) => byKey.get(keyOf(it)) ?? byKey.get(keyOf({ ...it, namespace: "" })) ?? []);
    return [...found, ...(definitions.get(`${group}/${kind}`) ?? [])].filter((it) => it !== manifest);
  };
  return inLayers(manifests, dependenciesOf).map((layer) => layer.map((it) => it.identifier).sort(compareForApply));
}

/** The layers of one action, from groups in the order of applying. Removals go in the reverse of that order. */
export function layersOf(action: Action, groups: Identifier[][]): Layer[] {
  const ordered = action === "Apply" ? groups : groups.map((group) => group.toReversed()).reverse();
  return ordered.flatMap((identifiers) => (identifiers.length > 0 ? { action, identifiers } : []));
}

function compareForApply(a: Identifier, b: Identifier): number {
  return SORT_FIELDS.reduce((order, field) => order || compare(a[field], b[field]), rankOf(a) - rankOf(b));
}

/** Each item in the first layer that follows all its dependencies. Those in a cycle come last, together. */
function inLayers<Item>(items: readonly Item[], dependenciesOf: (item: Item) => Item[]): Item[][] {
  const awaited = new Map(items.map((item) => [item, new Set(dependenciesOf(item))]));
  const dependents = groupBy(items, (item) => [...(awaited.get(item) ?? [])]);
  const isFree = (item: Item): boolean => awaited.get(item)?.size === 0;
  const freedBy = (done: Item): Item[] =>
    dependents.get(done)?.filter((item) => awaited.get(item)?.delete(done) && isFree(item)) ?? [];

  const layers: Item[][] = [];
  for (let layer = items.filter(isFree); layer.length > 0; layer = layer.flatMap(freedBy)) layers.push(layer);
  return [...layers, items.filter((item) => !isFree(item))];
}

const optional = z.string().optional();
const source = z.object({
  group: optional,
  apiVersion: optional,
  kind: z.string(),
  name: z.string(),
  namespace: optional,
});
const mutations = z.array(z.object({ sourceRef: source }));

/** An annotation that cannot be read orders nothing. The applier will say what is wrong with it. */
function referencesOf({ metadata: { annotations }, identifier }: Manifest): Identifier[] {
  const dependsOn = annotations?.["config.kubernetes.io/depends-on"] ?? "";
  const mutation = annotations?.["config.kubernetes.io/apply-time-mutation"];
  const sources = (mutation && attempt(() => mutations.parse(parseYaml(mutation, "it")[0]))) || [];
  return [
    ...dependsOn.split(",").flatMap((reference) => parseReference(reference) ?? []),
    ...sources.map(({ sourceRef: { apiVersion = "", ...named } }) => ({
      group: parseApiVersion(apiVersion).group,
      namespace: identifier.namespace,
      ...named,
    })),
  ];
}

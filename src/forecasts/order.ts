import type { Identifier } from "../kube/identity.js";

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

const rankOf = ({ group, kind }: Identifier): number => RANKS.get(`${group}/${kind}`) ?? 0;
const compare = (a = "", b = ""): number => (a < b ? -1 : a > b ? 1 : 0);

export function compareForApply(a: Identifier, b: Identifier): number {
  return (
    rankOf(a) - rankOf(b) ||
    compare(a.group, b.group) ||
    compare(a.kind, b.kind) ||
    compare(a.namespace, b.namespace) ||
    compare(a.name, b.name)
  );
}

/** Each item in the first layer that follows all its dependencies. Those in a cycle come last, together. */
export function inLayers<Item>(items: readonly Item[], dependenciesOf: (item: Item) => Item[]): Item[][] {
  const awaited = new Map<Item, number>();
  const dependents = new Map(items.map((item): [Item, Item[]] => [item, []]));
  for (const item of items) {
    const dependencies = dependenciesOf(item).filter((it) => it !== item);
    awaited.set(item, dependencies.length);
    for (const dependency of dependencies) dependents.get(dependency)?.push(item);
  }
  const release = (item: Item): boolean => {
    const left = (awaited.get(item) ?? 0) - 1;
    awaited.set(item, left);
    return left === 0;
  };

  const layers: Item[][] = [];
  let layer = items.filter((item) => awaited.get(item) === 0);
  while (layer.length > 0) {
    layers.push(layer);
    layer = layer.flatMap((item) => dependents.get(item) ?? []).filter(release);
  }
  const cyclic = items.filter((item) => awaited.get(item) !== 0);
  return cyclic.length > 0 ? [...layers, cyclic] : layers;
}

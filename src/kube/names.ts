/** How kinds are spelt. What their objects mean is in `kinds/`, which a browser's bundle need not load. */

const BUILT_IN: Record<string, string> = {
  "": "ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
  "admissionregistration.k8s.io":
    "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
  "apiextensions.k8s.io": "CustomResourceDefinition",
  "apiregistration.k8s.io": "APIService",
  apps: "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
  "apps.openshift.io": "DeploymentConfig",
  autoscaling: "HorizontalPodAutoscaler",
  batch: "CronJob Job",
  "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
  "coordination.k8s.io": "Lease",
  "discovery.k8s.io": "EndpointSlice",
  "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
  "networking.k8s.io": "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
  "node.k8s.io": "RuntimeClass",
  policy: "PodDisruptionBudget PodSecurityPolicy",
  "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
  "resource.k8s.io": "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
  "scheduling.k8s.io": "PriorityClass",
  "storage.k8s.io": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass",
  extensions: "DaemonSet Deployment Ingress NetworkPolicy PodSecurityPolicy ReplicaSet",
};

export interface GroupKind {
  group: string;
  kind: string;
}

/** Equal for a kind in any letter case, which text logs lose. */
export const kindKey = ({ group, kind }: GroupKind): string => `${kind.toLowerCase()}.${group}`;

/** Argo Rollouts' kind, the one custom resource whose pod template is followed. */
export const ROLLOUT: GroupKind = { group: "argoproj.io", kind: "Rollout" };

const lowerCased = (kinds = ""): ReadonlySet<string> => new Set(kinds.toLowerCase().split(" "));

/** The kinds that have no API group, in lower case. */
export const CORE_KINDS: ReadonlySet<string> = lowerCased(BUILT_IN[""]);
const CLUSTER_SCOPED = lowerCased(
  `Namespace Node PersistentVolume CustomResourceDefinition APIService ClusterRole ClusterRoleBinding StorageClass CSIDriver PriorityClass RuntimeClass IngressClass PodSecurityPolicy CSINode VolumeAttachment VolumeAttributesClass FlowSchema PriorityLevelConfiguration CertificateSigningRequest ClusterTrustBundle IPAddress ServiceCIDR DeviceClass ResourceSlice ${BUILT_IN["admissionregistration.k8s.io"]}`,
);
/** False for a custom kind, which may be either, even if it has the name of a built-in one. */
export function isClusterScoped(group: string, kind: string): boolean {
  return CLUSTER_SCOPED.has(kind.toLowerCase()) && (group === "" || isBuiltIn(group, kind));
}

const INERT = lowerCased(
  `ConfigMap Secret ServiceAccount LimitRange ResourceQuota NetworkPolicy IngressClass PriorityClass RuntimeClass StorageClass ${BUILT_IN["rbac.authorization.k8s.io"]} ${BUILT_IN["admissionregistration.k8s.io"]}`,
);
/** Whether the kind has nothing to wait for, so that its objects are ready once they are applied. */
export function isInert(group: string, kind: string): boolean {
  return INERT.has(kind.toLowerCase()) && isBuiltIn(group, kind);
}

const KINDS: GroupKind[] = Object.entries(BUILT_IN).flatMap(([group, kinds]) =>
  kinds.split(" ").map((kind) => ({ group, kind })),
);
const spell = (name: string, group: string): string => (group ? `${name}.${group}` : name);
/** By the rules of English. A custom kind's definition may say otherwise. */
export const pluralOf = (kind: string): string =>
  kind
    .replace(/(?<![aeiou])y$/, "ie")
    .replace(/(?:[siu]s|[cs]h|x|z)$/, "$&e")
    .replace(/s?$/, "s");
const BY_SPELLING = new Map(KINDS.map((it) => [spell(it.kind.toLowerCase(), it.group), it]));
/** Of two groups with one kind, the first that is listed wins. */
const GROUPS = new Map(KINDS.toReversed().map(({ kind, group }) => [kind, group]));
const BARE_KINDS = new Set(KINDS.map(({ kind }) => kind.toLowerCase()));
const BY_RESOURCE = new Map(KINDS.map((it) => [spell(pluralOf(it.kind.toLowerCase()), it.group), it]));
BY_SPELLING.set("deploymentconfig", { group: "apps.openshift.io", kind: "DeploymentConfig" });

/** Reads `kind.group`. A built-in kind gets its letter case back; any other stays as it was written. */
export function parseKind(spelling: string): GroupKind {
  const known = BY_SPELLING.get(spelling);
  if (known) return known;
  const dot = spelling.indexOf(".");
  return dot < 0 ? { group: "", kind: spelling } : { group: spelling.slice(dot + 1), kind: spelling.slice(0, dot) };
}

/** Whether this could be `kind.group`, unlike the `dist` of a build tool's `dist/app.js created`. */
export function isKind(spelling: string): boolean {
  return spelling.includes(".") || BARE_KINDS.has(spelling);
}

/** The built-in kind behind a resource such as `deployments.apps`, or just `deployments`. */
export function kindOfResource(resource: string): GroupKind | undefined {
  return BY_RESOURCE.get(resource) ?? KINDS.find(({ kind }) => pluralOf(kind.toLowerCase()) === resource);
}

/** The kind behind any resource. That of a custom one is a guess at its singular, in lower case. */
export function guessKind(resource: string): GroupKind {
  const { group, kind } = parseKind(resource);
  const singular = kind.replace(/ies$/, "y").replace(/(?<=ss|sh|ch|x)es$|(?<!s)s$/, "");
  return kindOfResource(resource) ?? { group, kind: singular };
}

/** The group of a built-in kind, for messages that leave it out. */
export function groupOfKind(kind: string): string | undefined {
  return GROUPS.get(kind);
}

const SHORT_NAMES: Record<string, string> = {
  cj: "cronjob",
  cm: "configmap",
  crd: "customresourcedefinition",
  dc: "deploymentconfig",
  deploy: "deployment",
  ds: "daemonset",
  ing: "ingress",
  ns: "namespace",
  po: "pod",
  pvc: "persistentvolumeclaim",
  rc: "replicationcontroller",
  rs: "replicaset",
  sa: "serviceaccount",
  sts: "statefulset",
  svc: "service",
};

/** The kind that a command line means by `deploy`, `deployments` or `Deployment.apps`, in lower case. */
export function shortKindOf(spelling: string): string {
  const name = spelling.toLowerCase().replace(/\..*/s, "");
  return Object.hasOwn(SHORT_NAMES, name) ? (SHORT_NAMES[name] as string) : guessKind(name).kind.toLowerCase();
}

export function isBuiltIn(group: string, kind: string): boolean {
  return BY_SPELLING.has(spell(kind.toLowerCase(), group));
}

/** The built-in kind that a command line means, unless it gives another group, as in `services.serving.knative.dev`. */
export function builtInKind(spelling: string): GroupKind | undefined {
  const [short, group] = [shortKindOf(spelling), /\.(?:v\d\w*\.)?(.*)/s.exec(spelling)?.[1]];
  return KINDS.find((it) => it.kind.toLowerCase() === short && it.group === (group ?? it.group));
}

/** A kind as it was spelt, and a name unless all of that kind are meant. */
export type Operand = [kind: string, name: string | undefined];

/** Reads objects as kubectl's operands name them: `deploy/web job/db`, `deploy web api`, or `deploy,sts`. */
export function parseOperands(words: readonly string[]): Operand[] {
  const [kinds, ...names] = words;
  if (kinds === undefined || words.some((it) => it.includes("/")))
    return words.map((it) => it.split("/", 2) as Operand);
  return kinds
    .split(",")
    .flatMap((kind) => (names.length > 0 ? names : [undefined]).map((name): Operand => [kind, name]));
}

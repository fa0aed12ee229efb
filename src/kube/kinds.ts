import type { Identifier } from "../sources/applier/event.js";
import { CORE_KINDS } from "./api.js";

const BUILT_IN: Record<string, string> = {
  "": CORE_KINDS.join(" "),
  "admissionregistration.k8s.io":
    "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
  "apiextensions.k8s.io": "CustomResourceDefinition",
  "apiregistration.k8s.io": "APIService",
  apps: "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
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

type GroupKind = Pick<Identifier, "group" | "kind">;

const KINDS: GroupKind[] = Object.entries(BUILT_IN).flatMap(([group, kinds]) =>
  kinds.split(" ").map((kind) => ({ group, kind })),
);
const spell = (name: string, group: string): string => (group ? `${name}.${group}` : name);
const pluralOf = (kind: string): string => kind.replace(/y$/, "ie").replace(/ss$/, "sse").replace(/s?$/, "s");
const BY_SPELLING = new Map(KINDS.map((it) => [spell(it.kind.toLowerCase(), it.group), it]));
const BARE_KINDS = new Set(KINDS.map(({ kind }) => kind.toLowerCase()));
const BY_RESOURCE = new Map(KINDS.map((it) => [spell(pluralOf(it.kind.toLowerCase()), it.group), it]));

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

export function textIdentifier(spelling: string, name: string): Identifier {
  const { group, kind } = parseKind(spelling);
  return { group, kind, name };
}

/** The built-in kind behind a resource such as `deployments.apps`, or just `deployments`. */
export function kindOfResource(resource: string): GroupKind | undefined {
  return BY_RESOURCE.get(resource) ?? KINDS.find(({ kind }) => pluralOf(kind.toLowerCase()) === resource);
}

/** The group of a built-in kind, for messages that leave it out. */
export function groupOfKind(kind: string): string | undefined {
  return KINDS.find((it) => it.kind === kind)?.group;
}

/** Reads cli-utils' `namespace_name_group_Kind`. Only the name can hold underscores; RBAC spells a colon as two. */
export function parseObjMetadata(text: string): Identifier | undefined {
  const first = text.indexOf("_");
  const last = text.lastIndexOf("_");
  const middle = text.lastIndexOf("_", last - 1);
  if (first < 0 || middle <= first) return undefined;
  const group = text.slice(middle + 1, last);
  const name = text.slice(first + 1, middle);
  return {
    group,
    kind: text.slice(last + 1),
    name: group === "rbac.authorization.k8s.io" ? name.replaceAll("__", ":") : name,
    namespace: text.slice(0, first),
  };
}

export function formatObjMetadata({ namespace = "", name, group, kind }: Identifier): string {
  return [namespace, name.replaceAll(":", "__"), group, kind].join("_");
}

/** Reads `group/Kind/name` or `group/namespaces/namespace/Kind/name`, as depends-on and Config Sync write it. */
export function parseReference(text: string): Identifier | undefined {
  const parts = text.trim().split("/", 6);
  const namespaced = parts.length === 5 && parts[1] === "namespaces";
  const [group = "", kind, name] = namespaced ? [parts[0], parts[3], parts[4]] : parts;
  if (!kind || !name || !(namespaced || parts.length === 3)) return undefined;
  return { group, kind, name, namespace: namespaced ? parts[2] : "" };
}

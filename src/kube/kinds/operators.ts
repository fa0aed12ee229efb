/** The kinds of common operators. Most need only say which conditions they get: the conventions do the rest. */

import { changedAt, conditionWith, type KubeObject, reportedAt, turnedAt, unseenGeneration } from "../objects.js";
import type { Surroundings } from "../surroundings.js";
import { rollout } from "./argo-rollouts.js";
import { conditionsOf, dig, type Fields, listAt, statusOf, textAt } from "./conventions/fields.js";
import { byConvention, NO_STATUS_YET, reported } from "./conventions/index.js";
import { application } from "./gitops/application.js";
import { helmRelease } from "./gitops/helm-release.js";
import { KUSTOMIZATION, kustomization } from "./gitops/kustomization.js";
import type { Kind, Standing } from "./kind.js";
import { always, READY, shortOf, troubled, waiting } from "./kind.js";

type Rule = (object: KubeObject, around: Surroundings) => Standing;

function having(...types: string[]): (object: KubeObject) => Standing {
  return (object) => byConvention(object, types);
}

const ready = having("Ready");

/** In the Gateway API each condition has a generation, and the status has none. This is the oldest that decides. */
function generationOf(part: Fields): number {
  const decisive = conditionsOf(part).filter(({ type }) => type === "Accepted" || type === "Programmed");
  return Math.min(...decisive.map(({ generation }) => generation ?? Infinity));
}

/** What a route's status says of a Gateway that it names. Entries of parents that it once named may linger. */
function entriesOf(route: KubeObject, ref: Fields): Fields[] {
  const keyOf = (it: unknown) => `${textAt(it, "namespace") || route.metadata.namespace}/${textAt(it, "name")}`;
  return listAt(statusOf(route), "parents").filter(({ parentRef }) => keyOf(parentRef) === keyOf(ref));
}

const route: Partial<Kind> = {
  stale(object) {
    // A controller writes all its entries for a Gateway at once, so the newest shows what it has seen.
    const seen = listAt(object.whole, "spec", "parentRefs").map((ref) => entriesOf(object, ref).map(generationOf));
    return unseenGeneration(object, Math.min(...seen.filter((it) => it.length > 0).map((it) => Math.max(...it))));
  },
  health(object) {
    const standing = byConvention(object, ["Accepted"]);
    // A parent that resolves to nothing gets no entry, and so no condition that says so.
    const missing = listAt(object.whole, "spec", "parentRefs").find((ref) => entriesOf(object, ref).length === 0);
    return standing.state === "Ready" && missing
      ? waiting(`No controller has taken up its parent ${textAt(missing, "name")}`, "ParentPending")
      : standing;
  },
};

const gateway: Partial<Kind> = {
  stale: (object) => unseenGeneration(object, generationOf(statusOf(object))),
  health: having("Accepted", "Programmed"),
};

const gatewayClass: Partial<Kind> = {
  ...gateway,
  health: (object): Standing =>
    conditionWith(object, "Accepted", "True") && conditionWith(object, "SupportedVersion", "False")
      ? { ...READY, caveat: "works as best it can: its controller does not support this version of the Gateway API" }
      : byConvention(object, ["Accepted"]),
};

/** KEDA stays Ready while it cannot read its metrics and falls back on a fixed number of replicas. */
function scaled(object: KubeObject): Standing {
  const fallback = conditionsOf(statusOf(object)).find((it) => it.type === "Fallback" && it.status === "true");
  return fallback ? troubled(fallback.message, fallback.reason || fallback.type) : ready(object);
}

const isHibernated = (object: KubeObject): boolean => !!conditionWith(object, "cnpg.io/hibernation", "True");

/** CloudNativePG's Cluster. Its status has no generation, so what it reports is compared with the spec. */
const postgres: Partial<Kind> = {
  stale(object) {
    const [wanted, seen] = [textAt(object.whole, "spec", "imageName"), textAt(statusOf(object), "image")];
    const differs = wanted && seen && seen !== wanted && !isHibernated(object);
    return differs ? `Its status is about the image ${seen}, not ${wanted}` : undefined;
  },
  health(object) {
    if (isHibernated(object)) return { ...READY, reason: "Hibernated", caveat: "is hibernated" };
    const standing = ready(object);
    const want = Number(dig(object.whole, "spec", "instances"));
    const count = Number(statusOf(object).readyInstances ?? 0);
    if (standing.state !== "Ready" || !want || count === want) return standing;
    return waiting(`Ready instances: ${count}/${want}`);
  },
};

/** What CloudNativePG makes within a database. It tries again when that fails. */
function applied(object: KubeObject): Standing {
  const { applied } = statusOf(object);
  if (applied === false) return troubled(object.status.message ?? "", "NotApplied");
  return applied ? READY : waiting(object.status.message || NO_STATUS_YET.message);
}

/** External Secrets writes the generation that it synced at the start of a version, as in `4-0a1b2c`. */
function unsynced(object: KubeObject): string | undefined {
  const spec = (field: string): string => textAt(object.whole, "spec", field);
  const policy = spec("refreshPolicy") || "Periodic";
  // Such an ExternalSecret is never synced again, whatever becomes of its spec.
  const isOnce = policy === "CreatedOnce" || (policy === "Periodic" && /^0[0hms]*$/.test(spec("refreshInterval")));
  if (isOnce && object.kind === "ExternalSecret") return undefined;
  return unseenGeneration(object, Number.parseInt(textAt(statusOf(object), "syncedResourceVersion"), 10) || undefined);
}

/** Knative tries nothing more until the spec changes. While it is at work, `Ready` is Unknown. */
function knative(object: KubeObject): Standing {
  const failure = object.status.observedGeneration && conditionWith(object, "Ready", "False");
  if (!failure) return ready(object);
  const { reason = "Failed", message = reason } = failure;
  return { state: "Failed", reason, message, trouble: { since: turnedAt(failure) || undefined } };
}

const POD_SET = { group: "core.strimzi.io", kind: "StrimziPodSet" };
/** How long Strimzi may take from writing a pool's status to changing its pods' set, if the new spec changes that. */
const POD_SET_MS = 30_000;

/** Strimzi writes a KafkaNodePool's status before its brokers roll. Their StrimziPodSet says how that goes. */
function nodePool(object: KubeObject, around: Surroundings): Standing {
  const standing = reported(object);
  if (standing.trouble || object.status.observedGeneration === undefined) return standing;
  const { name, namespace, labels } = object.metadata;
  const sets = around.objects(POD_SET, namespace);
  if (!sets) return { ...READY, caveat: "has brokers that were not checked, since no StrimziPodSet can be seen" };
  const set = sets.get(namespace, `${labels?.["strimzi.io/cluster"]}-${name}`);
  const { currentPods = 0, readyPods = 0 } = set ? statusOf(set) : {};
  const counts = { "Updated brokers": Number(currentPods), "Ready brokers": Number(readyPods) };
  const mayRoll =
    set &&
    (unseenGeneration(set) ||
      (changedAt(set) < changedAt(object) && !around.hasPassed(reportedAt(object) + POD_SET_MS)));
  return shortOf(object.spec.replicas ?? 0, counts) ?? (mayRoll ? waiting("Its brokers may be about to roll") : READY);
}

/** Flux writes no status for a repository of the OCI type. */
const helmRepository: Rule = (object) => (object.spec.type === "oci" ? READY : ready(object));

/** OLM's. An install plan that was cleared away, or an upgrade that awaits approval, leaves the operator running. */
function subscription(object: KubeObject): Standing {
  const status = statusOf(object);
  const conditions = conditionsOf(status).filter((it) => it.status === "true");
  const failure = conditions.find(({ type }) => /Failed$|Unhealthy$/.test(type));
  if (failure) return troubled(failure.message, failure.reason || failure.type);
  if (!status.installedCSV) return waiting("Its operator is not yet installed");
  if (conditions.some(({ reason }) => reason === "RequiresApproval"))
    return { ...READY, caveat: "has an upgrade that awaits approval" };
  return status.state === "AtLatestKnown" ? READY : waiting("Its operator is being upgraded");
}

/** By group, and then by kinds, with spaces between them. A rule alone stands for an entry with only `health`. */
const RULES: Record<string, Record<string, Rule | Partial<Kind>>> = {
  "argoproj.io": { "ApplicationSet AnalysisRun Experiment": reported },
  "cert-manager.io": { "Certificate Issuer ClusterIssuer": ready },
  "source.toolkit.fluxcd.io": { "GitRepository OCIRepository Bucket HelmChart": ready, HelmRepository: helmRepository },
  "image.toolkit.fluxcd.io": { "ImageRepository ImagePolicy ImageUpdateAutomation": ready },
  "notification.toolkit.fluxcd.io": { Receiver: ready },
  "gateway.networking.k8s.io": {
    Gateway: gateway,
    GatewayClass: gatewayClass,
    "HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute": route,
    BackendTLSPolicy: having("Accepted"),
  },
  "external-secrets.io": {
    "ExternalSecret PushSecret": { health: ready, stale: unsynced },
    "SecretStore ClusterSecretStore ClusterExternalSecret": ready,
  },
  "bitnami.com": { SealedSecret: having("Synced") },
  "keda.sh": { "ScaledObject ScaledJob": scaled },
  "monitoring.coreos.com": { "Prometheus PrometheusAgent Alertmanager ThanosRuler": having("Available") },
  "pkg.crossplane.io": { "Provider Configuration Function": having("Installed", "Healthy") },
  "apiextensions.crossplane.io": { CompositeResourceDefinition: having("Established") },
  "kafka.strimzi.io": {
    "Kafka KafkaTopic KafkaUser KafkaConnect KafkaConnector KafkaBridge KafkaMirrorMaker2": ready,
    KafkaNodePool: nodePool,
  },
  "postgresql.cnpg.io": { Cluster: postgres, "Database Publication Subscription": applied },
  "serving.knative.dev": { "Service Configuration": knative, "Route DomainMapping": ready },
  "eventing.knative.dev": { "Broker Trigger": ready },
  "operators.coreos.com": { Subscription: subscription },
  "karpenter.sh": { "NodePool NodeClaim": ready },
};

/** Kinds that only configure something else. No status is to be waited for, but one that tells of trouble counts. */
const CONFIGURATION: Record<string, string> = {
  "argoproj.io": "AppProject AnalysisTemplate ClusterAnalysisTemplate WorkflowTemplate ClusterWorkflowTemplate",
  "notification.toolkit.fluxcd.io": "Alert Provider",
  "gateway.networking.k8s.io": "ReferenceGrant",
  "keda.sh": "TriggerAuthentication ClusterTriggerAuthentication",
  "monitoring.coreos.com": "ServiceMonitor PodMonitor Probe PrometheusRule ScrapeConfig AlertmanagerConfig",
  "pkg.crossplane.io": "DeploymentRuntimeConfig",
  "apiextensions.crossplane.io": "Composition EnvironmentConfig",
};

function configuration(object: KubeObject): Standing {
  const standing = byConvention(object);
  return standing.state === "Unknown" ? READY : standing;
}

const entries = (group: string, kinds: string, entry: Partial<Kind>): Kind[] =>
  kinds.split(" ").map((kind) => ({ group, kind, ...entry }));

export const OPERATORS: readonly Kind[] = [
  { ...KUSTOMIZATION, isListed: always, health: ready, owner: kustomization },
  { group: "helm.toolkit.fluxcd.io", kind: "HelmRelease", isListed: always, health: ready, owner: helmRelease },
  application,
  rollout,
  ...Object.entries(RULES).flatMap(([group, rules]) =>
    Object.entries(rules).flatMap(([kinds, rule]) =>
      entries(group, kinds, { isListed: always, ...(typeof rule === "function" ? { health: rule } : rule) }),
    ),
  ),
  ...Object.entries(CONFIGURATION).flatMap(([group, kinds]) => entries(group, kinds, { health: configuration })),
];

/** For a kind with no entry. Crossplane's providers have thousands, all with a `forProvider`, and all get `Ready`. */
export function unlistedHealth(object: KubeObject): Standing {
  return dig(object.whole, "spec", "forProvider") ? ready(object) : byConvention(object);
}

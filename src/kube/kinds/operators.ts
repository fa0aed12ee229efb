/** The kinds of common operators. Most need only say which conditions they get: the conventions do the rest. */

import type { KubeObject } from "../objects.js";
import { rollout } from "./argo-rollouts.js";
import { conditionsOf } from "./conventions/conditions.js";
import { dig, textAt } from "./conventions/fields.js";
import { byConvention, NO_STATUS_YET, reported, statusOf } from "./conventions/index.js";
import type { Kind, Standing } from "./kind.js";
import { always, conditionWith, READY, troubled, waiting } from "./kind.js";

type Rule = (object: KubeObject) => Standing;

const having =
  (...types: string[]): Rule =>
  (object) =>
    byConvention(object, types);
const ready = having("Ready");

function application(object: KubeObject): Standing {
  const status = statusOf(object);
  const [health, sync] = [textAt(status, "health", "status"), textAt(status, "sync", "status")];
  const [phase, said] = [textAt(status, "operationState", "phase"), textAt(status, "operationState", "message")];
  const error = conditionsOf(status).find(({ type }) => type.endsWith("Error"));
  if (phase === "Running" || object.whole?.operation) return waiting(said || "It is being synced", "Syncing");
  if (error) return troubled(error.message, error.type);
  if (!health) return NO_STATUS_YET;
  if (sync !== "Synced" && /^(?:Failed|Error)$/.test(phase)) return troubled(said, "SyncFailed");
  const message = textAt(status, "health", "message") || `It is ${health} and ${sync || "not compared"}`;
  if (health === "Degraded") return troubled(message, health);
  const spec = object.whole?.spec;
  if (sync === "OutOfSync" && spec && !dig(spec, "syncPolicy", "automated"))
    return { ...READY, reason: sync, caveat: "is out of sync, and is synced only by hand" };
  if (sync !== "Synced") return waiting(message, sync || undefined);
  if (health === "Suspended") return { ...READY, reason: health, caveat: "has something suspended" };
  return health === "Healthy" ? READY : waiting(message, health);
}

/** KEDA stays Ready while it cannot read its metrics and falls back on a fixed number of replicas. */
function scaled(object: KubeObject): Standing {
  const fallback = conditionsOf(statusOf(object)).find((it) => it.type === "Fallback" && it.status === "true");
  return fallback ? troubled(fallback.message, fallback.reason || fallback.type) : ready(object);
}

/** CloudNativePG's. It has no pods while it hibernates. */
function database(object: KubeObject): Standing {
  const isAsleep = conditionWith(object, "cnpg.io/hibernation", "True");
  return isAsleep ? { ...READY, reason: "Hibernated", caveat: "is hibernated" } : ready(object);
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

/** By group, and then by kinds, with spaces between them. */
const RULES: Record<string, Record<string, Rule>> = {
  "argoproj.io": { Application: application, "ApplicationSet AnalysisRun Experiment": reported },
  "cert-manager.io": { "Certificate Issuer ClusterIssuer": ready },
  "helm.toolkit.fluxcd.io": { HelmRelease: ready },
  "kustomize.toolkit.fluxcd.io": { Kustomization: ready },
  "source.toolkit.fluxcd.io": { "GitRepository OCIRepository Bucket HelmChart": ready, HelmRepository: helmRepository },
  "image.toolkit.fluxcd.io": { "ImageRepository ImagePolicy ImageUpdateAutomation": ready },
  "notification.toolkit.fluxcd.io": { Receiver: ready },
  "gateway.networking.k8s.io": {
    Gateway: having("Accepted", "Programmed"),
    "GatewayClass HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute BackendTLSPolicy": having("Accepted"),
  },
  "external-secrets.io": {
    "ExternalSecret PushSecret SecretStore ClusterSecretStore ClusterExternalSecret": ready,
  },
  "bitnami.com": { SealedSecret: having("Synced") },
  "keda.sh": { "ScaledObject ScaledJob": scaled },
  "monitoring.coreos.com": { "Prometheus PrometheusAgent Alertmanager ThanosRuler": having("Available") },
  "pkg.crossplane.io": { "Provider Configuration Function": having("Installed", "Healthy") },
  "apiextensions.crossplane.io": { CompositeResourceDefinition: having("Established") },
  "kafka.strimzi.io": {
    "Kafka KafkaTopic KafkaUser KafkaConnect KafkaConnector KafkaBridge KafkaMirrorMaker2": ready,
  },
  "postgresql.cnpg.io": { Cluster: database },
  "serving.knative.dev": { "Service Configuration Route DomainMapping": ready },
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
  "kafka.strimzi.io": "KafkaNodePool",
};

function configuration(object: KubeObject): Standing {
  const standing = byConvention(object);
  return standing.state === "Unknown" ? READY : standing;
}

const entries = (group: string, kinds: string, entry: Partial<Kind>): Kind[] =>
  kinds.split(" ").map((kind) => ({ group, kind, ...entry }));

export const OPERATORS: readonly Kind[] = [
  rollout,
  ...Object.entries(RULES).flatMap(([group, rules]) =>
    Object.entries(rules).flatMap(([kinds, health]) => entries(group, kinds, { health, isListed: always })),
  ),
  ...Object.entries(CONFIGURATION).flatMap(([group, kinds]) => entries(group, kinds, { health: configuration })),
];

/** For a kind with no entry. Crossplane's providers have thousands, all with a `forProvider`, and all get `Ready`. */
export function unlistedHealth(object: KubeObject): Standing {
  return dig(object.whole, "spec", "forProvider") ? ready(object) : byConvention(object);
}

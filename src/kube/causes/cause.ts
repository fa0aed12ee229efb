/** Works out why an object is stuck from the objects and Events around it. Pure: it needs no cluster and no clock. */
import { plural } from "../../core/text.js";
import { type Condition, conditionOf } from "../api.js";
import { changedAt, describeObject, type KubeObject } from "../objects.js";
import { maskSecrets } from "../redact/credentials.js";
import { cleanMessage } from "../redact/index.js";
import type { Finding, Surroundings } from "./finding.js";
import { mostTelling, podCause } from "./pod.js";

const REVISION = "deployment.kubernetes.io/revision";
const MAX_MESSAGE_BYTES = 2000;

/** Why an object is not ready, if the cluster says. */
export function causeOf(object: KubeObject, around: Surroundings): Finding | undefined {
  if (object.metadata.deletionTimestamp) return deletionCause(object);
  // Until its controller has seen the latest spec, its status and its pods are those of the one before.
  if (isBehind(object)) return undefined;
  const pods = podsOf(object, around);
  if (!pods) return conditionCause(object) ?? eventCause(object, around);

  const ofPods = sharedCause(pods, around) ?? creationCause(object, around);
  const failed = failedCondition(object);
  if (!failed) return ofPods;
  const message = [failed.message, ofPods && `${ofPods.reason}: ${ofPods.message}`].filter(Boolean).join("; ");
  return { source: object, ...ofPods, reason: failed.reason ?? failed.type, message, hopeless: true };
}

/** What holds up an object that has been deleted. */
export function deletionCause(object: KubeObject): Finding | undefined {
  const { metadata, spec, status } = object;
  const finalizers = [...metadata.finalizers, ...(spec.finalizers ?? [])];
  if (!metadata.deletionTimestamp || finalizers.length === 0) return undefined;
  const remaining = status.conditions?.filter((it) => it.status === "True" && it.type.startsWith("Namespace")) ?? [];
  const message = [`its deletion waits for ${finalizers.join(", ")}`, ...remaining.map((it) => it.message)].join("; ");
  return { reason: "Finalizer", message, source: object };
}

/** A finding as a report holds it. */
export function toCause({ reason, message, source, container }: Finding): {
  reason: string;
  message: string;
  object: string;
  container?: string;
} {
  const oneLine = maskSecrets(cleanMessage(message, MAX_MESSAGE_BYTES).replace(/\s*\n\s*/g, " "));
  return {
    reason: cleanMessage(reason, 200),
    message: oneLine,
    object: describeObject(source),
    ...(container && { container }),
  };
}

/** The pods of a workload's current revision, or `undefined` for a kind that has none. */
export function podsOf(object: KubeObject, around: Surroundings): readonly KubeObject[] | undefined {
  const { metadata, status } = object;
  const owned = (owner: KubeObject | undefined): KubeObject[] =>
    owner ? around.ownedBy(owner, "Pod").filter((pod) => !pod.metadata.deletionTimestamp) : [];
  const labelled = (label: "controller-revision-hash" | "pod-template-generation", revision: string | undefined) =>
    owned(object).filter((pod) => revision === undefined || pod.metadata.labels?.[label] === revision);
  switch (`${object.group}/${object.kind}`) {
    case "/Pod":
      return [object];
    case "apps/Deployment":
      return owned(currentReplicaSet(object, around));
    case "apps/StatefulSet":
      return labelled("controller-revision-hash", status.updateRevision);
    case "apps/DaemonSet":
      return labelled("pod-template-generation", metadata.annotations?.["deprecated.daemonset.template.generation"]);
    case "apps/ReplicaSet":
    case "batch/Job":
      return owned(object);
    default:
      return undefined;
  }
}

function isBehind({ metadata: { generation }, status: { observedGeneration }, kind }: KubeObject): boolean {
  return kind !== "Pod" && generation !== undefined && (observedGeneration ?? generation) < generation;
}

function currentReplicaSet(deployment: KubeObject, around: Surroundings): KubeObject | undefined {
  const revision = deployment.metadata.annotations?.[REVISION];
  return around.ownedBy(deployment, "ReplicaSet").find((it) => it.metadata.annotations?.[REVISION] === revision);
}

/** Replicas with one cause are told once. */
function sharedCause(pods: readonly KubeObject[], around: Surroundings): Finding | undefined {
  const newestFirst = pods.toSorted((a, b) =>
    (b.metadata.creationTimestamp ?? "").localeCompare(a.metadata.creationTimestamp ?? ""),
  );
  const findings = newestFirst.flatMap((pod) => podCause(pod, around) ?? []);
  const finding = mostTelling(findings);
  if (!finding || pods.length === 1) return finding;
  const family = (reason: string): string => reason.replace("ErrImagePull", "ImagePullBackOff");
  const alike = findings.filter(
    (it) => family(it.reason) === family(finding.reason) && it.container === finding.container,
  );
  return { ...finding, message: `${finding.message} (${alike.length} of ${plural(pods.length, "pod")})` };
}

/** With a quota, a policy or a webhook in the way, there is no pod to ask. */
function creationCause(workload: KubeObject, around: Surroundings): Finding | undefined {
  const source = workload.kind === "Deployment" ? (currentReplicaSet(workload, around) ?? workload) : workload;
  const failure = conditionOf(source.status.conditions, "ReplicaFailure");
  // A ReplicaSet drops its condition once it can make pods. The other kinds have only Events.
  const hasCondition = source.kind === "ReplicaSet" || source.kind === "Deployment";
  const newestPod = Math.max(
    0,
    ...around.ownedBy(source, "Pod").map((pod) => Date.parse(pod.metadata.creationTimestamp ?? "") || 0),
  );
  const event = recentEvents(source, around).findLast((it) => it.reason === "FailedCreate" && it.time >= newestPod);
  const message = failure?.status === "True" ? failure.message : hasCondition ? undefined : event?.message;
  return message === undefined ? undefined : { reason: "FailedCreate", message, source };
}

function failedCondition({ kind, status: { conditions } }: KubeObject): Condition | undefined {
  if (kind === "Job")
    return conditions?.find((it) => it.status === "True" && /^(?:Failed|FailureTarget)$/.test(it.type));
  return conditions?.find((it) => it.type === "Progressing" && it.reason === "ProgressDeadlineExceeded");
}

function conditionCause(object: KubeObject): Finding | undefined {
  const current =
    object.status.conditions?.filter(
      (it) => (it.observedGeneration ?? Infinity) >= (object.metadata.generation ?? 0),
    ) ?? [];
  const stalled = current.find((it) => it.type === "Stalled" && it.status === "True");
  const failing =
    stalled ??
    current.find((it) => it.status === "True" && /Failed|Failure|Error|Degraded/.test(it.type)) ??
    current.find(
      (it) =>
        it.status === "False" &&
        /^(?:Ready|Available|Synced|Healthy|Established|NamesAccepted|Accepted|Programmed)$/.test(it.type),
    );
  if (!failing) return undefined;
  const message = failing.message ?? `${failing.type} is ${failing.status}`;
  return { reason: failing.reason ?? failing.type, message, source: object, hopeless: failing === stalled };
}

function eventCause(object: KubeObject, around: Surroundings): Finding | undefined {
  const event = recentEvents(object, around).at(-1);
  return event && { reason: event.reason, message: event.message, source: object };
}

/** Those since its spec last changed. Older ones are about what the change may have mended. */
function recentEvents(object: KubeObject, around: Surroundings) {
  return around.eventsOf(object).filter(({ time }) => time >= changedAt(object));
}

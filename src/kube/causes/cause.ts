/** Works out why an object is stuck from the objects and Events around it. Pure: it needs no cluster and no clock. */

import { plural } from "../../core/text.js";
import type { KubeEvent } from "../events.js";
import { causeAt, earliest, type Finding, mostTelling, outlook } from "../finding.js";
import { byConvention } from "../kinds/conventions/index.js";
import { entryOf, standingOf, whyStale } from "../kinds/index.js";
import { CLAIM, type HealthRules, POD, ROLLING_WORKLOADS } from "../kinds/kind.js";
import { JOB, podsOwnedBy, REPLICA_SET } from "../kinds/workloads.js";
import { isBuiltIn } from "../names.js";
import {
  changedAt,
  conditionWith,
  createdAt,
  hasEnded,
  type KubeObject,
  millisOf,
  reportedAt,
  turnedAt,
} from "../objects.js";
import { eventsOf, ownedBy, type Surroundings } from "../surroundings.js";
import { claimEvent, lingeringCause, podCause } from "./pod.js";

/** An evicted pod is kept for good, and says nothing of the present after this long. */
const EVICTION_MS = 5 * 60_000;
const OWNED = [...ROLLING_WORKLOADS, REPLICA_SET, JOB, POD, CLAIM];

/** Why an object is not ready, if the cluster says. */
export function causeOf(object: KubeObject, around: Surroundings, rules?: HealthRules): Finding | undefined {
  // A pod whose kubelet has yet to see a change is still the same pod, with the same troubles.
  if (object.kind !== "Pod" && whyStale(object, around))
    return deletionCause(object) ?? (object.whole && statusCause(object, around, rules));
  const entry = entryOf(object);
  const pods = entry?.podsOf?.(object, around);
  if (!pods) return deletionCause(object) ?? statusCause(object, around, rules) ?? eventCause(object, around);

  const ofPods = podsCause(object, pods, around) ?? creationCause(entry?.makerOf?.(object, around) ?? object, around);
  const ending = isBuiltIn(object.group, object.kind) ? endingOf(object, around) : statusCause(object, around, rules);
  const ownCause = rules?.covers(object) ? statusCause : pauseCause;
  if (!ending) return ofPods ?? deletionCause(object) ?? ownCause(object, around, rules);
  // `ProgressDeadlineExceeded` says only that time ran out, so the pods' cause is added.
  return ofPods ? explainedBy(ending, ofPods) : ending;
}

/** The same, and more for an operator, which often says only that it waits, while a workload that it made says for what. */
export function fullCauseOf(object: KubeObject, around: Surroundings, rules?: HealthRules): Finding | undefined {
  const own = causeOf(object, around, rules);
  if (isBuiltIn(object.group, object.kind)) return own;

  const checks = entryOf(object)?.checksOf?.(object, around);
  const unready = (checks ?? madeBy(object, around)).filter((it) => standingOf(it, around).state !== "Ready");
  const owned = mostTelling(unready.flatMap((it) => causeOf(it, around) ?? []));
  if (!owned) return own ?? workUnderWay(object, around, rules);
  // An operator may try a Job again, or be about to act on a new spec.
  const canBeFinal = !checks && !whyStale(object, around) && !hasEnded(owned.source);
  const [hopeless, old] = [own?.hopeless || (canBeFinal && owned.hopeless), own?.old || (canBeFinal && owned.old)];
  return { ...(own ? explainedBy(own, owned) : owned), hopeless, old };
}

/** An object's own finding, which gives the reason and the outlook, with that of something that it made. */
function explainedBy({ reason, hopeless, old, ...own }: Finding, inner: Finding): Finding {
  const message = [own.message, `${inner.reason}: ${inner.message}`].filter(Boolean).join("; ");
  const [since, benign] = [earliest([own.since, inner.since]), own.benign && inner.benign];
  return { ...inner, reason, message, hopeless, old, since, benign };
}

function madeBy(object: KubeObject, around: Surroundings): KubeObject[] {
  const isHistory = (it: KubeObject): boolean =>
    (it.kind === "Job" || hasEnded(it)) && createdAt(it) < changedAt(object);
  // What an object with no namespace owns could be in any.
  const kinds = object.metadata.namespace ? OWNED : [];
  return kinds.flatMap((kind) => ownedBy(object, kind, around)).filter((it) => !isHistory(it));
}

function workUnderWay(object: KubeObject, around: Surroundings, rules?: HealthRules): Finding | undefined {
  const { reason, message } = standingOf(object, around, rules);
  return reason === "Progressing" ? undefined : { reason, message, source: object, benign: true };
}

/** What holds up an object that has been deleted. */
export function deletionCause(object: KubeObject): Finding | undefined {
  const { metadata, spec, status } = object;
  const finalizers = [...metadata.finalizers, ...(spec.finalizers ?? [])];
  if (!metadata.deletionTimestamp || finalizers.length === 0) return undefined;
  const remaining = status.conditions?.filter((it) => it.status === "True" && it.type.startsWith("Namespace")) ?? [];
  const message = [`its deletion waits for ${finalizers.join(", ")}`, ...remaining.map((it) => it.message)].join("; ");
  return { reason: "Finalizer", message, source: object, since: millisOf(metadata.deletionTimestamp) };
}

/** The cause in a workload's running pods. A Job's failed pods count too. */
function podsCause(owner: KubeObject, pods: readonly KubeObject[], around: Surroundings): Finding | undefined {
  const leaving = pods.filter(({ metadata }) => metadata.deletionTimestamp);
  if (pods[0] === owner) return leaving.length > 0 ? lingeringCause(owner, around) : podCause(owner, around);
  if (entryOf(owner)?.runsToEnd) {
    const finding = sharedCause(pods, around);
    // Only the Job knows whether it will try again.
    return finding?.crashes ? { ...finding, ...outlook(false, false) } : finding;
  }
  const live = pods.filter((it) => !hasEnded(it) && !leaving.includes(it));
  const [outdated, updated] = [live.filter((it) => isOutdated(it, owner)), live.filter((it) => !isOutdated(it, owner))];
  const endedAt = (pod: KubeObject): number => turnedAt(conditionWith(pod, "Ready"));
  const evicted = pods.filter((it) => hasEnded(it) && !(endedAt(it) && around.hasPassed(endedAt(it) + EVICTION_MS)));
  return (
    sharedCause(updated, around) ??
    outdatedCause(owner, outdated, around) ??
    leaving.flatMap((it) => lingeringCause(it, around) ?? [])[0] ??
    evicted.flatMap((it) => podCause(it, around) ?? [])[0]
  );
}

/** Replicas with one cause are told once. */
function sharedCause(pods: readonly KubeObject[], around: Surroundings): Finding | undefined {
  const newestFirst = pods.toSorted((a, b) => createdAt(b) - createdAt(a));
  const findings = newestFirst.flatMap((pod) => podCause(pod, around) ?? []);
  const finding = mostTelling(findings);
  if (!finding || pods.length === 1) return finding;
  const family = (reason: string): string => reason.replace("ErrImagePull", "ImagePullBackOff");
  const alike = findings.filter(
    (it) => family(it.reason) === family(finding.reason) && it.container === finding.container,
  );
  const since = earliest(alike.map((it) => it.since));
  return { ...finding, since, message: `${finding.message} (${alike.length} of ${plural(pods.length, "pod")})` };
}

function isOutdated({ metadata }: KubeObject, { status: { updateRevision } }: KubeObject): boolean {
  return !!updateRevision && metadata.labels?.["controller-revision-hash"] !== updateRevision;
}

/** A StatefulSet that goes in order replaces nothing while a pod is unready, not even that pod. */
function outdatedCause({ spec }: KubeObject, pods: readonly KubeObject[], around: Surroundings): Finding | undefined {
  const finding = mostTelling(pods.flatMap((it) => podCause(it, around) ?? []));
  if (!finding) return undefined;
  const held = spec.podManagementPolicy !== "Parallel" || spec.updateStrategy?.type === "OnDelete";
  const advice = `pod ${finding.source.metadata.name} has the old template${held ? ", and is replaced only if it is deleted" : ""}`;
  return { ...finding, message: `${finding.message}; ${advice}`, ...outlook(false, false) };
}

/** With a quota, a policy or a webhook in the way, there is no pod to ask. */
function creationCause(maker: KubeObject, around: Surroundings): Finding | undefined {
  const reason = "FailedCreate";
  const failure = conditionWith(maker, "ReplicaFailure", "True");
  if (failure) return { reason, message: failure.message ?? "", source: maker, since: turnedAt(failure) };
  // A ReplicaSet has the condition above for as long as the trouble lasts. StatefulSets, DaemonSets and Jobs have only
  // Events.
  if (/^(?:Deployment|Replica)/.test(maker.kind) || maker.kind === "Pod") return undefined;
  const newestPod = podsOwnedBy(maker, around).reduce((latest, it) => Math.max(latest, createdAt(it)), 0);
  const event = warningsSinceChange(maker, around).findLast((it) => it.reason === reason && it.time >= newestPod);
  return event && { reason, message: event.message, source: maker, since: event.since };
}

/** Why a built-in workload's controller has given up, if it has. */
function endingOf(object: KubeObject, { since }: Surroundings): Finding | undefined {
  const ending = object.status.conditions?.find(({ type, status, reason = "" }) =>
    object.kind === "Job"
      ? status === "True" && /^(?:Failed|FailureTarget)$/.test(type)
      : type === "Progressing" && !object.spec.paused && /^(?:ProgressDeadlineExceeded|RolloutCancelled)$/.test(reason),
  );
  if (!ending) return undefined;
  const { type, reason = type, message = "" } = ending;
  // What went wrong before the deploy began may be just what it is mending.
  return causeAt(object, { reason, message, time: turnedAt(ending) || undefined }, true, since);
}

function pauseCause(object: KubeObject, around: Surroundings): Finding | undefined {
  if (!object.spec.paused || object.status.replicas > 0) return undefined;
  const { state, reason, message } = standingOf(object, around);
  return state === "Ready" ? undefined : { reason, message, source: object };
}

/** What its own status says is wrong. One that is merely on its way has no cause here. */
function statusCause(object: KubeObject, around: Surroundings, rules?: HealthRules): Finding | undefined {
  const standing = standingOf(object, around, rules);
  if (standing.state === "Ready") return undefined;
  const hasFailed = standing.state === "Failed";
  // The rules for built-in kinds do not tell trouble from work.
  const told = standing.trouble || object.whole ? standing : byConvention(object);
  if (!told.trouble && !(hasFailed && object.whole)) return undefined;
  const { reason, message, trouble } = told;
  // A phase has no time of its own.
  const since = trouble?.since ?? (reportedAt(object) || Infinity);
  return { reason, message, source: object, since: trouble?.since, ...outlook(hasFailed, since >= around.since) };
}

function eventCause(object: KubeObject, around: Surroundings): Finding | undefined {
  const event =
    object.kind === CLAIM.kind
      ? claimEvent(eventsOf(object, around), createdAt(object), around)
      : warningsSinceChange(object, around).at(-1);
  return event && { reason: event.reason, message: event.message, source: object, since: event.since };
}

/** Older ones are about what the change may have mended. */
function warningsSinceChange(object: KubeObject, around: Surroundings): KubeEvent[] {
  return eventsOf(object, around).filter(({ warning, time }) => warning && time >= changedAt(object));
}

import { conditionOf } from "../api.js";
import type { KubeEvent } from "../events.js";
import type { Found } from "../finding.js";
import { CLAIM } from "../kinds/kind.js";
import { claimsOf, createdAt, type KubeObject } from "../objects.js";
import { eventsByName, eventsOf, type Surroundings } from "../surroundings.js";

/** A provisioner that works has mostly answered by then. */
const PROVISIONING_MS = 60_000;

/** Why a pod has no node: what the scheduler says, and the Events of its claims and of an autoscaler. */
export function schedulingCause(pod: KubeObject, around: Surroundings): Found {
  const scheduling = conditionOf(pod.status.conditions, "PodScheduled");
  if (scheduling?.status === "True" || pod.spec.nodeName) return undefined;
  // If a claim is bound only once its pod has a node, the scheduler is silent for ten minutes, while the claim has
  // Events.
  const claims = claimsOf(pod).flatMap((name) => claimCause(pod, name, scheduling?.message, around) ?? []);
  const events = eventsOf(pod, around);
  const last = (reason: string): KubeEvent | undefined => events.findLast((it) => it.reason === reason);
  if (!scheduling && claims.length === 0) {
    // Fargate's scheduler writes only Events.
    const message = last("FailedScheduling")?.message;
    return message ? { reason: "Unschedulable", message } : undefined;
  }

  const [failure, refusal, scaleUp] = [last("FailedScaleUp"), last("NotTriggerScaleUp"), last("TriggeredScaleUp")];
  // After a failure an autoscaler says only that it is backing off.
  const scaling = [failure, refusal].find((it) => it && it.time >= (scaleUp?.time ?? 0));
  const other = events.findLast(
    (it) => it.reason === "FailedScheduling" && it.component && !/scheduler/.test(it.component),
  );
  const unmade = claims.length === 0 && /ephemeral/.test(scheduling?.message ?? "") ? last("FailedBinding") : undefined;
  const messages = [scheduling, ...claims, unmade, scaling, other].map((it) => it?.message);
  return {
    reason: scheduling?.reason ?? claims[0]?.reason ?? "Unschedulable",
    message: messages.filter(Boolean).join("; "),
  };
}

function claimCause(pod: KubeObject, name: string, complaint: string | undefined, around: Surroundings): Found {
  const { namespace = "" } = pod.metadata;
  const claim = around.objects(CLAIM, namespace)?.get(namespace, name);
  if (claim ? claim.status.phase === "Bound" : !/claim|volume/i.test(complaint ?? "")) return undefined;
  const events = claim ? eventsOf(claim, around) : eventsByName(CLAIM.kind, namespace, name, around);
  const event = claimEvent(events, createdAt(pod), around);
  return event && { reason: event.reason, message: `claim ${name}: ${event.message}` };
}

/** Of a claim's Events, the one that explains most. The latest is usually a note that it is still waiting. */
export function claimEvent(
  events: readonly KubeEvent[],
  wantedSince: number,
  around: Surroundings,
): KubeEvent | undefined {
  const waiting = events.findLast(({ reason }) => reason === "ExternalProvisioning");
  return (
    events.findLast(({ warning }) => warning) ??
    events.findLast(({ reason }) => reason === "FailedBinding") ??
    (waiting && around.hasPassed(wantedSince + PROVISIONING_MS) ? waiting : undefined)
  );
}

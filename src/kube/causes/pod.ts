import { conditionOf, explain } from "../api.js";
import type { KubeEvent } from "../events.js";
import { earliest, type Finding, type Found, mostTelling } from "../finding.js";
import { CLAIM, NODE } from "../kinds/kind.js";
import {
  claimsOf,
  conditionWith,
  containerStatusesOf,
  createdAt,
  type KubeObject,
  millisOf,
  turnedAt,
} from "../objects.js";
import { eventsOf, lookUp, type Surroundings } from "../surroundings.js";
import { containerCause, specOf } from "./container.js";

/** Warnings that keep a pod's containers from being made. Others, such as MissingClusterDNS, are beside the point. */
const SETTING_UP =
  /^(?:FailedMount|FailedAttachVolume|FailedMapVolume|FailedCreatePodSandBox|NetworkNotReady|FailedCreatePodContainer|FailedPrepareDynamicResources)$/;
/** The kubelet's own giving up, which repeats and never says why. */
const MOUNT_TIMEOUT =
  /^Unable to (?:attach or )?mount volumes.*(?:timed out|timeout expired|context deadline|context canceled)/s;
/** How long a container may outlive its pod's finished one, or a pod its grace period, before that is a cause. */
const OVERDUE_MS = 60_000;
/** An init container that ends within this time is not worth a word. */
const BRIEF_INIT_MS = 10_000;
/** A provisioner that works has mostly answered by then. */
const PROVISIONING_MS = 60_000;

/** Why a pod is not ready, if the cluster says. A container's own state comes before any Event. */
export function podCause(pod: KubeObject, around: Surroundings): Finding | undefined {
  const found = troubleOf(pod, around);
  if (!found) return undefined;
  const unready = conditionWith(pod, "Ready", "False") ?? conditionWith(pod, "PodScheduled", "False");
  // With no probe, a pod turns ready between two crashes. The Event that counts its back-offs goes further back.
  const backOff = found.crashes ? eventsOf(pod, around).findLast(({ reason }) => reason === "BackOff") : undefined;
  return { ...found, since: earliest([turnedAt(unready), backOff?.since]) };
}

function troubleOf(pod: KubeObject, around: Surroundings): Finding | undefined {
  const { phase, reason, message = "" } = pod.status;
  if (phase === "Succeeded") return undefined;
  // Evicted, past its deadline, or refused by its node.
  if (phase === "Failed" && reason) return { reason, message, source: pod };
  const ofContainers = mostTelling(containerStatusesOf(pod).flatMap((it) => containerCause(pod, it, around) ?? []));
  if (conditionWith(pod, "Ready", "True")) return ofContainers;
  const found =
    lostNode(pod, around) ??
    schedulingCause(pod, around) ??
    ofContainers ??
    setUpCause(pod, around) ??
    initCause(pod, around) ??
    gateCause(pod) ??
    sidecarCause(pod, around);
  return found && { source: pod, ...found };
}

/** Why a pod that was deleted is still there, well after its time to end. */
export function lingeringCause(pod: KubeObject, around: Surroundings): Finding | undefined {
  const { name, deletionTimestamp, finalizers } = pod.metadata;
  const since = millisOf(deletionTimestamp);
  if (!around.hasPassed(since + OVERDUE_MS)) return undefined;
  const held = finalizers.length > 0 ? `: it waits for ${finalizers.join(", ")}` : "";
  const lost = lostNode(pod, around);
  const message = `pod ${name} was deleted, and has not gone${lost ? `: ${lost.message}` : held}`;
  return { reason: lost?.reason ?? (held ? "Finalizer" : "Terminating"), message, source: pod, since };
}

/**
 * When a node stops answering, its pods are marked unready with no reason, and their containers still look as if they
 * run.
 */
function lostNode(pod: KubeObject, around: Surroundings): Found {
  const { nodeName } = pod.spec;
  const ready = conditionWith(pod, "Ready", "False");
  if (!nodeName || !ready || (ready.reason && ready.reason !== "NodeNotReady")) return undefined;
  const found = { reason: "NodeNotReady", message: `its node ${nodeName} is NotReady` };
  const markedAt = turnedAt(ready) - OVERDUE_MS;
  if (eventsOf(pod, around).some(({ reason, time }) => reason === "NodeNotReady" && time >= markedAt)) return found;
  const node = conditionOf(lookUp({ ...NODE, name: nodeName }, around)?.status.conditions, "Ready");
  return node && node.status !== "True" ? found : undefined;
}

/** Why a pod has no node: what the scheduler says, and the Events of its claims and of an autoscaler. */
function schedulingCause(pod: KubeObject, around: Surroundings): Found {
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
  const other = events.findLast((it) => it.reason === "FailedScheduling" && !/^$|scheduler/.test(it.component));
  const unmade = claims.length === 0 && /ephemeral/.test(scheduling?.message ?? "") ? last("FailedBinding") : undefined;
  const messages = [scheduling, ...claims, unmade, scaling, other].map((it) => it?.message);
  return {
    reason: scheduling?.reason ?? claims[0]?.reason ?? "Unschedulable",
    message: messages.filter(Boolean).join("; "),
  };
}

function claimCause(pod: KubeObject, name: string, complaint: string | undefined, around: Surroundings): Found {
  const named = { ...CLAIM, namespace: pod.metadata.namespace, name };
  const claim = lookUp(named, around);
  if (claim ? claim.status.phase === "Bound" : !/claim|volume/i.test(complaint ?? "")) return undefined;
  const event = claimEvent(eventsOf(claim ?? named, around), createdAt(pod), around);
  return event && { reason: event.reason, message: `claim ${name}: ${event.message}` };
}

/** Of a claim's Events, the one that explains most. The latest is usually a note that it is still waiting. */
export function claimEvent(events: KubeEvent[], wantedSince: number, around: Surroundings): KubeEvent | undefined {
  const waiting = events.findLast(({ reason }) => reason === "ExternalProvisioning");
  return (
    events.findLast(({ warning }) => warning) ??
    events.findLast(({ reason }) => reason === "FailedBinding") ??
    (waiting && around.hasPassed(wantedSince + PROVISIONING_MS) ? waiting : undefined)
  );
}

function setUpCause(pod: KubeObject, around: Surroundings): Found {
  // Once it has its volumes and its network, trouble with them is over.
  const hasStarted = containerStatusesOf(pod).some(({ state }) => !state.waiting);
  if (hasStarted || conditionWith(pod, "PodReadyToStartContainers", "True")) return undefined;
  const events = eventsOf(pod, around).filter(({ reason }) => SETTING_UP.test(reason));
  const event = events.findLast(({ message }) => !MOUNT_TIMEOUT.test(message)) ?? events.at(-1);
  return event && { reason: event.reason, message: event.message };
}

/** An init container that waits for a database, say, holds its pod for good, and nothing in the cluster says so. */
function initCause(pod: KubeObject, around: Surroundings): Found {
  const isSidecar = (name: string): boolean => specOf(pod, name)?.restartPolicy === "Always";
  const { name, state } = pod.status.initContainerStatuses?.find((it) => it.state.running && !isSidecar(it.name)) ?? {};
  if (!name || !around.hasPassed(millisOf(state?.running?.startedAt) + BRIEF_INIT_MS)) return undefined;
  const message = `init container ${name} is still running`;
  return { reason: "PodInitializing", message, container: name, benign: true };
}

/** A gate is often injected, so it is looked for in the pod and not in its template. */
function gateCause(pod: KubeObject): Found {
  if (conditionWith(pod, "Ready", "False")?.reason !== "ReadinessGatesNotReady") return undefined;
  const closed = (pod.spec.readinessGates ?? []).flatMap(({ conditionType: type }) => {
    const gate = conditionOf(pod.status.conditions, type);
    const why = gate ? explain(gate) : "its controller has not set it";
    return gate?.status === "True" ? [] : `readiness gate ${type}: ${why}`;
  });
  return { reason: "ReadinessGatesNotReady", message: closed.join("; ") };
}

/** An injected proxy keeps a Job's pod running after its work is done, and nothing in the cluster says so. */
function sidecarCause({ spec, status }: KubeObject, around: Surroundings): Found {
  const statuses = (spec.restartPolicy ?? "Always") === "Always" ? [] : (status.containerStatuses ?? []);
  const done = statuses.find(({ state }) => state.terminated?.exitCode === 0);
  const running = statuses.find(({ state }) => state.running);
  if (!done || !running || !around.hasPassed(millisOf(done.state.terminated?.finishedAt) + OVERDUE_MS))
    return undefined;
  const message = `container ${running.name} is still running, though ${done.name} has finished`;
  return { reason: "NotReady", message, container: running.name };
}

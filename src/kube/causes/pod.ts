import { conditionOf, explain } from "../api.js";
import { earliest, type Finding, type Found, mostTelling } from "../finding.js";
import { conditionWith, NODE } from "../kinds/kind.js";
import { containerStatusesOf, type KubeObject, millisOf } from "../objects.js";
import { eventsOf, type Surroundings } from "../surroundings.js";
import { containerCause } from "./container.js";
import { schedulingCause } from "./scheduling.js";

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

/** Why a pod is not ready, if the cluster says. A container's own state comes before any Event. */
export function podCause(pod: KubeObject, around: Surroundings): Finding | undefined {
  const found = troubleOf(pod, around);
  if (!found) return undefined;
  const unready = conditionWith(pod, "Ready", "False") ?? conditionWith(pod, "PodScheduled", "False");
  // With no probe, a pod turns ready between two crashes. The Event that counts its back-offs goes further back.
  const backOff = found.crashed ? eventsOf(pod, around).findLast(({ reason }) => reason === "BackOff") : undefined;
  return { ...found, since: earliest([millisOf(unready?.lastTransitionTime), backOff?.since]) };
}

function troubleOf(pod: KubeObject, around: Surroundings): Finding | undefined {
  const { phase, reason, message = "" } = pod.status;
  if (phase === "Succeeded") return undefined;
  // Evicted, past its deadline, or refused by its node.
  if (phase === "Failed" && reason) return { reason, message, source: pod };
  const ofContainers = mostTelling(
    containerStatusesOf(pod).flatMap((status) => {
      const found = containerCause(pod, status, around);
      return found ? { ...found, source: pod, container: status.name } : [];
    }),
  );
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
  if (!around.hasPassed(millisOf(deletionTimestamp) + OVERDUE_MS)) return undefined;
  const held = finalizers.length > 0 ? `: it waits for ${finalizers.join(", ")}` : "";
  const { reason = held ? "Finalizer" : "Terminating", message } = lostNode(pod, around) ?? {};
  return {
    reason,
    message: `pod ${name} was deleted, and has not gone${message ? `: ${message}` : held}`,
    source: pod,
    since: millisOf(deletionTimestamp),
  };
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
  const markedAt = millisOf(ready.lastTransitionTime) - OVERDUE_MS;
  if (eventsOf(pod, around).some(({ reason, time }) => reason === "NodeNotReady" && time >= markedAt)) return found;
  const node = conditionOf(around.objects(NODE, "")?.get("", nodeName)?.status.conditions, "Ready");
  return node && node.status !== "True" ? found : undefined;
}

function setUpCause(pod: KubeObject, around: Surroundings): Found {
  // Once it has its volumes and its network, trouble with them is over.
  if (
    containerStatusesOf(pod).some(({ state }) => !state.waiting) ||
    conditionWith(pod, "PodReadyToStartContainers", "True")
  )
    return undefined;
  const events = eventsOf(pod, around).filter(({ reason }) => SETTING_UP.test(reason));
  const event = events.findLast(({ message }) => !MOUNT_TIMEOUT.test(message)) ?? events.at(-1);
  return event && { reason: event.reason, message: event.message };
}

/** An init container that waits for a database, say, holds its pod for good, and nothing in the cluster says so. */
function initCause({ spec, status }: KubeObject, around: Surroundings): Found {
  const isSidecar = (name: string): boolean =>
    !!spec.initContainers?.some((it) => it.name === name && it.restartPolicy === "Always");
  const { name, state } = status.initContainerStatuses?.find((it) => it.state.running && !isSidecar(it.name)) ?? {};
  if (!name || !around.hasPassed(millisOf(state?.running?.startedAt) + BRIEF_INIT_MS)) return undefined;
  const message = `init container ${name} is still running`;
  return { reason: "PodInitializing", message, container: name, benign: true };
}

/** A gate is often injected, so it is looked for in the pod and not in its template. */
function gateCause(pod: KubeObject): Found {
  if (conditionWith(pod, "Ready", "False")?.reason !== "ReadinessGatesNotReady") return undefined;
  const closed = (pod.spec.readinessGates ?? []).flatMap(({ conditionType: type }) => {
    const gate = conditionOf(pod.status.conditions, type);
    return gate?.status === "True"
      ? []
      : `readiness gate ${type}: ${gate ? explain(gate) : "its controller has not set it"}`;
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

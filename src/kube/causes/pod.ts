import { plural } from "../../core/text.js";
import { conditionOf } from "../api.js";
import { type ContainerStatus, containerStatusesOf, type KubeEvent, type KubeObject } from "../objects.js";
import type { Finding, Surroundings } from "./finding.js";

const HOPELESS_RESTARTS = 3;
/** A container that has run for this long since its last crash is no longer in a crash loop. */
const RECOVERED_MS = 60_000;
const STARTING = /^(?:ContainerCreating|PodInitializing|)$/;
const PULLING = /^(?:ErrImagePull|ImagePullBackOff)$/;
const NOT_FOUND = /not found|NotFound|manifest unknown|name unknown/;
/** Warnings that keep a pod's containers from being made. Others, such as MissingClusterDNS, are beside the point. */
const SETTING_UP =
  /^(?:FailedMount|FailedAttachVolume|FailedMapVolume|FailedCreatePodSandBox|NetworkNotReady|FailedCreatePodContainer)$/;

/** Why a pod is not ready, if the cluster says. A container's own state comes before any Event. */
export function podCause(pod: KubeObject, around: Surroundings): Finding | undefined {
  const { phase, reason, message = "", conditions } = pod.status;
  if (phase === "Succeeded") return undefined;
  // Evicted, past its deadline, or refused by its node.
  if (phase === "Failed" && reason) return { reason, message, source: pod };
  const events = around.eventsOf(pod);
  const scheduling = conditionOf(conditions, "PodScheduled");
  if (scheduling?.status === "False") {
    const claims = pod.spec.volumes?.flatMap((it) => it.persistentVolumeClaim?.claimName ?? []) ?? [];
    const unbound = /[Cc]laim/.test(scheduling.message ?? "") ? claims : [];
    const details = unbound.flatMap((name) =>
      around
        .eventsOfClaim(name)
        .slice(-1)
        .map((it) => `claim ${name}: ${it.message}`),
    );
    return {
      reason: scheduling.reason ?? "Unschedulable",
      message: [scheduling.message, ...details].filter(Boolean).join("; "),
      source: pod,
    };
  }

  const statuses = containerStatusesOf(pod);
  const findings = statuses.flatMap((status) => {
    const own = events.filter(({ involvedObject }) => involvedObject.fieldPath?.endsWith(`{${status.name}}`));
    const found = waitingCause(pod, status, own) ?? crashCause(pod, status, own, around) ?? probeCause(status, own);
    return found ? { ...found, source: pod, container: status.name } : [];
  });
  const started = statuses.some(({ state }) => !state.waiting);
  const setUp = started ? undefined : events.findLast((it) => SETTING_UP.test(it.reason));
  return mostTelling(findings) ?? (setUp && { reason: setUp.reason, message: setUp.message, source: pod });
}

/** A probe often fails only because something else has crashed. */
export function mostTelling(findings: readonly Finding[]): Finding | undefined {
  return findings.find((it) => it.hopeless) ?? findings.find((it) => it.reason !== "Unhealthy") ?? findings[0];
}

type Found = Omit<Finding, "source"> | undefined;

function specOf({ spec }: KubeObject, name: string) {
  return [...(spec.initContainers ?? []), ...(spec.containers ?? [])].find((it) => it.name === name);
}

function waitingCause(pod: KubeObject, { name, state }: ContainerStatus, events: readonly KubeEvent[]): Found {
  const { reason = "", message = "" } = state.waiting ?? {};
  if (STARTING.test(reason) || reason === "CrashLoopBackOff" || reason === "RunContainerError") return undefined;
  // The status may name the image by any name that the runtime has for it, so the spec's is used.
  const image = specOf(pod, name)?.image ?? "";
  if (!PULLING.test(reason)) {
    const hopeless = reason === "InvalidImageName" || reason === "ErrImageNeverPull";
    const subject = hopeless && !message.includes(image) ? `image ${image}` : `container ${name}`;
    return { reason, message: `${subject}: ${message}`, hopeless };
  }
  // The two reasons alternate, and before Kubernetes 1.32 a back-off's message leaves out the registry's answer.
  const tries = events.filter((it) => it.message.startsWith("Failed to pull image"));
  const answer = (tries.at(-1)?.message ?? message)
    .replace(
      /^.*(?:"\S+": |ErrImagePull: )(?=failed to do request|\S+: not found|pull access denied|failed to authorize|unexpected status)/,
      "",
    )
    .replace(/^(?:Failed to pull|Back-off pulling) image "\S+"(?:: |$)(?:ErrImagePull: )?/, "")
    .replace(`${image}: `, "");
  const notFound = tries.reduce((sum, it) => sum + (NOT_FOUND.test(it.message) ? it.count : 0), 0);
  const again = tries.length > 1 || (tries[0]?.count ?? 0) > 1;
  return {
    reason: again || reason === "ImagePullBackOff" ? "ImagePullBackOff" : reason,
    message: `cannot pull ${image}${answer && `: ${answer}`}`,
    hopeless: notFound >= 2,
  };
}

/** For most of a crash loop the state is running or terminated, and not CrashLoopBackOff. */
function crashCause(
  pod: KubeObject,
  status: ContainerStatus,
  events: readonly KubeEvent[],
  around: Surroundings,
): Found {
  const { name, state, lastState, restartCount } = status;
  const ended = state.terminated ?? lastState.terminated;
  const spec = specOf(pod, name);
  const init = !!spec && !!pod.spec.initContainers?.includes(spec);
  const mayEnd = (init && spec.restartPolicy !== "Always") || (pod.spec.restartPolicy ?? "Always") !== "Always";
  if (!ended || (ended.exitCode === 0 && mayEnd)) return undefined;
  if (state.running && around.now - Date.parse(state.running.startedAt ?? "") > RECOVERED_MS) return undefined;

  const container = `${!init ? "" : spec.restartPolicy === "Always" ? "sidecar " : "init "}container ${name}`;
  const restarts = restartCount > 0 ? `, and has restarted ${plural(restartCount, "time")}` : "";
  const common = { crashed: true, hopeless: restartCount - around.earlierRestarts(pod, name) >= HOPELESS_RESTARTS };
  if (ended.reason === "OOMKilled") {
    const limit = spec?.resources?.limits?.memory;
    const message = `${container} ran out of memory (${limit ? `limit ${limit}` : "it has no limit"})${restarts}`;
    return { ...common, reason: "OOMKilled", message };
  }
  // Any other termination message is the program's own, and can hold its log.
  const unstarted = /^(?:StartError|ContainerCannotRun)$/.test(ended.reason ?? "") ? ended.message : undefined;
  const stopped = events.findLast((it) => /^(?:Liveness|Startup) probe |^PostStartHook failed/.test(it.message));
  const signalled = [0, 2, 137, 143].includes(ended.exitCode);
  const why = unstarted ?? (signalled ? stopped?.message : undefined);
  const message = `${container} ended with exit code ${ended.exitCode}${restarts}${why ? `: ${why}` : ""}`;
  return {
    ...common,
    reason: pod.spec.restartPolicy === "Never" ? (ended.reason ?? "Error") : "CrashLoopBackOff",
    message,
  };
}

function probeCause({ name, ready, state }: ContainerStatus, events: readonly KubeEvent[]): Found {
  const failure = state.running && !ready ? events.findLast(({ reason }) => reason === "Unhealthy") : undefined;
  return failure && { reason: "Unhealthy", message: `container ${name}: ${failure.message}` };
}

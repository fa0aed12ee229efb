import { plural } from "../../core/text.js";
import type { KubeEvent } from "../events.js";
import { type Finding, type Found, outlook } from "../finding.js";
import type { Container, ContainerStatus } from "../object-schema.js";
import { createdAt, type KubeObject, millisOf } from "../objects.js";
import { cleanLog } from "../redact/index.js";
import { eventsOf, type Surroundings } from "../surroundings.js";

const HOPELESS_RESTARTS = 3;
/** A container that has run for this long since its last crash is no longer in a crash loop. */
export const RECOVERED_MS = 60_000;
const STARTING = /^(?:ContainerCreating|PodInitializing|CrashLoopBackOff|RunContainerError|PostStartHookError.*|)$/s;
const PULLING = /^(?:ErrImagePull|ImagePullBackOff)$/;
const NOT_FOUND = /not found|NotFound|manifest unknown|name unknown/;
/** In the words of Docker, containerd and CRI-O. */
const NO_BUILD = /no matching manifest|no match for platform|no image found in (?:manifest list|image index)/;
/** What the kubelet and the runtime put before a registry's answer. */
const BEFORE_ANSWER =
  /^.*(?:"\S+": |ErrImagePull: )(?=failed to do request|\S+: not found|pull access denied|failed to authorize|unexpected status)/;
const PULL_PREFIX = /^(?:Failed to pull|Back-off pulling) image "\S+"(?:: |$)(?:ErrImagePull: )?/;

/** Why a container is not ready, or has not been for long. */
export function containerCause(pod: KubeObject, status: ContainerStatus, around: Surroundings): Finding | undefined {
  const found = waitingCause(pod, status, around) ?? crashCause(pod, status, around) ?? probeCause(pod, status, around);
  return found && { ...found, source: pod, container: status.name };
}

/** Call it only once something is wrong, since asking for Events starts a watch that a healthy pod does not need. */
function warningsOf(pod: KubeObject, container: string, around: Surroundings): KubeEvent[] {
  return eventsOf(pod, around).filter((it) => it.warning && it.involvedObject.fieldPath?.endsWith(`{${container}}`));
}

export function specOf({ spec }: KubeObject, name: string): Container | undefined {
  return [...(spec.initContainers ?? []), ...(spec.containers ?? [])].find((it) => it.name === name);
}

function waitingCause(pod: KubeObject, { name, state }: ContainerStatus, around: Surroundings): Found {
  const { reason = "", message = "" } = state.waiting ?? {};
  if (STARTING.test(reason)) return undefined;
  // The status may name the image by any name that the runtime has for it, so the spec's is used.
  const image = specOf(pod, name)?.image ?? "";
  // What was stuck before the deploy began may be about to be replaced, and its image may have been pushed since.
  const fresh = createdAt(pod) >= around.since;
  if (!PULLING.test(reason)) {
    const ofImage = reason === "InvalidImageName" || reason === "ErrImageNeverPull";
    const subject = ofImage && !message.includes(image) ? `image ${image}` : `container ${name}`;
    // A pod that its node blocks, as for want of an AppArmor profile, has the message itself.
    return { reason, message: `${subject}: ${message || pod.status.message || reason}`, ...outlook(ofImage, fresh) };
  }
  // The two reasons alternate, and before Kubernetes 1.32 a back-off's message leaves out the registry's answer.
  const tries = warningsOf(pod, name, around).filter((it) => it.message.startsWith("Failed to pull image"));
  const last = tries.at(-1);
  const answer = (last?.message ?? message)
    .replace(BEFORE_ANSWER, "")
    .replace(PULL_PREFIX, "")
    .replace(`${image}: `, "");
  const notFound = tries.reduce((sum, it) => sum + (NOT_FOUND.test(it.message) ? it.count : 0), 0);
  const again = tries.length > 1 || (tries[0]?.count ?? 0) > 1;
  return {
    reason: again || reason === "ImagePullBackOff" ? "ImagePullBackOff" : reason,
    message: `cannot pull ${image}${answer && `: ${answer}`}`,
    ...outlook(NO_BUILD.test(answer) || notFound >= 2, fresh || (last?.time ?? 0) >= around.since),
  };
}

/** For most of a crash loop the state is running or terminated, and not CrashLoopBackOff. */
function crashCause(pod: KubeObject, status: ContainerStatus, around: Surroundings): Found {
  const { name, state, lastState, restartCount } = status;
  // A busy kubelet may have lost the container that ended.
  const ended = state.terminated ?? lastState.terminated ?? pod.past?.lastEnds[name];
  const spec = specOf(pod, name);
  const init = !!spec && !!pod.spec.initContainers?.includes(spec);
  const sidecar = init && spec.restartPolicy === "Always";
  const mayEnd = (init && !sidecar) || (pod.spec.restartPolicy ?? "Always") !== "Always";
  if (ended ? ended.exitCode === 0 && mayEnd : restartCount === 0) return undefined;
  // The kubelet stops a sidecar once the main containers have ended.
  if (sidecar && pod.status.containerStatuses?.every((it) => it.state.terminated) && mayEnd) return undefined;
  if (state.running?.startedAt && around.hasPassed(millisOf(state.running.startedAt) + RECOVERED_MS)) return undefined;

  const container = `${sidecar ? "sidecar " : init ? "init " : ""}container ${name}`;
  const restarted = `has restarted ${plural(restartCount, "time")}`;
  const restarts = restartCount > 0 ? `, and ${restarted}` : "";
  const recent = restartCount - (pod.past?.restartsBefore[name] ?? 0) >= HOPELESS_RESTARTS;
  const common = {
    restarts: restartCount,
    crashes: state.running ? Math.max(1, restartCount) : restartCount + 1,
    // A container that is ready again may have got over its earlier crashes, and only waiting can show that.
    ...outlook(recent || (restartCount >= HOPELESS_RESTARTS && !status.ready), recent),
  };
  if (!ended) return { ...common, reason: "CrashLoopBackOff", message: `${container} ${restarted}` };
  if (ended.reason === "OOMKilled") {
    const limit = spec?.resources?.limits?.memory;
    const message = `${container} ran out of memory (${limit ? `limit ${limit}` : "it has no limit"})${restarts}`;
    return { ...common, reason: "OOMKilled", message };
  }
  // Any other termination message is the program's own and can hold its log, so it is masked as one.
  const unstarted = /^(?:StartError|ContainerCannotRun)$/.test(ended.reason ?? "") ? ended.message : undefined;
  const signalled = [0, 2, 137, 143].includes(ended.exitCode);
  const stopped = warningsOf(pod, name, around).findLast(
    (it) => it.reason === "FailedPostStartHook" || (signalled && /^(?:Liveness|Startup) probe /.test(it.message)),
  );
  const why = unstarted ?? stopped?.message ?? cleanLog(ended.message ?? "", 1)[0]?.trim();
  return {
    ...common,
    reason: pod.spec.restartPolicy === "Never" ? (ended.reason ?? "Error") : "CrashLoopBackOff",
    message: `${container} ended with exit code ${ended.exitCode}${restarts}${why ? `: ${why}` : ""}`,
  };
}

function probeCause(pod: KubeObject, { name, ready, state }: ContainerStatus, around: Surroundings): Found {
  if (ready || !state.running) return undefined;
  const failure = warningsOf(pod, name, around).findLast(({ reason }) => reason === "Unhealthy");
  return failure && { reason: "Unhealthy", message: `container ${name}: ${failure.message}` };
}

/** Argo Rollouts' Rollout: a Deployment that goes out in steps, with pauses and analyses between them. */

import { ROLLOUT } from "../names.js";
import { changedAt, conditionWith, type KubeObject, millisOf, turnedAt, unseenGeneration } from "../objects.js";
import { lookUp, ownedBy, type Surroundings } from "../surroundings.js";
import { dig, type Fields, listAt, statusOf, textAt } from "./conventions/fields.js";
import { reported } from "./conventions/index.js";
import { type Kind, READY, type Standing, troubled, waiting } from "./kind.js";
import { JOB, keepsReplicaSets, podsOwnedBy, REPLICA_SET } from "./workloads.js";

const ANALYSIS_RUN = { group: ROLLOUT.group, kind: "AnalysisRun" };
/** A person or a pipeline that watches a canary often promotes or undoes it at once, and that outcome says more. */
const PROMOTION_MS = 15_000;

function currentReplicaSet(object: KubeObject, around: Surroundings): KubeObject | undefined {
  const hash = textAt(statusOf(object), "currentPodHash");
  return ownedBy(object, REPLICA_SET, around).find((it) => it.metadata.labels?.["rollouts-pod-template-hash"] === hash);
}

const podsOf = (object: KubeObject, around: Surroundings) => podsOwnedBy(currentReplicaSet(object, around), around);

function workloadOf({ whole, metadata: { namespace } }: KubeObject, around: Surroundings): KubeObject | undefined {
  const [kind, name] = [textAt(whole, "spec", "workloadRef", "kind"), textAt(whole, "spec", "workloadRef", "name")];
  return kind === "Deployment" ? lookUp({ group: "apps", kind, namespace, name }, around) : undefined;
}

/** With a `workloadRef`, the template is a Deployment's, which has a generation of its own. */
function unseenWorkload(object: KubeObject, around: Surroundings): string | undefined {
  const noted = textAt(object.whole, "metadata", "annotations", "rollout.argoproj.io/workload-generation");
  const wanted = workloadOf(object, around)?.metadata.generation ?? Number(noted);
  const seen = Number(textAt(statusOf(object), "workloadObservedGeneration") || wanted);
  return seen < wanted ? "Its controller has not seen the latest spec of its workload" : undefined;
}

/** The metrics of its present analyses that are being measured or have gone wrong, each with its telling measurement. */
function openMetrics(object: KubeObject, around: Surroundings): { name: string; phase: string; measurement: Fields }[] {
  const { namespace } = object.metadata;
  return ["canary", "blueGreen"]
    .flatMap((it) => Object.entries(statusOf(object)[it] ?? {}).filter(([key]) => key.endsWith("AnalysisRunStatus")))
    .flatMap(([, it]) => lookUp({ ...ANALYSIS_RUN, namespace, name: textAt(it, "name") }, around) ?? [])
    .flatMap((run) => listAt(statusOf(run), "metricResults"))
    .flatMap((result) => {
      const [name, phase] = [textAt(result, "name"), textAt(result, "phase")];
      const measurement = listAt(result, "measurements").findLast((it) => it.phase === phase);
      return measurement && phase !== "Successful" && !result.dryRun ? { name, phase, measurement } : [];
    });
}

/** The Rollout names the metric that stopped it. Only the AnalysisRun has the value, or the provider's error. */
function withMeasurements(message: string, object: KubeObject, around: Surroundings): string {
  const details = openMetrics(object, around).flatMap(({ name, phase, measurement }) => {
    const [value, error] = [textAt(measurement, "value"), textAt(measurement, "message")];
    const detail = value ? `measured ${value}` : error;
    return phase !== "Running" && detail && !message.includes(detail) ? `metric ${name}: ${detail}` : [];
  });
  return [message, ...details].join("; ");
}

/** What a pause awaits of a person. Undefined if it ends by itself. The status says the same of both kinds. */
function awaitedBy(object: KubeObject, reason: string): string | undefined {
  const strategy = dig(object.whole, "spec", "strategy");
  if (object.spec.paused) return "by spec.paused, until someone resumes it";
  if (reason.startsWith("Inconclusive")) return `by an ${reason}, and awaits promotion or an abort`;
  if (dig(strategy, "blueGreen", "autoPromotionEnabled") === false) return "with its preview up, and awaits promotion";
  const [steps, index] = [listAt(strategy, "canary", "steps"), Number(statusOf(object).currentStepIndex)];
  const isEndless = steps[index]?.pause && dig(steps[index], "pause", "duration") == null;
  return isEndless ? `at step ${index + 1} of ${steps.length}, and awaits promotion` : undefined;
}

function paused(object: KubeObject, around: Surroundings): Standing {
  const status = statusOf(object);
  const isPromoted = status.stableRS && status.stableRS === status.currentPodHash;
  if (object.spec.paused && isPromoted && object.status.availableReplicas >= (object.spec.replicas ?? 1))
    return { ...READY, reason: "Paused", caveat: "is paused" };
  const [pause] = listAt(status, "pauseConditions");
  // A promotion removes the pause's condition before the controller changes the phase.
  const awaited = (pause || object.spec.paused) && awaitedBy(object, textAt(pause, "reason"));
  if (!awaited) return waiting("It is paused, and goes on by itself", "RolloutPaused");

  // A canary whose pods do not stay ready is not fit for promotion, and their cause should end the wait instead.
  const readiness = podsOf(object, around).map((it) => conditionWith(it, "Ready", "True"));
  const began = millisOf(textAt(pause, "startTime")) || changedAt(object);
  const since = Math.max(began, ...readiness.map(turnedAt));
  const held = readiness.every(Boolean) && around.hasPassed(since + PROMOTION_MS);
  return { ...waiting(withMeasurements(`It is paused ${awaited}`, object, around), "RolloutPaused"), held };
}

function degraded(object: KubeObject, around: Surroundings): Standing {
  const { message = "" } = object.status;
  const [, reason = "Degraded", rest = message] = /^(\w+): (.*)/s.exec(message) ?? [];
  // The controller tries again every 20 s, since a Rollout may be applied before its Service.
  if (reason === "InvalidSpec") return troubled(rest, reason);
  const since = turnedAt(conditionWith(object, "Progressing")) || undefined;
  return { state: "Failed", reason, message: withMeasurements(rest || reason, object, around), trouble: { since } };
}

export const rollout: Kind = {
  ...ROLLOUT,
  ...keepsReplicaSets("rollout.argoproj.io/revision", currentReplicaSet),
  podsOf,
  templateOwnerOf: workloadOf,
  checksOf: (object, around) =>
    openMetrics(object, around).flatMap(({ measurement: { metadata } }) => {
      const name = textAt(metadata, "job-name");
      const namespace = textAt(metadata, "job-namespace") || object.metadata.namespace;
      return (name && lookUp({ ...JOB, namespace, name }, around)) || [];
    }),
  stale: (object, around) => unseenGeneration(object) ?? unseenWorkload(object, around),
  health(object, around) {
    const { phase, message } = object.status;
    if (phase === "Healthy") return READY;
    if (phase === "Paused") return paused(object, around);
    if (phase === "Degraded") return degraded(object, around);
    return phase ? waiting(message || phase) : reported(object);
  },
};

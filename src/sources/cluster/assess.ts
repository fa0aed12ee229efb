import { conditionOf } from "../../kube/api.js";
import { causeOf, deletionCause, podsOf } from "../../kube/causes/cause.js";
import type { Finding, Surroundings } from "../../kube/causes/finding.js";
import { isBuiltIn } from "../../kube/kinds.js";
import { readinessOf } from "../../kube/kstatus.js";
import { changedAt, containerStatusesOf, type KubeObject } from "../../kube/objects.js";

/** How a live object stands. */
export interface Assessment {
  status: "Progressing" | "Completed" | "Failed";
  message: string;
  finding: Finding | undefined;
  /** For what must stay ready to count: since when it has been, by the server's clock, if its own times show that. */
  steadySince?: number | "unknown";
  /** Changes whenever a container restarts or a pod is replaced. */
  incarnation?: string;
}

/** The API's times are cut to the second. */
const SECOND = 1000;

export function assess(object: KubeObject, absence: boolean, around: Surroundings): Assessment {
  const { group, kind, metadata, spec, status } = object;
  if (absence || metadata.deletionTimestamp)
    return {
      status: "Progressing",
      message: metadata.deletionTimestamp ? "Terminating" : "It still exists",
      finding: deletionCause(object),
    };

  const { generation } = metadata;
  // A pod's status has a generation only on newer clusters, and follows its spec in any case.
  const readiness = readinessOf({ group, kind, spec, status, generation: kind === "Pod" ? undefined : generation });
  const stale = status.conditions?.find(
    (it) => it.type === "Ready" && (it.observedGeneration ?? Infinity) < (generation ?? 0),
  );
  if (stale && kind !== "Pod")
    return { status: "Progressing", message: "Its controller has not seen its latest spec", finding: undefined };
  // kstatus gives a pod up at its first back-off, though one restart is normal.
  const mayRecover = kind === "Pod" && readiness.status === "Failed" && status.phase !== "Failed";
  const assessment = {
    ...readiness,
    ...(mayRecover && { status: "Progressing" as const }),
    finding: causeOf(object, around),
  };
  if (assessment.status !== "Completed" || kind === "Job" || status.phase === "Succeeded") return assessment;

  const pods = podsOf(object, around);
  // A custom resource with no status yet counts as ready, so its controller gets time to say otherwise.
  if (!pods) return isBuiltIn(group, kind) ? assessment : { ...assessment, steadySince: changedAt(object) + SECOND };
  if (pods.length === 0)
    return spec.replicas === 0 || status.desiredNumberScheduled === 0
      ? assessment
      : { ...assessment, steadySince: "unknown" };

  const live = pods.filter((pod) => pod.status.phase !== "Failed" && pod.status.phase !== "Succeeded");
  const statuses = live.flatMap(containerStatusesOf);
  const conditions = live.map((pod) => conditionOf(pod.status.conditions, "Ready"));
  // A workload's own status lags behind its pods'.
  if (conditions.some((it) => it?.status !== "True"))
    return { ...assessment, status: "Progressing", message: "A pod is not ready" };
  const times = [
    ...conditions.map((it) => it?.lastTransitionTime),
    ...statuses.flatMap(({ state }) => (state.running ? [state.running.startedAt] : [])),
  ];
  const latest = times.reduce((max, time) => Math.max(max, Date.parse(time ?? "")), 0);
  const restarts = statuses.reduce((sum, it) => sum + it.restartCount, 0);
  return { ...assessment, steadySince: latest ? latest + SECOND : "unknown", incarnation: `${restarts} ${latest}` };
}

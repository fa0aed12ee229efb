/** With no readiness probe, a crashing pod is Ready for a moment at each restart. So ready must last. */

import { RECOVERED_MS } from "../causes/container.js";
import { entryOf } from "../kinds/index.js";
import { isBuiltIn } from "../names.js";
import type { ContainerStatus } from "../object-schema.js";
import {
  changedAt,
  conditionWith,
  containerStatusesOf,
  hasEnded,
  type KubeObject,
  millisOf,
  turnedAt,
} from "../objects.js";
import type { Surroundings } from "../surroundings.js";
import type { Criteria } from "./terms.js";

const SETTLE_MS = 5000;
/** A busy kubelet takes up to 9 s to report that a container which it called ready has died. */
const UNPROBED_SETTLE_MS = 15_000;
/** The API's times are cut to the second. */
const SECOND = 1000;

/** Why an object that calls itself ready does not count yet, if it does not. */
export function whyUnsettled(object: KubeObject, around: Surroundings, { settle }: Criteria): string | undefined {
  const entry = entryOf(object);
  const { spec, status } = object;
  if (entry?.runsToEnd || hasEnded(object) || spec.replicas === 0 || status.desiredNumberScheduled === 0)
    return undefined;
  const pods = entry?.podsOf?.(object, around).filter((it) => !hasEnded(it) && !it.metadata.deletionTimestamp);
  // A custom resource with no status yet counts as ready, so its controller gets time to say otherwise.
  if (!pods && isBuiltIn(object.group, object.kind)) return undefined;
  // A workload's own status lags behind its pods'.
  if (pods?.some((it) => !conditionWith(it, "Ready", "True"))) return "A pod is not ready";

  if (typeof settle === "object") {
    const statuses = pods?.flatMap(containerStatusesOf) ?? [];
    const isShaky = ({ restartCount, state }: ContainerStatus): boolean =>
      restartCount >= settle.restarts &&
      !!state.running &&
      !around.hasPassed(millisOf(state.running.startedAt) + (restartCount > 2 ? RECOVERED_MS : UNPROBED_SETTLE_MS));
    return statuses.some(isShaky) ? "Ready, but only just restarted" : undefined;
  }

  const containers = (pods?.[0]?.spec ?? (pods && spec.template?.spec))?.containers ?? [];
  const goesByProbes = settle === undefined && !spec.minReadySeconds;
  const unprobed = goesByProbes && containers.find((it) => !it.readinessProbe && !it.startupProbe);
  const ms = settle ?? (unprobed ? UNPROBED_SETTLE_MS : SETTLE_MS);
  const since = pods?.length
    ? pods.reduce((latest, it) => Math.max(latest, steadySince(it, startsOf(it))), 0)
    : steadySince(object, pods ? [] : [changedAt(object)]);
  if (ms === 0 || around.hasPassed(since + ms)) return undefined;
  return unprobed
    ? `Started; container ${unprobed.name} has no readiness probe, so checking for ${ms / SECOND}s that it stays up`
    : "Ready; checking that it stays so";
}

/** When a pod turned ready, and when its containers started. */
function startsOf(pod: KubeObject): number[] {
  const running = containerStatusesOf(pod).flatMap(({ state }) => state.running ?? []);
  return [turnedAt(conditionWith(pod, "Ready", "True")), ...running.map(({ startedAt }) => millisOf(startedAt))];
}

/**
 * Since when it has been steady: by its own `times`, or since we first saw it so if that is earlier, as a node's clock
 * may be ahead.
 */
function steadySince({ past }: KubeObject, times: readonly number[]): number {
  const own = times.length > 0 && times.every(Boolean) ? Math.max(...times) + SECOND : Infinity;
  return Math.min(own, past?.unchangedSince ?? Infinity);
}

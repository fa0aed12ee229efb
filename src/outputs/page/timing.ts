import { isOnObject, stageLabel } from "../../report/operation.js";
import type { ProgressReport } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { LEAST_SHOWN_MS, SLOWEST, type Timed } from "../../report/times.js";

/** A summary's times, with what is still under way counted up to now. */
export interface Timing {
  start: number;
  now: number;
  slowest: Timed[];
  stages: Timed[];
}

/** Undefined if the report has no times. `timeAfter` gives the time now from the last in the report. */
export function timingOf(
  { operations }: ProgressReport,
  summary: Summary,
  timeAfter?: (last: number) => number,
): Timing | undefined {
  if (summary.startedAt === undefined) return undefined;
  const start = Date.parse(summary.startedAt);
  const last = start + (summary.durationMs ?? 0);
  const now = Math.max(last, timeAfter?.(last) ?? last);

  const longest = new Map(summary.slowest.map(({ name, durationMs }) => [name, durationMs]));
  for (const { name, operation: it } of summary.objects) {
    if (it.status !== "Progressing" || !it.startedAt || !isOnObject(it)) continue;
    longest.set(name, (longest.get(name) ?? last - Date.parse(it.startedAt)) + now - last);
  }
  const slowest = [...longest]
    .map(([name, durationMs]) => ({ name, durationMs }))
    .filter(({ durationMs }) => durationMs >= LEAST_SHOWN_MS)
    .sort((a, b) => b.durationMs - a.durationMs)
    .slice(0, SLOWEST);

  const edge = operations.findLast(({ category, finishedAt }) => category === "meta" && finishedAt);
  const open =
    edge?.type === "StageStart"
      ? [{ name: stageLabel(edge.id), durationMs: now - Date.parse(edge.finishedAt ?? "") }]
      : [];
  return { start, now, slowest, stages: [...summary.stages, ...open] };
}

import { isOnObject } from "../../report/operation.js";
import type { ProgressReport } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { LEAST_SHOWN_MS, slowestOf, stageTimesOf, type Timed } from "../../report/times.js";
import type { StageLabeller } from "./stages.js";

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
  labelOf: StageLabeller,
  timeAfter?: (last: number) => number,
): Timing | undefined {
  if (summary.startedAt === undefined) return undefined;
  const start = Date.parse(summary.startedAt);
  const last = start + (summary.durationMs ?? 0);
  const now = Math.max(last, timeAfter?.(last) ?? last);

  // `status` takes one look, and an axis of zeros would say nothing.
  if (summary.outcome !== "Running" && now - start < LEAST_SHOWN_MS) return undefined;

  const longest = new Map(summary.slowest.map(({ name, durationMs }) => [name, durationMs]));
  for (const { name, operation: it } of summary.objects) {
    if (it.status !== "Progressing" || !it.startedAt || !isOnObject(it)) continue;
    longest.set(name, (longest.get(name) ?? last - Date.parse(it.startedAt)) + now - last);
  }
  const slowest = slowestOf([...longest].map(([name, durationMs]) => ({ name, durationMs })));
  return { start, now, slowest, stages: stageTimesOf(operations, labelOf, now) };
}

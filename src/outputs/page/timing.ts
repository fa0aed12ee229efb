import { isOnObject } from "../../report/operation.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { LEAST_SHOWN_MS, slowestOf, stageTimesOf, type Timed } from "../../report/times.js";
import type { StageLabeller } from "./stages.js";

type Interval = readonly [from: number, to: number];

/** A summary's times, with what is still under way counted up to now. */
export interface Timing {
  start: number;
  now: number;
  slowest: Timed[];
  stages: Timed[];
  /** Long idle times. They are drawn short, so that they do not flatten the work. */
  gaps: Interval[];
  /** A time's place along the timeline, from 0 to 100. */
  percent(time: number): number;
}

const LEAST_GAP_MS = 5000;
/** The room that all gaps together get, as a part of what the rest gets. */
const GAPS_SHARE = 0.15;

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
  if (now === start || (summary.outcome !== "Running" && now - start < LEAST_SHOWN_MS)) return undefined;

  const longest = new Map(summary.slowest.map(({ name, durationMs }) => [name, durationMs]));
  for (const { name, operation: it } of summary.objects) {
    if (it.status !== "Progressing" || !it.startedAt || !isOnObject(it)) continue;
    longest.set(name, (longest.get(name) ?? last - Date.parse(it.startedAt)) + now - last);
  }
  const slowest = slowestOf([...longest].map(([name, durationMs]) => ({ name, durationMs })));
  const stages = stageTimesOf(operations, labelOf, now);
  return { start, now, slowest, stages, ...scaleOf(busyTimes(operations), start, now) };
}

/** When something was going on, in order. What is still running ends at infinity. */
function busyTimes(operations: readonly Operation[]): Interval[] {
  const spans = operations.flatMap(({ status, startedAt, finishedAt }): Interval[] => {
    const from = Date.parse(startedAt ?? finishedAt ?? "");
    const to = status === "Progressing" ? Number.POSITIVE_INFINITY : Date.parse(finishedAt ?? "") || from;
    return Number.isNaN(from) ? [] : [[from, to]];
  });
  const merged: [number, number][] = [];
  for (const [from, to] of spans.sort((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  return merged;
}

function scaleOf(busy: readonly Interval[], start: number, now: number): Pick<Timing, "gaps" | "percent"> {
  const lengthUntil = (intervals: readonly Interval[], time: number): number =>
    intervals.reduce((sum, [from, to]) => sum + Math.max(0, Math.min(to, time) - from), 0);
  const least = Math.max(LEAST_GAP_MS, lengthUntil(busy, now) / 2);
  const gaps = busy
    .map(([, to], i): Interval => [to, busy[i + 1]?.[0] ?? now])
    .filter(([from, to]) => to - from > least);
  const idle = lengthUntil(gaps, now);
  const shrink = idle > 0 ? Math.min(1, (Math.max(1000, now - start - idle) * GAPS_SHARE) / idle) : 1;
  const place = (time: number): number => time - start - lengthUntil(gaps, time) * (1 - shrink);
  const whole = place(now);
  return { gaps, percent: (time) => (100 * place(time)) / whole };
}

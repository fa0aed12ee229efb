import type { Operation } from "../../report/schema.js";

export type Interval = readonly [from: number, to: number];

/** Places times along the timeline. Long idle gaps are drawn short, so that they do not flatten the work. */
export interface Scale {
  now: number;
  gaps: Interval[];
  /** From 0 to 100. */
  percent(time: number): number;
}

const LEAST_GAP_MS = 5000;
/** The room that all gaps together get, as a part of what the rest gets. */
const GAPS_SHARE = 0.15;

/** When something was going on, in order. What is still running ends at infinity. */
export function busyTimes(operations: readonly Operation[]): Interval[] {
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

export function scaleOf(busy: readonly Interval[], start: number, now: number): Scale {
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
  return { now, gaps, percent: (time) => (100 * place(time)) / whole };
}

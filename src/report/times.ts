import { isOnObject, planOf, stageLabel } from "./operation.js";
import type { Operation, ProgressReport } from "./schema.js";
import { subjectOf } from "./words.js";

/** An object or a stage, and how long it took. */
export interface Timed {
  name: string;
  durationMs: number;
}

export interface Times {
  /** When the run began, or else the first time in the report, in RFC 3339. Absent if its input had no times. */
  startedAt?: string;
  /** From then to the verdict, or else to the last time. */
  durationMs?: number;
  /** The three objects or releases that took longest. */
  slowest: Timed[];
  /** Each stage that has ended, in order. */
  stages: Timed[];
}

/** How many of the slowest are named. */
export const SLOWEST = 3;
/** Views leave out what took less than this, as it would be shown as 0s. */
export const LEAST_SHOWN_MS = 50;

/** The slowest objects that a digest names: those that took ten seconds or more. */
export function notablySlow({ slowest }: Times): Timed[] {
  return slowest.filter(({ durationMs }) => durationMs >= 10_000);
}

/** `histories`: the operations of each object. */
export function timesOf({ operations, run }: ProgressReport, histories: readonly (readonly Operation[])[]): Times {
  // Thousands of operations can have the same timestamp, so each is parsed once.
  const known = new Map<string | undefined, number>();
  const parse = (time: string | undefined): number =>
    known.get(time) ?? (known.set(time, Date.parse(time ?? "")).get(time) as number);

  const stages: Timed[] = [];
  let stageStart = Number.NaN;
  let [first, last] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const { type, id, startedAt, finishedAt } of operations) {
    const [start, end] = [parse(startedAt ?? finishedAt), parse(finishedAt ?? startedAt)];
    if (start < first) first = start;
    if (end > last) last = end;
    if (type === "StageStart") stageStart = end;
    if (type === "StageEnd" && end >= stageStart) stages.push({ name: stageLabel(id), durationMs: end - stageStart });
  }

  const durationOf = ({ status, startedAt, finishedAt }: Operation): number =>
    (status === "Progressing" ? last : parse(finishedAt)) - parse(startedAt) || 0;
  // A release's time is that of its objects' waits, where those are known.
  const waited = new Set(
    operations.filter((it) => it.category === "track" && durationOf(it) > 0).map(({ id }) => planOf(id)),
  );
  const isOwnTime = (it: Operation): boolean => isOnObject(it) || !waited.has(planOf(it.id));
  const slowest = histories
    .map((history) => ({ history, durationMs: history.reduce((sum, it) => sum + durationOf(it), 0) }))
    .filter(({ history, durationMs }) => durationMs >= LEAST_SHOWN_MS && history.every(isOwnTime))
    .sort((a, b) => b.durationMs - a.durationMs)
    .slice(0, SLOWEST)
    .map(({ history, durationMs }) => ({ name: subjectOf(history.at(-1) as Operation), durationMs }));
  const from = run ? parse(run.startedAt) : first;
  const to = run ? parse(run.finishedAt) || Math.max(from, last) : last;
  return {
    ...(to >= from && { startedAt: new Date(from).toISOString(), durationMs: to - from }),
    slowest,
    stages,
  };
}

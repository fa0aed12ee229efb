import { isOnObject, planOf, stageNameOf } from "./operation.js";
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

/** Views leave out what took less than this, as it would be shown as 0s. */
export const LEAST_SHOWN_MS = 50;

/** `histories`: the operations of each object. */
export function timesOf({ operations, run }: ProgressReport, histories: readonly (readonly Operation[])[]): Times {
  // Thousands of operations can have the same timestamp, so each is parsed once.
  const known = new Map<string, number>();
  const parse = (time: string | undefined): number =>
    time ? (known.get(time) ?? (known.set(time, Date.parse(time)).get(time) as number)) : NaN;

  let [first, last] = [Infinity, -Infinity];
  for (const { startedAt, finishedAt } of operations) {
    const start = parse(startedAt ?? finishedAt);
    const end = finishedAt && finishedAt !== startedAt ? parse(finishedAt) : start;
    if (start < first) first = start;
    if (end > last) last = end;
  }

  const durationOf = ({ status, startedAt, finishedAt }: Operation): number =>
    (status === "Progressing" ? last : parse(finishedAt)) - parse(startedAt) || 0;
  // A release's time is that of its objects' waits, where those are known.
  const waits = operations.filter((it) => it.category === "track" && durationOf(it) > 0);
  const waited = new Set(waits.map(({ id }) => planOf(id)));
  const isOwnTime = (it: Operation): boolean => isOnObject(it) || !waited.has(planOf(it.id));
  const times = histories
    .filter((history) => history.every(isOwnTime))
    .map((history) => ({ history, durationMs: history.reduce((sum, it) => sum + durationOf(it), 0) }));
  const slowest = slowestOf(times).map(({ history, durationMs }) => ({
    name: subjectOf(history.at(-1) as Operation),
    durationMs,
  }));
  const from = run ? parse(run.startedAt) : first;
  const to = run ? parse(run.finishedAt) || Math.max(from, last) : last;
  const stages = stageTimesOf(operations, stageLabelOf);
  return { ...(to >= from && { startedAt: new Date(from).toISOString(), durationMs: to - from }), slowest, stages };
}

const stageLabelOf = (id: string): string => `${stageNameOf(id)}${planOf(id) > 1 ? ` of plan ${planOf(id)}` : ""}`;

/** The longest first, without those that took no time that shows. */
export function slowestOf<Item extends { durationMs: number }>(items: readonly Item[], most = 3): Item[] {
  return items
    .filter(({ durationMs }) => durationMs >= LEAST_SHOWN_MS)
    .sort((a, b) => b.durationMs - a.durationMs)
    .slice(0, most);
}

/** Each stage that has ended, in order. Given `now`, the last stage to begin is counted up to then if it is still open. */
export function stageTimesOf(operations: readonly Operation[], labelOf: (id: string) => string, now?: number): Timed[] {
  const passed = operations.filter(({ category, finishedAt }) => category === "meta" && finishedAt);
  const passedAt = new Map(passed.map(({ id, finishedAt = "" }) => [id, Date.parse(finishedAt)]));
  return [...passedAt]
    .filter(([id]) => id.endsWith("/start"))
    .flatMap(([id, from], i, begun) => {
      const to = passedAt.get(id.replace(/start$/, "end")) ?? (i === begun.length - 1 ? now : undefined);
      return to !== undefined && to >= from ? [{ name: labelOf(id), durationMs: to - from }] : [];
    });
}

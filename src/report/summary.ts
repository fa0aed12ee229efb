import { stageLabel } from "../outputs/words.js";
import { isOnObject } from "./operation.js";
import type { Operation, ProgressReport } from "./schema.js";
import { flawOf, type Problem, problemsOf } from "./standing.js";

export interface Cause {
  operation: Operation;
  /** The operations that did not run because of it. */
  blocked: Operation[];
}

export interface Timed {
  /** Milliseconds since the epoch. */
  start: number;
  duration: number;
}

/** What a person wants to know of a report, most important first. */
export interface Digest {
  /** Failures that still stand. */
  causes: Cause[];
  /** Refusals, and skips that blocked something. */
  warnings: Cause[];
  /** Operations that were blocked by something that the report does not hold. */
  blocked: Operation[];
  /** What was running or paused when its plan ended. */
  interrupted: Operation[];
  neverRan: Operation[];
  /** Failures that a later success cleared. */
  retried: Operation[];
  slowest: (Timed & { operation: Operation })[];
  slowestStages: (Timed & { name: string })[];
  /** From the first time in the report to the last. */
  span: Timed | undefined;
}

const SLOWEST = 3;

export function digestOf(report: ProgressReport): Digest {
  const { operations } = report;
  const standing = new Set(standingProblems(report).map(({ operation }) => operation));
  const blockedBy = new Map<string | undefined, Operation[]>();
  const ids = new Set(operations.flatMap(({ blockedBy }) => blockedBy ?? []));
  for (const operation of operations.filter(({ reason }) => reason === "DependencyFailed")) {
    const blocked = blockedBy.get(operation.blockedBy) ?? [];
    blockedBy.set(operation.blockedBy, blocked);
    blocked.push(operation);
  }
  const withBlocked = (operation: Operation): Cause => ({ operation, blocked: blockedBy.get(operation.id) ?? [] });
  const failed = operations.filter((it) => isOnObject(it) && flawOf(it, false) === "Failed");
  const unfinished = [...standing].filter((it) => flawOf(it, false) === "Incomplete");
  const paused = operations.filter(({ status, reason }) => status === "Canceled" && reason === "Paused");
  const warned = operations.filter(
    (it) => it.reason === "Refused" || (it.status === "Completed" && ids.size > 0 && ids.has(it.id)),
  );

  return {
    causes: failed.filter((it) => standing.has(it)).map(withBlocked),
    warnings: warned.map(withBlocked),
    blocked: blockedBy.get(undefined) ?? [],
    interrupted: [...unfinished.filter(({ status }) => status === "Failed"), ...paused],
    neverRan: unfinished.filter(({ status }) => status === "Canceled"),
    retried: failed.filter((it) => !standing.has(it)),
    ...timesOf(operations),
  };
}

function standingProblems({ operations, outcome }: ProgressReport): readonly Problem[] {
  if (outcome === "Succeeded") return [];
  const problems = problemsOf(operations);
  // A report does not say which plans were dry runs. If the verdict has no other cause, those cleared nothing.
  return problems.length > 0 || outcome !== "Failed" ? problems : problemsOf(operations, [], { dryRun: true });
}

function timesOf(operations: readonly Operation[]): Pick<Digest, "slowest" | "slowestStages" | "span"> {
  const objects: Digest["slowest"] = [];
  const stages: Digest["slowestStages"] = [];
  const parse = timeParser();
  let stageStart = Number.NaN;
  let first = Number.POSITIVE_INFINITY;
  let last = Number.NEGATIVE_INFINITY;
  for (const operation of operations) {
    const { type, id, startedAt, finishedAt } = operation;
    const start = parse(startedAt ?? finishedAt);
    const end = parse(finishedAt ?? startedAt);
    if (start < first) first = start;
    if (end > last) last = end;
    if (type === "StageStart") stageStart = end;
    else if (type === "StageEnd" && end > stageStart)
      stages.push({ name: stageLabel(id), start: stageStart, duration: end - stageStart });
    else if (isOnObject(operation) && end > start) objects.push({ operation, start, duration: end - start });
  }
  const top = <Item extends Timed>(items: Item[]): Item[] =>
    items.sort((a, b) => b.duration - a.duration).slice(0, SLOWEST);
  return {
    slowest: top(objects),
    slowestStages: top(stages),
    span: last >= first ? { start: first, duration: last - first } : undefined,
  };
}

/** `Date.parse`, remembering: the operations of a large plan share few times. NaN for no time. */
function timeParser(): (time: string | undefined) => number {
  const known = new Map<string | undefined, number>();
  return (time) => known.get(time) ?? (known.set(time, Date.parse(time ?? "")).get(time) as number);
}

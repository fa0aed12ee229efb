/** Moves operations and stages from one status to the next. */
import { isFinished } from "../report/operation.js";
import type { Draft } from "./graph.js";
import type { Key, Progress } from "./model/change.js";
import { cleaned, operationAt, positionOf, replace, type State } from "./model/state.js";

/** Moves the operation at a position on. This runs for every event, so it sets each field by itself, and spreads none. */
export function advance(state: State, position: number, progress: Progress, time: string | undefined): void {
  const before = state.operations.get(position);
  if (!before || (progress.ifRunning && before.status !== "Progressing")) return;
  const { status = before.status, type = before.type, object = before } = progress;
  const { Group, Version, Kind, name, namespace } = object;
  const { iteration, id, category, dependsOn } = before;
  // Not by `pending`: V8 sees that what it makes lives long, and would put these short-lived copies in the old heap too.
  const after: Draft = { Group, Version, Kind, name, namespace, type, iteration, id, category, status, dependsOn };

  const moved = status !== before.status;
  const reason = progress.status ? progress.reason : before.reason;
  const message = progress.message === undefined ? before.message : cleaned(state, progress.message);
  const blockedBy = progress.blockedBy ? rootOf(state, progress.blockedBy) : moved ? undefined : before.blockedBy;
  const ran = status !== "Pending" && (status !== "Canceled" || reason === "Superseded");
  const startedAt = ran && (before.startedAt ?? (moved && status === "Progressing" && time));
  const finishedAt = ran && isFinished(status) && (moved ? time : before.finishedAt);
  if (reason) after.reason = reason;
  if (message) after.message = message;
  if (blockedBy) after.blockedBy = blockedBy;
  if (startedAt) after.startedAt = startedAt;
  if (finishedAt) after.finishedAt = finishedAt;
  const { verb = before.verb, scope = before.scope, cause = status === "Completed" ? null : before.cause } = progress;
  if (verb) after.verb = verb;
  if (before.dryRun) after.dryRun = true;
  if (scope) after.scope = scope;
  if (cause) after.cause = cause;
  const { rollout = before.rollout, running, gone = before.gone } = progress;
  if (rollout || running) after.rollout = running ? { ...rollout, running } : rollout;
  if (gone && status !== "Completed") after.gone = true;
  if (before.owner) after.owner = before.owner;
  replace(state, position, before, after);

  if (position === state.plan.serial?.cursor && isFinished(status)) startNext(state);
}

export function supersede(state: State, key: Key, time: string | undefined): void {
  const position = positionOf(state, key);
  const operation = state.operations.get(position);
  if (!operation) return;
  if (!isFinished(operation.status)) advance(state, position, { status: "Canceled", reason: "Superseded" }, time);
  state.plan.superseded.ids.push(operation.id);
}

/** The id of the first operation in a chain of those that block one another. */
function rootOf(state: State, key: Key): string | undefined {
  const blocker = operationAt(state, key);
  return blocker?.blockedBy ?? blocker?.id;
}

/** In a serial stage, starts the next operation at the time when the one before it finished. */
export function startNext(state: State): void {
  const { serial } = state.plan;
  const last = serial && state.operations.get(serial.cursor);
  if (!last || !isFinished(last.status)) return;
  for (let position = serial.cursor + 1; ; position++) {
    const next = state.operations.get(position);
    if (next?.dependsOn[0] !== serial.start || next.category === "meta") return;
    serial.cursor = position;
    if (isFinished(next.status)) continue;
    advance(state, position, STARTED, last.finishedAt);
    return;
  }
}

const STARTED: Progress = { status: "Progressing" };
const PASSED: Progress = { status: "Completed", message: "" };

export function startStage(state: State, key: Key, serial: boolean, time: string | undefined): void {
  const position = positionOf(state, key);
  const start = state.operations.get(position)?.id;
  state.plan.serial = serial && start ? { start, cursor: position } : undefined;
  advance(state, position, PASSED, time);
}

export function finishStage(state: State, key: Key, time: string | undefined): void {
  const cursor = state.plan.serial?.cursor ?? -1;
  state.plan.serial = undefined;
  // A serial stage shows its next operation as started, with no event to say so. If the stage ends there, it never was.
  if (state.operations.get(cursor)?.status === "Progressing") {
    advance(state, cursor, { status: "Pending" }, time);
  }
  advance(state, positionOf(state, key), PASSED, time);
}

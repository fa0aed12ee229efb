/** Moves operations and stages from one status to the next. */
import { isFinished } from "../report/operation.js";
import { Vector } from "../report/vector.js";
import { pending } from "./graph.js";
import type { Key, Progress } from "./model/change.js";
import { cleaned, operationAt, positionOf, replace, type State } from "./model/state.js";

/** Moves the operation at a position on. This runs for every event, so it sets each field by itself, and spreads none. */
export function advance(draft: State, position: number, progress: Progress, time: string | undefined): void {
  const before = draft.operations.get(position);
  if (!before || (progress.ifRunning && before.status !== "Progressing")) return;
  const { status = before.status, type = before.type, object = before } = progress;
  const after = pending(before.id, type, before.iteration, object, before.dependsOn);
  after.category = before.category;
  after.status = status;

  const moved = status !== before.status;
  const reason = progress.status ? progress.reason : before.reason;
  const message = progress.message === undefined ? before.message : cleaned(draft, progress.message);
  const blockedBy = progress.blockedBy ? rootOf(draft, progress.blockedBy) : moved ? undefined : before.blockedBy;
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
  replace(draft, position, before, after);

  if (position === draft.serial?.cursor && isFinished(status)) startNext(draft);
}

export function supersede(draft: State, key: Key, time: string | undefined): void {
  const position = positionOf(draft, key);
  const operation = draft.operations.get(position);
  if (!operation) return;
  if (!isFinished(operation.status)) advance(draft, position, { status: "Canceled", reason: "Superseded" }, time);
  const { ids = Vector.from<string>([]), entered = 0 } = draft.plan.superseded ?? {};
  draft.plan = { ...draft.plan, superseded: { ids: ids.with(ids.size, operation.id), entered } };
}

/** The id of the first operation in a chain of those that block one another. */
function rootOf(draft: State, key: Key): string | undefined {
  const blocker = operationAt(draft, key);
  return blocker?.blockedBy ?? blocker?.id;
}

/** In a serial stage, starts the next operation at the time when the one before it finished. */
export function startNext(draft: State): void {
  if (!draft.serial) return;
  const { start, cursor } = draft.serial;
  const last = draft.operations.get(cursor);
  if (!last || !isFinished(last.status)) return;
  for (let position = cursor + 1; ; position++) {
    const next = draft.operations.get(position);
    if (next?.dependsOn[0] !== start || next.category === "meta") return;
    draft.serial = { start, cursor: position };
    if (isFinished(next.status)) continue;
    advance(draft, position, STARTED, last.finishedAt);
    return;
  }
}

const STARTED: Progress = { status: "Progressing" };
const PASSED: Progress = { status: "Completed", message: "" };

export function startStage(draft: State, key: Key, serial: boolean, time: string | undefined): void {
  const position = positionOf(draft, key);
  const start = draft.operations.get(position)?.id;
  draft.serial = serial && start ? { start, cursor: position } : undefined;
  advance(draft, position, PASSED, time);
}

export function finishStage(draft: State, key: Key, time: string | undefined): void {
  const cursor = draft.serial?.cursor ?? -1;
  draft.serial = undefined;
  // A serial stage shows its next operation as started, with no event to say so. If the stage ends there, it never was.
  if (draft.operations.get(cursor)?.status === "Progressing") {
    advance(draft, cursor, { status: "Pending" }, time);
  }
  advance(draft, positionOf(draft, key), PASSED, time);
}

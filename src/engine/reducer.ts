import { cleanMessage } from "../core/text.js";
import { sameOperation } from "../report/diff.js";
import { isFinished, planOf } from "../report/operation.js";
import { worst } from "../report/standing.js";
import type { Key, Open, PlanChange, Step } from "./change.js";
import { addOperation, listUntouched } from "./graph.js";
import { advance, finishStage, startNext, startStage } from "./progress.js";
import { restore } from "./restore.js";
import { forget } from "./retention.js";
import { draftOf, positionOf, type ReportOptions, type State } from "./state.js";
import { closePlan, verdictOf } from "./verdict.js";

/** The most errors that a report lists. The first ones are kept: they are the likelier cause. */
const MAX_ERRORS = 100;

/** The state after one step. Pure: it leaves `state` as it was, and reads no clock. */
export function reduce(state: State, { time, changes }: Step, options: ReportOptions): State {
  const draft = draftOf(state);
  for (const change of changes) applyChange(draft, change, time, options);
  if (changes.length > (changes[0]?.kind === "add" ? 2 : 1)) keepUnchanged(draft, state);
  if (draft.planned) listUntouched(draft, options);
  // Waiting until they are a third of the report spreads the cost of dropping them.
  if (draft.plan.open && draft.superseded && draft.superseded.size * 3 >= draft.operations.size) forget(draft, options);
  return draft;
}

/** The changes of one step can undo each other. What ends as it began keeps its identity. */
function keepUnchanged(draft: State, { operations }: State): void {
  let changed = false;
  operations.compare(draft.operations, (position, before, after) => {
    if (before && after && sameOperation(before, after)) draft.operations = draft.operations.with(position, before);
    else changed = true;
  });
  if (!changed) draft.operations = operations;
}

function applyChange(draft: State, change: PlanChange, time: string | undefined, options: ReportOptions): void {
  switch (change.kind) {
    case "update":
      advance(draft, positionOf(draft, change.key), change.progress, time, options);
      break;
    case "add":
      addOperation(draft, change, options);
      startNext(draft, options);
      break;
    case "start-stage":
      startStage(draft, change.key, change.serial, time, options);
      break;
    case "finish-stage":
      finishStage(draft, change.key, time, options);
      break;
    case "supersede":
      supersede(draft, change.key, time, options);
      break;
    case "restore":
      restore(draft, change, options);
      break;
    case "planned":
      draft.planned = change.planned;
      break;
    case "error":
      addError(draft, cleanMessage(change.message, options.maxMessageBytes));
      break;
    case "open":
      openPlan(draft, change, options);
      break;
    case "close":
      listUntouched(draft, options);
      if (draft.plan.open) closePlan(draft, { ...change, time: change.time ?? time }, options);
      else if (change.cutShort) draft.runFlaw ??= "Incomplete";
      draft.outcome = verdictOf(draft);
      break;
    case "next-log":
      draft.inherited = { errors: draft.errors, runFlaw: worst(draft.runFlaw, draft.inherited.runFlaw) };
      break;
  }
}

function openPlan(draft: State, { planned, dryRun = false, keepErrors }: Open, options: ReportOptions): void {
  if (draft.superseded) forget(draft, options);
  const { size } = draft.operations;
  // A run that failed before it had any operation takes no ordinal.
  const last = size > draft.plan.first && draft.operations.get(size - 1);
  const ordinal = last ? planOf(last.id) + 1 : draft.plan.ordinal;
  draft.plan = { ordinal, open: true, dryRun, first: size, index: { positions: [], size } };
  draft.superseded = undefined;
  draft.outcome = "Running";
  draft.planned = planned;
  if (!dryRun && !keepErrors) draft.errors = draft.inherited.errors;
  draft.runFlaw = undefined;
  forget(draft, options);
}

function supersede(draft: State, key: Key, time: string | undefined, options: ReportOptions): void {
  const position = positionOf(draft, key);
  const operation = draft.operations.get(position);
  if (!operation) return;
  if (!isFinished(operation.status))
    advance(draft, position, { status: "Canceled", reason: "Superseded" }, time, options);
  draft.superseded = { id: operation.id, size: (draft.superseded?.size ?? 0) + 1, rest: draft.superseded };
}

function addError(draft: State, message: string): void {
  if (draft.errors.length < MAX_ERRORS && !draft.errors.includes(message)) draft.errors = [...draft.errors, message];
  if (!draft.plan.open) draft.outcome = "Failed";
}

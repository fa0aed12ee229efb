import { cleanMessage } from "../kube/redact/index.js";
import { sameOperation } from "../report/diff.js";
import { isFinished, planOf } from "../report/operation.js";
import { addOperation, listUntouched, setFacts } from "./graph.js";
import type { Close, DatedChange, Key, Open, PlanChange, Step } from "./model/change.js";
import { draftOf, positionOf, type State } from "./model/state.js";
import { advance, finishStage, startNext, startStage } from "./progress.js";
import { restore } from "./restore.js";
import { forgetPlans, forgetSuperseded } from "./retention.js";
import { explain, giveUp, observe, sealObserved } from "./second-source.js";
import { onSide } from "./sides.js";
import { excuse } from "./verdict/excuse.js";
import { awaitVerdict, takeVerdict } from "./verdict/given.js";
import { addNote, clearOnOpen, endLog } from "./verdict/run-problems.js";
import { addDoubt, addError, dropDoubt, giveVerdict, listMessages, reopen } from "./verdict/verdict.js";

/** The state after one step. Pure: it leaves `state` as it was, and reads no clock. */
export function reduce(state: State, { time, changes, side }: Step): State {
  const draft = draftOf(state);
  if (side) applyOnSide(draft, side, changes, time);
  else applyAll(draft, changes, time);
  if (changes.length > (changes[0]?.kind === "add" ? 2 : 1)) keepUnchanged(draft, state);
  if (draft.planned) listUntouched(draft);
  // Waiting until they are a third of the report spreads the cost of dropping them.
  if (draft.plan.open && draft.superseded && draft.superseded.size * 3 >= draft.operations.size)
    forgetSuperseded(draft);
  if (draft.runProblems !== state.runProblems || draft.notes !== state.notes || draft.outcome !== state.outcome)
    listMessages(draft);
  return draft;
}

/**
 * This loop must end its function. V8 compiles it while it runs through a large plan, before any code after it has run,
 * and Node 20 then falls out of that compiled form at thousands of later calls: half of a large replay's time.
 */
function applyAll(draft: State, changes: PlanChange[], time: string | undefined): void {
  for (const change of changes) applyChange(draft, change, time);
}

function applyOnSide(draft: State, side: number, changes: PlanChange[], time: string | undefined): void {
  const gaveUp = draft.hold?.gaveUp;
  onSide(draft, side, () => {
    for (const change of changes) {
      if (change.kind === "close" && (gaveUp || draft.plan.gaveUp)) dropDoubt(draft);
      applyChange(draft, change, time);
    }
  });
  listMessages(draft);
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

function applyChange(draft: State, change: DatedChange, now: string | undefined): void {
  const time = change.time ?? now;
  switch (change.kind) {
    case "update":
      advance(draft, positionOf(draft, change.key), change.progress, time);
      break;
    case "add":
      addOperation(draft, change);
      startNext(draft);
      break;
    case "start-stage":
      startStage(draft, change.key, change.serial, time);
      break;
    case "finish-stage":
      finishStage(draft, change.key, time);
      break;
    case "supersede":
      supersede(draft, change.key, time);
      break;
    case "restore":
      restore(draft, change);
      break;
    case "planned":
      draft.planned = change.planned;
      break;
    case "error":
      addError(draft, { ...change, message: cleanMessage(change.message, draft.settings.maxMessageBytes) });
      break;
    case "doubt":
      addDoubt(draft, { ...change, message: cleanMessage(change.message, draft.settings.maxMessageBytes) });
      break;
    case "excuse":
      excuse(draft, change);
      break;
    case "await-verdict":
      awaitVerdict(draft);
      break;
    case "verdict":
      takeVerdict(draft, { ...change, message: cleanMessage(change.message, draft.settings.maxMessageBytes) });
      break;
    case "warning":
      addNote(draft, cleanMessage(change.message, draft.settings.maxMessageBytes));
      break;
    case "open":
      if (draft.hold?.close) close(draft, draft.hold.close);
      draft.hold &&= { gaveUp: draft.hold.gaveUp };
      openPlan(draft, change);
      break;
    case "facts":
      setFacts(draft, change);
      clearOnOpen(draft);
      break;
    case "close":
      if (!draft.hold || change.forced) release(draft, { ...change, time });
      else draft.hold = { ...draft.hold, close: { ...change, time } };
      break;
    case "hold":
      draft.hold = {};
      break;
    case "release":
      release(draft, { kind: "close", ...draft.hold?.close, time });
      break;
    case "explain":
      explain(draft, change, time);
      break;
    case "observe":
      if (!draft.plan.open) openPlan(draft, { kind: "open", planned: false });
      observe(draft, change, time);
      break;
    case "give-up":
      giveUp(draft, change, time);
      break;
    case "next-log":
      endLog(draft);
      break;
  }
}

function openPlan(draft: State, { planned, dryRun, scope, tool }: Open): void {
  const superseded = new Set<string>();
  for (let link = draft.superseded; link; link = link.rest) superseded.add(link.id);
  const { size } = draft.operations;
  // A run that failed before it had any operation takes no ordinal.
  const last = size > draft.plan.first && draft.operations.get(size - 1);
  const { sides } = draft;
  const ordinal = sides ? sides.ordinal + 1 : last ? planOf(last.id) + 1 : draft.plan.ordinal;
  const run = (sides ?? draft.plan).run + 1;
  draft.sides &&= { ...draft.sides, ordinal, run };
  const { doubt } = draft.plan;
  draft.plan = { ordinal, run, open: true, dryRun, scope, tool, doubt, first: size, index: { positions: [], size } };
  draft.superseded = undefined;
  draft.run = undefined;
  draft.planned = planned;
  reopen(draft);
  forgetPlans(draft, superseded);
}

/** Closes the plan, whether or not it was held. */
function release(draft: State, change: Close): void {
  const gaveUp = draft.hold?.gaveUp;
  sealObserved(draft, change.time);
  draft.hold = undefined;
  if (gaveUp) dropDoubt(draft);
  close(draft, change);
  if (gaveUp && draft.outcome !== "Failed") applyChange(draft, { kind: "error", message: gaveUp }, undefined);
}

function close(draft: State, change: Close): void {
  listUntouched(draft);
  giveVerdict(draft, change);
}

function supersede(draft: State, key: Key, time: string | undefined): void {
  const position = positionOf(draft, key);
  const operation = draft.operations.get(position);
  if (!operation) return;
  if (!isFinished(operation.status)) advance(draft, position, { status: "Canceled", reason: "Superseded" }, time);
  draft.superseded = {
    id: operation.id,
    judged: false,
    size: (draft.superseded?.size ?? 0) + 1,
    rest: draft.superseded,
  };
}

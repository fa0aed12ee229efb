/**
 * The heart of every source. `model/change.ts` lists what a source can say, and `HANDLERS` says where each is dealt
 * with: `graph.ts` lists operations, `progress.ts` moves them on, and `verdict/` gives the outcome when a plan closes.
 */
import { sameOperation } from "../report/diff.js";
import { planOf } from "../report/operation.js";
import { addOperation, listUntouched, setFacts } from "./graph.js";
import type { Close, DatedChange, Open, PlanChange, Step } from "./model/change.js";
import { cleaned, draftOf, positionOf, type State } from "./model/state.js";
import { explain, giveUp, observe, sealObserved } from "./observer.js";
import { advance, finishStage, startNext, startStage, supersede } from "./progress.js";
import { restore } from "./restore.js";
import { forgetPlans, forgetSuperseded } from "./retention.js";
import { onSide } from "./sides.js";
import { excuse } from "./verdict/excuse.js";
import { takeVerdict } from "./verdict/given.js";
import { addNote, clearOnOpen, endLog } from "./verdict/run-problems.js";
import { addDoubt, addError, awaitVerdict, dropDoubt, giveVerdict, listMessages, reopen } from "./verdict/verdict.js";

type Handler<Change> = (draft: State, change: Change, time: string | undefined) => void;

const HANDLERS: { [Change in PlanChange as Change["kind"]]: Handler<Change> } = {
  open: openPlan,
  facts(draft, facts) {
    setFacts(draft, facts);
    clearOnOpen(draft);
  },
  planned(draft, { planned }) {
    draft.planned = planned;
  },
  add(draft, change) {
    addOperation(draft, change);
    startNext(draft);
  },
  update: (draft, { key, progress }, time) => advance(draft, positionOf(draft, key), progress, time),
  "start-stage": (draft, { key, serial }, time) => startStage(draft, key, serial, time),
  "finish-stage": (draft, { key }, time) => finishStage(draft, key, time),
  supersede: (draft, { key }, time) => supersede(draft, key, time),
  restore,
  error: addError,
  doubt: addDoubt,
  warning: (draft, { message }) => addNote(draft, cleaned(draft, message)),
  excuse,
  "await-verdict": awaitVerdict,
  verdict: takeVerdict,
  close: closeUnlessHeld,
  "next-log": endLog,
  hold(draft) {
    draft.hold = {};
  },
  release: (draft, _, time) => release(draft, { kind: "close", ...draft.hold?.close, time }),
  explain,
  observe(draft, change, time) {
    if (!draft.plan.open) openPlan(draft, { kind: "open", planned: false });
    observe(draft, change, time);
  },
  "give-up": giveUp,
};

/** The state after one step. Pure: it leaves `state` as it was, and reads no clock. */
export function reduce(state: State, { time, changes, side }: Step): State {
  const draft = draftOf(state);
  if (side) applyOnSide(draft, side, changes, time);
  else applyAll(draft, changes, time);
  const updates = changes.length - (changes[0]?.kind === "add" ? 1 : 0);
  if (updates > 1) keepUnchanged(draft, state);
  if (draft.planned) listUntouched(draft);
  forgetSuperseded(draft);
  const problemsChanged = draft.runProblems !== state.runProblems || draft.ledger !== state.ledger;
  if (problemsChanged || draft.notes !== state.notes || draft.outcome !== state.outcome) listMessages(draft);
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
  (HANDLERS[change.kind] as Handler<PlanChange>)(draft, change, change.time ?? now);
}

function closeUnlessHeld(draft: State, change: Close, time: string | undefined): void {
  if (!draft.hold || change.forced) release(draft, { ...change, time });
  else draft.hold = { ...draft.hold, close: { ...change, time } };
}

function openPlan(draft: State, { planned, dryRun, scope, tool }: Open): void {
  if (draft.hold?.close) close(draft, draft.hold.close);
  draft.hold &&= { gaveUp: draft.hold.gaveUp };
  const { plan: previous, sides } = draft;
  const { size } = draft.operations;
  // A run that failed before it had any operation takes no ordinal.
  const last = size > previous.first && draft.operations.get(size - 1);
  const ordinal = sides ? sides.ordinal + 1 : last ? planOf(last.id) + 1 : previous.ordinal;
  const runNumber = (sides ?? previous).runNumber + 1;
  draft.sides &&= { ...draft.sides, ordinal, runNumber };
  const index = { positions: [], size };
  draft.plan = { ordinal, runNumber, open: true, dryRun, scope, tool, doubt: previous.doubt, first: size, index };
  draft.run = undefined;
  draft.planned = planned;
  reopen(draft);
  forgetPlans(draft, new Set(previous.superseded?.ids.toArray()));
}

/** Closes the plan, and ends the hold on it if there is one. A run that was given up on is Failed. */
function release(draft: State, change: Close): void {
  const gaveUp = draft.hold?.gaveUp;
  sealObserved(draft, change.time);
  draft.hold = undefined;
  if (gaveUp) dropDoubt(draft);
  close(draft, change);
  if (gaveUp && draft.outcome !== "Failed") addError(draft, { kind: "error", message: gaveUp });
}

function close(draft: State, change: Close): void {
  listUntouched(draft);
  giveVerdict(draft, change);
}

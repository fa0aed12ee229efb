/**
 * The heart of every source. `model/change.ts` lists what a source can say, and `HANDLERS` says where each is dealt
 * with: `graph.ts` lists operations, `progress.ts` moves them on, and `verdict/` gives the outcome when a plan closes.
 */
import { sameOperation } from "../report/diff.js";
import { planOf } from "../report/operation.js";
import { addOperation, listUntouched, setFacts } from "./graph.js";
import type { Close, DatedChange, Open, PlanChange, Step } from "./model/change.js";
import { checkSize, cleaned, positionOf, type State } from "./model/state.js";
import { explain, giveUp, observe, sealObserved } from "./observer.js";
import { advance, finishStage, startNext, startStage, supersede } from "./progress.js";
import { restore } from "./restore.js";
import { forgetPlans, forgetSuperseded } from "./retention.js";
import { applyOnSide } from "./sides.js";
import { excuse, takeVerdict } from "./verdict/overrule.js";
import { addNote, clearOnOpen, endLog } from "./verdict/run-problems.js";
import { addDoubt, addError, awaitVerdict, giveVerdict, listMessages, reopen } from "./verdict/verdict.js";

type Handler<Change> = (state: State, change: Change, time: string | undefined) => void;

const HANDLERS: { [Change in PlanChange as Change["kind"]]: Handler<Change> } = {
  open: openPlan,
  facts(state, facts) {
    setFacts(state, facts);
    clearOnOpen(state);
  },
  planned(state, { planned }) {
    state.planned = planned;
  },
  add(state, change) {
    addOperation(state, change);
    startNext(state);
  },
  update: (state, { key, progress }, time) => advance(state, positionOf(state, key), progress, time),
  "start-stage": (state, { key, serial }, time) => startStage(state, key, serial, time),
  "finish-stage": (state, { key }, time) => finishStage(state, key, time),
  supersede: (state, { key }, time) => supersede(state, key, time),
  restore,
  error: addError,
  doubt: addDoubt,
  warning: (state, { message }) => addNote(state, cleaned(state, message)),
  excuse,
  "await-verdict": awaitVerdict,
  verdict: takeVerdict,
  close: closeUnlessHeld,
  "next-log": endLog,
  hold(state) {
    state.hold = {};
  },
  release: (state, _, time) => release(state, { kind: "close", ...state.hold?.close, time }),
  explain,
  observe(state, change, time) {
    if (!state.plan.open) openPlan(state, { kind: "open", planned: false });
    observe(state, change, time);
  },
  "give-up": giveUp,
};

/** Brings the state forward by one step. It reads no clock, and changes nothing that an earlier report holds. */
export function reduce(state: State, { time, changes, side }: Step): void {
  // A plan that can never fit is refused whole, so that no report shows a part of it.
  if (changes.length > state.settings.maxOperations) checkSize(state, changes.filter((it) => it.kind === "add").length);
  const { runProblems, notes, outcome } = state;
  const standing = state.ledger.size;
  state.base = state.operations;
  if (side) applyOnSide(state, side, changes, (change) => applyChange(state, change, time));
  else applyAll(state, changes, time);
  const updates = changes.length - (changes[0]?.kind === "add" ? 1 : 0);
  if (updates > 1) keepUnchanged(state);
  if (state.planned) listUntouched(state);
  forgetSuperseded(state);
  const problemsChanged = state.runProblems !== runProblems || state.ledger.size !== standing;
  if (problemsChanged || state.notes !== notes || state.outcome !== outcome) listMessages(state);
}

/**
 * This loop must end its function. V8 compiles it while it runs through a large plan, before any code after it has run,
 * and Node 20 then falls out of that compiled form at thousands of later calls: half of a large replay's time.
 */
function applyAll(state: State, changes: PlanChange[], time: string | undefined): void {
  for (const change of changes) applyChange(state, change, time);
}

/** The changes of one step can undo each other. What ends as it began keeps its identity. */
function keepUnchanged(state: State): void {
  let changed = false;
  state.base.compare(state.operations, (position, before, after) => {
    if (before && after && sameOperation(before, after)) state.operations = state.operations.with(position, before);
    else changed = true;
  });
  if (!changed) state.operations = state.base;
}

function applyChange(state: State, change: DatedChange, now: string | undefined): void {
  (HANDLERS[change.kind] as Handler<PlanChange>)(state, change, change.time ?? now);
}

function closeUnlessHeld(state: State, change: Close, time: string | undefined): void {
  if (!state.hold || change.forced) release(state, { ...change, time });
  else state.hold.close = { ...change, time };
}

function openPlan(state: State, { planned, ...facts }: Open): void {
  if (state.hold?.close) close(state, state.hold.close);
  state.hold &&= { gaveUp: state.hold.gaveUp };
  const { plan, highest } = state;
  const { size } = state.operations;
  // A run that failed before it had any operation takes no ordinal.
  const last = size > plan.first && state.operations.get(size - 1);
  highest.ordinal = state.hasSides ? highest.ordinal + 1 : last ? planOf(last.id) + 1 : plan.ordinal;
  highest.runNumber++;
  const superseded = new Set(plan.superseded.ids);
  plan.superseded = { ids: [], entered: 0 };
  Object.assign(plan, highest, { open: true, facts, gaveUp: false, first: size, positions: [] });
  state.run = undefined;
  state.planned = planned;
  reopen(state);
  forgetPlans(state, superseded);
}

/** Closes the plan, and ends the hold on it if there is one. A run that was given up on is Failed. */
function release(state: State, change: Close): void {
  const gaveUp = state.hold?.gaveUp;
  sealObserved(state, change.time);
  state.hold = undefined;
  // A run that we gave up on was cut short by us, which is no reason to doubt what it showed.
  if (gaveUp) state.plan.doubt = undefined;
  close(state, change);
  if (gaveUp && state.outcome !== "Failed") addError(state, { kind: "error", message: gaveUp });
}

function close(state: State, change: Close): void {
  listUntouched(state);
  giveVerdict(state, change);
}

/** The one place where an outcome is decided. docs/report.md gives the rules, with examples. */

import { plural } from "../../core/text.js";
import { cutOff, isOnObject, planOf } from "../../report/operation.js";
import type { Operation, Outcome } from "../../report/schema.js";
import { type Flaw, flawOf, intentOf, isAchieved, outcomeOf } from "../../report/standing.js";
import { MAX_LISTED } from "../../report/vocabulary.js";
import type { Close, Doubt, RunError, Work } from "../model/change.js";
import { cleaned, planEntries, replace, type State } from "../model/state.js";
import { clearInterrupted, enterInLedger } from "./object-problems.js";
import { addRunProblem, clearOnClose, clearOnOpen } from "./run-problems.js";

const NO_WORK: Work = { objects: [], deleting: false };
export const AWAITED = "the log does not show the verdict of the wrapped command";

/** Takes the verdict back, since another plan has opened. */
export function reopen(state: State): void {
  state.outcome = "Running";
  clearOnOpen(state);
}

/** Doubts what follows until `takeVerdict` is given its verdict. The doubt also marks the first plan of that verdict. */
export function awaitVerdict(state: State): void {
  const { open, ordinal, runNumber } = state.plan;
  const last = state.operations.get(state.operations.size - 1);
  const plan = last && !open ? planOf(last.id) + 1 : ordinal;
  state.runProblems = [...state.runProblems, { flaw: "Incomplete", message: AWAITED, runNumber, plan }];
  state.outcome = "Running";
}

/** While a recording is replayed, each report has the outcome that it was stored with. */
export function showStored(state: State, outcome: Outcome): void {
  state.outcome = outcome;
}

/** With no plan under way or held, an error fails the run at once. */
export function addError(state: State, { message, work, until, unlessExplained }: RunError): void {
  if (unlessExplained && planEntries(state).some(([, it]) => isOnObject(it) && flawOf(it) === "Failed")) return;
  addRunProblem(state, { flaw: "Failed", message: cleaned(state, message), work, until });
  if (!state.plan.open && !state.hold) state.outcome = verdictOf(state);
}

/** A doubt that a retry can settle waits for the plan's close, when the work to be retried is known. */
export function addDoubt(state: State, doubt: Doubt): void {
  const { until } = doubt;
  const message = cleaned(state, doubt.message);
  if (until === "retried" || until === "next-sync") {
    state.plan.doubt = { ...doubt, message };
    return;
  }
  addRunProblem(state, { flaw: "Incomplete", message, work: until && NO_WORK, until });
  if (state.outcome === "Succeeded") state.outcome = verdictOf(state);
}

/** Closes the plan, if it is open, and sets the outcome by all that then stands. */
export function giveVerdict(state: State, close: Close): void {
  const { open, doubt, facts } = state.plan;
  const operations = open ? closePlan(state, close) : undefined;
  if (doubt) {
    const work = operations ? workOf(operations, facts.tool, close) : NO_WORK;
    // If the run was cut short before it touched any object, there is nothing to know its retry by, and the tool's next
    // run counts as one.
    const until =
      open && doubt.until === "next-sync" ? doubt.until : work.objects.length === 0 ? "reconnected" : undefined;
    addRunProblem(state, { flaw: "Incomplete", message: doubt.message, work, until });
  }
  state.plan.open = false;
  state.plan.doubt = undefined;
  state.outcome = verdictOf(state);
}

/** Ends what is unfinished in the plan, settles which problems stand after it, and returns its operations. */
function closePlan(state: State, close: Close): Operation[] {
  const entries = planEntries(state);
  const operations = entries.map(([position, before]) => {
    const after = cutOff(before, close.time);
    if (after !== before) replace(state, position, before, after);
    return after;
  });

  const superseded = enterSuperseded(state);
  const positions = entries.filter(([, { id }]) => !superseded.size || !superseded.has(id)).map(([it]) => it);
  enterInLedger(state, positions, close.stored !== undefined);
  for (const { work } of clearOnClose(state, operations, close)) clearInterrupted(state, work, operations);

  // A recording can be Failed with no failed operation, as under `--strict`. Its replay must be Failed too.
  if (close.stored === "Failed" && verdictOf(state) !== "Failed") addRunProblem(state, { flaw: "Failed" });
  state.plan.lastStageEnd = operations.findLast(({ type }) => type === "StageEnd")?.id ?? state.plan.lastStageEnd;
  state.plan.serial = undefined;
  return operations;
}

/** Enters the open plan's superseded operations in the ledger, each once and in order, and returns all their ids. */
export function enterSuperseded(state: State): Set<string> {
  const { ids, entered } = state.plan.superseded;
  const fresh = new Set(ids.slice(entered));
  if (fresh.size > 0)
    for (const [position, { id }] of planEntries(state)) if (fresh.has(id)) enterInLedger(state, [position]);
  return new Set(ids);
}

/** What the last run among these operations did or tried. A recording has several. */
function workOf(operations: readonly Operation[], tool: string | undefined, { command }: Close): Work {
  const last = planOf(operations.at(-1)?.id ?? "");
  const acts = operations.filter(
    (it) => it.category === "resource" && (isAchieved(it) || it.reason === "Error") && planOf(it.id) === last,
  );
  const applied = acts.filter((it) => intentOf(it) === "apply" && !it.verb);
  const deleting = acts.length > 0 && acts.every((it) => intentOf(it) === "delete");
  return { tool, command, objects: deleting ? acts : applied, deleting };
}

function verdictOf({ ledger, runProblems }: State): Outcome {
  const failed = ledger.failed > 0 || runProblems.some(({ flaw }) => flaw === "Failed");
  return outcomeOf({ failed, inDoubt: ledger.size + runProblems.length > 0 });
}

/** Draws `errors` and `warnings` from what stands. The reasons for an Incomplete come first. */
export function listMessages(state: State): void {
  const messages = (flaw: Flaw): string[] =>
    state.runProblems.flatMap((it) => (it.flaw === flaw && it.message !== undefined ? it.message : []));
  const listed = (all: string[]): string[] => [...new Set(all)].slice(0, MAX_LISTED);
  const doubts = messages("Incomplete");
  if (state.outcome === "Incomplete" && doubts.length === 0 && state.ledger.size > 0)
    doubts.push(`${plural(state.ledger.size, "operation")} did not finish, or never ran`);
  state.errors = listed(messages("Failed"));
  state.warnings = listed([...doubts, ...state.notes.map(({ message }) => message)]);
}

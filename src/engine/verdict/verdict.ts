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
export function reopen(draft: State): void {
  draft.outcome = "Running";
  clearOnOpen(draft);
}

/** Doubts what follows until its verdict is quoted: see `given.ts`. The doubt also marks the first plan of that verdict. */
export function awaitVerdict(draft: State): void {
  const { open, ordinal, runNumber } = draft.plan;
  const last = draft.operations.get(draft.operations.size - 1);
  const plan = last && !open ? planOf(last.id) + 1 : ordinal;
  draft.runProblems = [
    ...draft.runProblems,
    { flaw: "Incomplete", message: AWAITED, work: undefined, runNumber, plan },
  ];
  draft.outcome = "Running";
}

/** While a recording is replayed, each report has the outcome that it was stored with. */
export function showStored(draft: State, outcome: Outcome): void {
  draft.outcome = outcome;
}

/** With no plan under way or held, an error fails the run at once. */
export function addError(draft: State, { message, work, until, unlessExplained }: RunError): void {
  if (unlessExplained && planEntries(draft).some(([, it]) => isOnObject(it) && flawOf(it) === "Failed")) return;
  addRunProblem(draft, { flaw: "Failed", message: cleaned(draft, message), work, until });
  if (!draft.plan.open && !draft.hold) draft.outcome = verdictOf(draft);
}

/** A doubt that a retry can settle waits for the plan's close, when the work to be retried is known. */
export function addDoubt(draft: State, doubt: Doubt): void {
  const { until } = doubt;
  const message = cleaned(draft, doubt.message);
  if (until === "retried" || until === "next-sync") {
    draft.plan = { ...draft.plan, doubt: { ...doubt, message } };
    return;
  }
  addRunProblem(draft, { flaw: "Incomplete", message, work: until && NO_WORK, until });
  if (draft.outcome === "Succeeded") draft.outcome = verdictOf(draft);
}

/** A run that we gave up on was cut short by us, which is no reason to doubt what it showed. */
export function dropDoubt(draft: State): void {
  draft.plan = { ...draft.plan, doubt: undefined };
}

/** Closes the plan, if it is open, and sets the outcome by all that then stands. */
export function giveVerdict(draft: State, close: Close): void {
  const { open, doubt, tool } = draft.plan;
  const operations = open ? closePlan(draft, close) : undefined;
  if (doubt) {
    const work = operations ? workOf(operations, tool, close) : NO_WORK;
    // If the run was cut short before it touched any object, there is nothing to know its retry by, and the tool's next
    // run counts as one.
    const until =
      open && doubt.until === "next-sync" ? doubt.until : work.objects.length === 0 ? "reconnected" : undefined;
    addRunProblem(draft, { flaw: "Incomplete", message: doubt.message, work, until });
  }
  draft.plan = { ...draft.plan, open: false, doubt: undefined };
  draft.outcome = verdictOf(draft);
}

/** Ends what is unfinished in the plan, settles which problems stand after it, and returns its operations. */
function closePlan(draft: State, close: Close): Operation[] {
  const entries = planEntries(draft);
  const operations = entries.map(([position, before]) => {
    const after = cutOff(before, close.time);
    if (after !== before) replace(draft, position, before, after);
    return after;
  });

  const superseded = enterSuperseded(draft);
  const positions = entries.filter(([, { id }]) => !superseded.size || !superseded.has(id)).map(([it]) => it);
  enterInLedger(draft, positions, close.stored !== undefined);
  for (const { work } of clearOnClose(draft, operations, close)) clearInterrupted(draft, work, operations);

  // A recording can be Failed with no failed operation, as under `--strict`. Its replay must be Failed too.
  if (close.stored === "Failed" && verdictOf(draft) !== "Failed")
    addRunProblem(draft, { flaw: "Failed", message: undefined, work: undefined });
  draft.lastStageEnd = operations.findLast(({ type }) => type === "StageEnd")?.id ?? draft.lastStageEnd;
  draft.serial = undefined;
  return operations;
}

/** Enters the open plan's superseded operations in the ledger, each once and in order, and returns all their ids. */
export function enterSuperseded(draft: State): Set<string> {
  if (!draft.plan.superseded) return new Set();
  const { ids, entered } = draft.plan.superseded;
  const fresh = new Set(ids.toArray(entered));
  for (const [position, { id }] of planEntries(draft)) if (fresh.has(id)) enterInLedger(draft, [position]);
  return new Set(ids.toArray());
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
export function listMessages(draft: State): void {
  const messages = (flaw: Flaw): string[] =>
    draft.runProblems.flatMap((it) => (it.flaw === flaw && it.message !== undefined ? it.message : []));
  const listed = (all: string[]): string[] => [...new Set(all)].slice(0, MAX_LISTED);
  const doubts = messages("Incomplete");
  if (draft.outcome === "Incomplete" && doubts.length === 0 && draft.ledger.size > 0)
    doubts.push(`${plural(draft.ledger.size, "operation")} did not finish, or never ran`);
  draft.errors = listed(messages("Failed"));
  draft.warnings = listed([...doubts, ...draft.notes.map(({ message }) => message)]);
}

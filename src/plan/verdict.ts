import { cutOff, isOnObject } from "../report/operation.js";
import type { Operation, Outcome } from "../report/schema.js";
import { carryProblems, flawOf, isAchieved, type Problem } from "../report/standing.js";
import { planOperations, type ReportOptions, replace, type State } from "./state.js";

/** Ends what is unfinished in the plan, and settles which problems stand after it. */
export function closePlan(draft: State, cutShort: boolean, time: string | undefined, options: ReportOptions): void {
  const operations = planOperations(draft).map((before, i) => {
    const after = cutOff(before, time);
    if (after !== before) replace(draft, draft.plan.first + i, before, after);
    return after;
  });
  const superseded = supersededIds(draft);
  const judged = new Set(draft.problems.map(({ operation }) => operation.id));
  const current = operations.filter(({ id }) => !superseded.has(id) && !judged.has(id));
  const earlier = problemsPast(draft, superseded, options);
  const problems = carryProblems(earlier, current, { strict: options.strict, dryRun: draft.plan.dryRun });

  // A run that was cut short with no problem to show for it is held against the last object that it applied. Then a
  // retry clears the doubt, and another package's success does not.
  const doubt = cutShort && !current.some((it) => isOnObject(it) && flawOf(it, false));
  const witness =
    doubt && current.findLast((it) => it.category === "resource" && it.type !== "Delete" && isAchieved(it));
  if (witness) problems.push({ operation: witness, flaw: "Incomplete" });
  draft.cutShort = doubt && !witness;
  draft.problems = problems;
  draft.serial = undefined;
  draft.plan = { ...draft.plan, open: false };
}

export function supersededIds({ superseded }: State): Set<string> {
  const ids = new Set<string>();
  for (let link = superseded; link; link = link.rest) ids.add(link.id);
  return ids;
}

/** The problems that stand after the plan's superseded operations, each of which can clear those before it. */
export function problemsPast(state: State, superseded: Set<string>, { strict }: ReportOptions): readonly Problem[] {
  if (superseded.size === 0) return state.problems;
  const byIteration: Operation[][] = [];
  for (const operation of planOperations(state)) {
    if (!superseded.has(operation.id)) continue;
    const peers = byIteration[operation.iteration] ?? [];
    peers.push(operation);
    byIteration[operation.iteration] = peers;
  }
  return byIteration.reduce((problems, later) => carryProblems(problems, later, { strict }), state.problems);
}

export function verdictOf({ errors, problems, cutShort, inherited }: State): Outcome {
  if (errors.length > 0 || problems.some(({ flaw }) => flaw === "Failed")) return "Failed";
  return problems.length > 0 || cutShort || inherited.cutShort ? "Incomplete" : "Succeeded";
}

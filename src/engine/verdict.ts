import { cutOff, planOf } from "../report/operation.js";
import type { Outcome } from "../report/schema.js";
import { type Flaw, isAchieved, type Problem, problemsOf, worst } from "../report/standing.js";
import type { Close } from "./change.js";
import { planOperations, type ReportOptions, replace, type State } from "./state.js";

/** Ends what is unfinished in the plan, and settles which problems stand after it. */
export function closePlan(draft: State, { cutShort, verdict, time }: Close, options: ReportOptions): void {
  const { strict } = options;
  const operations = planOperations(draft).map((before, i) => {
    const after = cutOff(before, time);
    if (after !== before) replace(draft, draft.plan.first + i, before, after);
    return after;
  });
  const superseded = supersededIds(draft);
  const judged = new Set([...superseded, ...draft.problems.map(({ operation }) => operation.id)]);
  const current = judged.size > 0 ? operations.filter(({ id }) => !judged.has(id)) : operations;
  const earlier = problemsPast(draft, superseded, options);
  const problems = problemsOf(current, earlier, { strict, dryRun: draft.plan.dryRun });

  // A run that was cut short with no problem to show for it is held against the last object that it applied. Then a
  // retry clears the doubt, and another package's success does not.
  const inherited = new Set(earlier);
  const doubt = (cutShort || verdict === "Incomplete") && problems.every((it) => inherited.has(it));
  const lastPlan = planOf(operations.at(-1)?.id ?? "");
  const witness =
    doubt &&
    current.findLast(
      (it) => planOf(it.id) === lastPlan && it.category === "resource" && it.type !== "Delete" && isAchieved(it),
    );
  if (witness) problems.push({ operation: witness, flaw: "Incomplete" });
  draft.problems = problems;
  draft.runFlaw = doubt && !witness ? "Incomplete" : undefined;
  // A stored verdict may rest on what a report does not show, such as `strict`.
  if (verdict === "Failed" && verdictOf(draft) !== "Failed") draft.runFlaw = "Failed";
  draft.sink = operations.findLast(({ type }) => type === "StageEnd")?.id ?? draft.sink;
  draft.serial = undefined;
  draft.plan = { ...draft.plan, open: false };
}

export function supersededIds({ superseded }: State): Set<string> {
  const ids = new Set<string>();
  for (let link = superseded; link; link = link.rest) ids.add(link.id);
  return ids;
}

/** The problems that stand after the plan's superseded operations. */
export function problemsPast(state: State, superseded: Set<string>, { strict }: ReportOptions): readonly Problem[] {
  if (superseded.size === 0) return state.problems;
  const operations = planOperations(state).filter(({ id }) => superseded.has(id));
  return problemsOf(operations, state.problems, { strict });
}

export function verdictOf({ errors, problems, runFlaw, inherited }: State): Outcome {
  if (errors.length > 0) return "Failed";
  return (
    problems.reduce<Flaw | undefined>((flaw, it) => worst(flaw, it.flaw), worst(runFlaw, inherited.runFlaw)) ??
    "Succeeded"
  );
}

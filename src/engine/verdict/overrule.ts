/** Takes failures back on the word of someone who saw more than the plans show: the observer, or a wrapper. */
import { isOnObject, planOf } from "../../report/operation.js";
import { flawOf } from "../../report/standing.js";
import type { Excuse, GivenVerdict } from "../model/change.js";
import { amend, cleaned, type State } from "../model/state.js";
import { addRunProblem } from "./run-problems.js";
import { AWAITED, giveVerdict } from "./verdict.js";

/** Cancels a failed operation, and forgets it as a problem. Excusing a release excuses all the failures of its plan. */
export function excuse(state: State, { id, reason }: Excuse): void {
  const operations = state.operations.toArray();
  const named = operations.find((it) => it.id === id);
  if (!named) return;
  const isRelease = !isOnObject(named);
  const positions = operations.flatMap((it, i) =>
    it === named || (isRelease && planOf(it.id) === planOf(id) && flawOf(it)) ? i : [],
  );
  cancelAll(state, positions, reason);
  // An error of kubectl's that names no object is also given to the planned object with no result, so both must go.
  state.runProblems = state.runProblems.filter(
    ({ plan, message }) => plan !== planOf(id) || !(isRelease || (named.message && message?.startsWith(named.message))),
  );
}

/**
 * A verdict that the input quotes stands, whatever else the input shows of the same plans. One that was not awaited,
 * such as that of `status`, makes up for nothing before it.
 */
export function takeVerdict(state: State, { outcome, message }: GivenVerdict): void {
  const { runProblems } = state;
  const mark = runProblems.findLastIndex((it) => it.message === AWAITED);
  const { plan = Infinity } = runProblems[mark] ?? {};
  if (mark >= 0)
    state.runProblems = runProblems.filter((it, i) => i < mark || (it.flaw === "Failed" && outcome === "Failed"));
  const overruled = state.operations.toArray().flatMap((it, position) => {
    const flaw = planOf(it.id) >= plan && !it.clearedBy && flawOf(it);
    return flaw && flaw !== outcome && outcome !== "Failed" ? position : [];
  });
  cancelAll(state, overruled, "Skipped");
  if (outcome !== "Succeeded") addRunProblem(state, { flaw: outcome, message: cleaned(state, message) });
  giveVerdict(state, { kind: "close" });
}

function cancelAll(state: State, positions: readonly number[], reason: Excuse["reason"]): void {
  const unexplained = { cause: undefined, rollout: undefined, clearedBy: undefined };
  for (const position of positions) amend(state, position, { status: "Canceled", reason, ...unexplained });
  const dropped = new Set(positions);
  state.ledger = state.ledger.moved((position) => (dropped.has(position) ? undefined : position));
}

/** A verdict that the input quotes stands, whatever else the input shows of the same plans. */
import { planOf } from "../../report/operation.js";
import { flawOf } from "../../report/standing.js";
import type { GivenVerdict } from "../model/change.js";
import { cleaned, type State } from "../model/state.js";
import { cancelAll } from "./excuse.js";
import { addRunProblem } from "./run-problems.js";
import { AWAITED, giveVerdict } from "./verdict.js";

/** A verdict that was not awaited, such as that of `status`, makes up for nothing before it. */
export function takeVerdict(draft: State, { outcome, message }: GivenVerdict): void {
  const { runProblems } = draft;
  const mark = runProblems.findLastIndex((it) => it.message === AWAITED);
  const { plan = Infinity } = runProblems[mark] ?? {};
  if (mark >= 0)
    draft.runProblems = runProblems.filter((it, i) => i < mark || (it.flaw === "Failed" && outcome === "Failed"));
  const overruled = draft.operations.toArray().flatMap((it, position) => {
    const flaw = planOf(it.id) >= plan && !it.clearedBy && flawOf(it);
    return flaw && flaw !== outcome && outcome !== "Failed" ? position : [];
  });
  cancelAll(draft, overruled, "Skipped");
  if (outcome !== "Succeeded")
    addRunProblem(draft, { flaw: outcome, message: cleaned(draft, message), work: undefined });
  giveVerdict(draft, { kind: "close" });
}

import { isOnObject, planOf } from "../../report/operation.js";
import { flawOf } from "../../report/standing.js";
import type { Excuse } from "../model/change.js";
import { amend, type State } from "../model/state.js";

/** Cancels a failed operation, and forgets it as a problem. Excusing a release excuses all the failures of its plan. */
export function excuse(draft: State, { id, reason }: Excuse): void {
  const operations = draft.operations.toArray();
  const named = operations.find((it) => it.id === id);
  if (!named) return;
  const isRelease = !isOnObject(named);
  const positions = operations.flatMap((it, i) =>
    it === named || (isRelease && planOf(it.id) === planOf(id) && flawOf(it)) ? i : [],
  );
  cancelAll(draft, positions, reason);
  // An error of kubectl's that names no object is also given to the planned object with no result, so both must go.
  draft.runProblems = draft.runProblems.filter(
    ({ plan, message }) => plan !== planOf(id) || !(isRelease || (named.message && message?.startsWith(named.message))),
  );
}

export function cancelAll(draft: State, positions: readonly number[], reason: Excuse["reason"]): void {
  const unexplained = { cause: undefined, rollout: undefined, clearedBy: undefined };
  for (const position of positions) amend(draft, position, { status: "Canceled", reason, ...unexplained });
  const dropped = new Set(positions);
  draft.ledger = draft.ledger.moved((position) => (dropped.has(position) ? undefined : position));
}

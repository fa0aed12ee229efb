import { isOnObject, planOf } from "../../report/operation.js";
import { flawOf } from "../../report/standing.js";
import type { Excuse } from "../model/change.js";
import { amend, type State } from "../model/state.js";

/** Cancels failed operations, and forgets them as problems. That of a release takes the rest of its plan with it. */
export function excuse(draft: State, { id, reason }: Excuse): void {
  const operations = draft.operations.toArray();
  const named = operations.find((it) => it.id === id);
  if (!named) return;
  const whole = !isOnObject(named);
  const positions = operations.flatMap((it, i) =>
    it === named || (whole && planOf(it.id) === planOf(id) && flawOf(it)) ? i : [],
  );
  cancelAll(draft, positions, reason);
  // kubectl's error that names no object is also that of the planned object which it printed no result for.
  draft.runProblems = draft.runProblems.filter(
    ({ plan, message }) => plan !== planOf(id) || !(whole || (named.message && message?.startsWith(named.message))),
  );
}

export function cancelAll(draft: State, positions: readonly number[], reason: Excuse["reason"]): void {
  const unexplained = { cause: undefined, rollout: undefined, clearedBy: undefined };
  for (const position of positions) amend(draft, position, { status: "Canceled", reason, ...unexplained });
  draft.ledger = draft.ledger.without(new Set(positions));
}

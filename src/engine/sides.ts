/**
 * A script's calls can overlap, so each is a source of its own, on a "side" of the main one. The rest of the reducer
 * knows of one open plan only: for a side's step, that side's plan takes the place of the main one.
 */
import type { PlanChange } from "./model/change.js";
import { Plan, type State } from "./model/state.js";

/**
 * Has `apply` work on the plan of a side. That plan is never held, so that a retry clears what failed before it as soon
 * as it closes. The outcome stays the main source's to give.
 */
export function applyOnSide(state: State, side: number, changes: PlanChange[], apply: (it: PlanChange) => void): void {
  const { plan: main, plans, hold, desired, planned, outcome } = state;
  // A side that has not opened a plan yet has a run number that no other source has.
  const plan = plans.get(side) ?? new Plan(-side, main.lastStageEnd);
  plans.set(side, plan);
  Object.assign(state, { plan, hasSides: true, hold: undefined, desired: undefined });
  try {
    for (const change of changes) {
      // A call that we gave up on was cut short by us, which is no reason to doubt what it showed.
      if (change.kind === "close" && (hold?.gaveUp || plan.gaveUp)) plan.doubt = undefined;
      apply(change);
    }
  } finally {
    Object.assign(state, { plan: main, hold, desired, planned, outcome });
  }
  if (plan.open) return;
  plans.delete(side);
  // The next plan to open depends on this one, which has ended.
  if (!main.open) main.lastStageEnd = plan.lastStageEnd;
}

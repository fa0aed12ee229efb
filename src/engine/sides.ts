/**
 * A script's calls can overlap, so each is a source of its own, on a "side" of the main one. The rest of the reducer
 * knows of one open plan only: for a side's step, the main source is parked and that side takes its place.
 */
import { initialState, type State } from "./model/state.js";

const MAIN = 0;
const NO_PLAN = initialState().plan;

/**
 * Has `apply` work on the plan of a side. That plan is never held, so that a retry clears what failed before it as soon
 * as it closes. The outcome stays the main source's to give.
 */
export function onSide(draft: State, side: number, apply: () => void): void {
  const { plan, lastStageEnd, serial, hold, desired, planned, outcome } = draft;
  const parked = new Map(draft.sides?.parked).set(MAIN, { plan, lastStageEnd, serial });
  // A side that has not opened a plan yet has a run number that no other source has.
  const fresh = { plan: { ...NO_PLAN, runNumber: -side }, lastStageEnd, serial: undefined };
  Object.assign(draft, parked.get(side) ?? fresh, { hold: undefined, desired: undefined });
  parked.delete(side);
  draft.sides = { ordinal: plan.runNumber > 0 ? plan.ordinal : 0, runNumber: plan.runNumber, ...draft.sides, parked };

  apply();

  const own = { plan: draft.plan, lastStageEnd: draft.lastStageEnd, serial: draft.serial };
  const others = new Map(draft.sides.parked);
  Object.assign(draft, others.get(MAIN), { hold, desired, planned, outcome });
  others.delete(MAIN);
  if (own.plan.open) others.set(side, own);
  // The next plan to open depends on this one, which has ended.
  else if (!plan.open) draft.lastStageEnd = own.lastStageEnd;
  draft.sides = { ...draft.sides, parked: others };
}

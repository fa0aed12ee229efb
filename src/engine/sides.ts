import { initialState, type State } from "./model/state.js";

const NO_PLAN = initialState().plan;

/**
 * Has `apply` work on the plan of a source that runs beside the main one. That plan is judged as soon as it closes, so
 * that a retry clears what failed before it. The outcome is the main source's to give.
 */
export function onSide(draft: State, side: number, apply: () => void): void {
  const { plan, sink, serial, superseded, hold, desired, planned, outcome } = draft;
  const parked = new Map(draft.sides?.parked).set(0, { plan, sink, serial, superseded });
  const fresh = { plan: { ...NO_PLAN, run: -side }, sink, serial: undefined, superseded: undefined };
  Object.assign(draft, parked.get(side) ?? fresh, { hold: undefined, desired: undefined });
  parked.delete(side);
  draft.sides = { ordinal: plan.run > 0 ? plan.ordinal : 0, run: plan.run, ...draft.sides, parked };

  apply();

  const own = { plan: draft.plan, sink: draft.sink, serial: draft.serial, superseded: draft.superseded };
  const rest = new Map(draft.sides.parked);
  Object.assign(draft, rest.get(0), { hold, desired, planned, outcome });
  rest.delete(0);
  if (own.plan.open) rest.set(side, own);
  // What starts next comes after it.
  else if (!plan.open) draft.sink = own.sink;
  draft.sides = { ...draft.sides, parked: rest };
}

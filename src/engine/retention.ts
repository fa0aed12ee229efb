/** Bounds an endless stream, under `keepPlans`. */
import { planOf, withFields } from "../report/operation.js";
import type { Operation } from "../report/schema.js";
import { planEntries, rebuild, type State } from "./model/state.js";
import { enterSuperseded } from "./verdict/verdict.js";

/** Dropping costs a pass over the failures that stand, so it waits for one new operation for each 16 of them. */
const PROBLEMS_PER_OPERATION = 16;

/** Drops the plans past `keepPlans`, and superseded operations, but no problem that still stands. */
export function forgetPlans(state: State, superseded: ReadonlySet<string>): void {
  if (state.settings.keepPlans === undefined) return;
  const open = [...state.plans.values()].flatMap((plan) => (plan.open ? plan.ordinal : []));
  const oldest = Math.min(state.plan.ordinal - Math.max(1, state.settings.keepPlans) + 1, ...open);
  state.notes = state.notes.filter(({ plan }) => plan >= oldest);
  const grown = state.operations.size - state.kept;
  if (superseded.size === 0 && grown * PROBLEMS_PER_OPERATION < state.ledger.size) return;

  const standing = new Set(state.ledger.all().map(({ operation }) => operation.id));
  const all = state.operations.toArray();
  const gone = new Set(
    all.map(({ id }) => id).filter((id) => (planOf(id) < oldest || superseded.has(id)) && !standing.has(id)),
  );
  state.kept = all.length - gone.size;
  if (gone.size === 0) return;
  if (state.plan.lastStageEnd && gone.has(state.plan.lastStageEnd)) state.plan.lastStageEnd = undefined;
  rebuild(
    state,
    all.filter(({ id }) => !gone.has(id)).map((operation) => trimEdges(operation, gone)),
  );
}

/** Drops the superseded operations of the open plan. Waiting until they are a third of the report spreads the cost. */
export function forgetSuperseded(state: State): void {
  const { open, superseded } = state.plan;
  if (!open || superseded.ids.length === 0 || state.settings.keepPlans === undefined) return;
  if ((superseded.ids.length - superseded.entered) * 3 < state.operations.size) return;
  const ids = enterSuperseded(state);
  forgetPlans(state, ids);
  const left = planEntries(state).flatMap(([, { id }]) => (ids.has(id) ? id : []));
  state.plan.superseded = { ids: left, entered: left.length };
}

function trimEdges(operation: Operation, gone: Set<string>): Operation {
  const { blockedBy, dependsOn } = operation;
  const rootGone = blockedBy !== undefined && gone.has(blockedBy);
  if (!rootGone && !dependsOn.some((id) => gone.has(id))) return operation;
  const kept = dependsOn.filter((id) => !gone.has(id));
  return withFields(operation, { dependsOn: kept, blockedBy: rootGone ? undefined : blockedBy });
}

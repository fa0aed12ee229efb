/** Bounds an endless stream, under `keepPlans`. */
import { planOf } from "../report/operation.js";
import type { Operation } from "../report/schema.js";
import { Vector } from "../report/vector.js";
import { planEntries, rebuild, type State } from "./model/state.js";
import { enterSuperseded } from "./verdict/verdict.js";

/** Dropping costs a pass over the failures that stand, so it waits for one new operation for each 16 of them. */
const PROBLEMS_PER_OPERATION = 16;

/** Drops the plans past `keepPlans`, and superseded operations, but no problem that still stands. */
export function forgetPlans(draft: State, superseded: ReadonlySet<string>): void {
  if (draft.settings.keepPlans === undefined) return;
  const open = [...(draft.sides?.parked.values() ?? [])].flatMap(({ plan }) => (plan.open ? plan.ordinal : []));
  const oldest = Math.min(draft.plan.ordinal - Math.max(1, draft.settings.keepPlans) + 1, ...open);
  draft.notes = draft.notes.filter(({ plan }) => plan >= oldest);
  const grown = draft.operations.size - draft.kept;
  if (superseded.size === 0 && grown * PROBLEMS_PER_OPERATION < draft.ledger.size) return;

  const standing = new Set(draft.ledger.all().map(({ operation }) => operation.id));
  const all = draft.operations.toArray();
  const gone = new Set(
    all.map(({ id }) => id).filter((id) => (planOf(id) < oldest || superseded.has(id)) && !standing.has(id)),
  );
  draft.kept = all.length - gone.size;
  if (gone.size === 0) return;
  if (draft.lastStageEnd && gone.has(draft.lastStageEnd)) draft.lastStageEnd = undefined;
  rebuild(
    draft,
    all.filter(({ id }) => !gone.has(id)).map((operation) => trimEdges(operation, gone)),
  );
}

/** Drops the superseded operations of the open plan. Waiting until they are a third of the report spreads the cost. */
export function forgetSuperseded(draft: State): void {
  const { open, superseded } = draft.plan;
  if (!open || !superseded || draft.settings.keepPlans === undefined) return;
  if ((superseded.ids.size - superseded.entered) * 3 < draft.operations.size) return;
  const ids = enterSuperseded(draft);
  forgetPlans(draft, ids);
  const left = planEntries(draft).flatMap(([, { id }]) => (ids.has(id) ? id : []));
  draft.plan = { ...draft.plan, superseded: { ids: Vector.from(left), entered: left.length } };
}

function trimEdges(operation: Operation, gone: Set<string>): Operation {
  const { blockedBy, dependsOn } = operation;
  const rootGone = blockedBy !== undefined && gone.has(blockedBy);
  if (!rootGone && !dependsOn.some((id) => gone.has(id))) return operation;
  const trimmed = { ...operation, dependsOn: dependsOn.filter((id) => !gone.has(id)) };
  if (rootGone) delete trimmed.blockedBy;
  return trimmed;
}

import { planOf } from "../report/operation.js";
import type { Operation } from "../report/schema.js";
import { planEntries, rebuild, type State } from "./model/state.js";
import { judgeSuperseded } from "./verdict/verdict.js";

/** Dropping operations costs a pass over those that stay, so with many failures standing it waits for more to drop. */
const PROBLEMS_AN_OPERATION = 16;

/** Drops the plans past `keepPlans`, and superseded operations, but no problem that still stands. */
export function forgetPlans(draft: State, superseded = new Set<string>()): void {
  if (draft.settings.keepPlans === undefined) return;
  const open = [...(draft.sides?.parked.values() ?? [])].flatMap(({ plan }) => (plan.open ? plan.ordinal : []));
  const oldest = Math.min(draft.plan.ordinal - Math.max(1, draft.settings.keepPlans) + 1, ...open);
  draft.notes = draft.notes.filter(({ plan }) => plan >= oldest);
  const grown = draft.operations.size - draft.kept;
  if (superseded.size === 0 && grown * PROBLEMS_AN_OPERATION < draft.ledger.size) return;

  const standing = new Set(draft.ledger.all().map(({ operation }) => operation.id));
  const all = draft.operations.toArray();
  const gone = new Set(
    all.map(({ id }) => id).filter((id) => (planOf(id) < oldest || superseded.has(id)) && !standing.has(id)),
  );
  draft.kept = all.length - gone.size;
  if (gone.size === 0) return;
  if (draft.sink && gone.has(draft.sink)) draft.sink = undefined;
  rebuild(
    draft,
    all.filter(({ id }) => !gone.has(id)).map((operation) => trimEdges(operation, gone)),
  );
}

/** Drops the superseded operations of a plan that is still open, once the verdict has taken them in. */
export function forgetSuperseded(draft: State): void {
  if (draft.settings.keepPlans === undefined) return;
  const superseded = judgeSuperseded(draft);
  forgetPlans(draft, superseded);
  draft.superseded = undefined;
  for (const [, { id }] of planEntries(draft))
    if (superseded.has(id)) draft.superseded = { id, judged: true, size: 0, rest: draft.superseded };
}

function trimEdges(operation: Operation, gone: Set<string>): Operation {
  const { blockedBy, dependsOn } = operation;
  const rootGone = blockedBy !== undefined && gone.has(blockedBy);
  if (!rootGone && !dependsOn.some((id) => gone.has(id))) return operation;
  const trimmed = { ...operation, dependsOn: dependsOn.filter((id) => !gone.has(id)) };
  if (rootGone) delete trimmed.blockedBy;
  return trimmed;
}

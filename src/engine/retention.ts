import { planOf } from "../report/operation.js";
import type { Operation } from "../report/schema.js";
import { type ReportOptions, rebuild, type State } from "./state.js";
import { problemsPast, supersededIds } from "./verdict.js";

/** Drops the plans past `keepPlans`, and superseded operations, but no problem that still stands. */
export function forget(draft: State, options: ReportOptions): void {
  if (options.keepPlans === undefined) return;
  const oldest = draft.plan.ordinal - Math.max(1, options.keepPlans) + 1;
  const superseded = supersededIds(draft);
  if (draft.plan.open) {
    const kept = draft.problems.map(({ operation }) => operation.id).filter((id) => planOf(id) === draft.plan.ordinal);
    draft.problems = problemsPast(draft, superseded, options);
    for (const id of kept) superseded.add(id);
  }
  draft.superseded = undefined;

  const standing = new Set(draft.problems.map(({ operation }) => operation.id));
  const all = draft.operations.toArray();
  const gone = new Set(
    all.map(({ id }) => id).filter((id) => (planOf(id) < oldest || superseded.has(id)) && !standing.has(id)),
  );
  if (gone.size === 0) return;
  if (draft.sink && gone.has(draft.sink)) draft.sink = undefined;
  rebuild(
    draft,
    all.filter(({ id }) => !gone.has(id)).map((operation) => trimEdges(operation, gone)),
  );
}

function trimEdges(operation: Operation, gone: Set<string>): Operation {
  const { blockedBy, dependsOn } = operation;
  const rootGone = blockedBy !== undefined && gone.has(blockedBy);
  if (!rootGone && !dependsOn.some((id) => gone.has(id))) return operation;
  const trimmed = { ...operation, dependsOn: dependsOn.filter((id) => !gone.has(id)) };
  if (rootGone) delete trimmed.blockedBy;
  return trimmed;
}

import { sameHeader, sameOperation } from "./diff.js";
import { NO_COUNTS } from "./operation.js";
import type { ProgressReport, Run } from "./schema.js";
import { snapshot, vectorOf } from "./snapshot.js";
import { Vector } from "./vector.js";

/** Stands in for a run that has had no report yet. */
export const NOTHING_YET: ProgressReport = {
  outcome: "Running",
  counts: NO_COUNTS,
  planned: false,
  errors: [],
  operations: [],
};

export function nothingYetOf(run: Run | undefined): ProgressReport {
  return run ? { ...NOTHING_YET, run } : NOTHING_YET;
}

/** The first warning of a report that was abandoned. */
export const ABANDONED = "the reports stopped before the run had a verdict";

/** Makes a report that came as JSON the next of a stream: what has not changed keeps its identity, the report included. */
export function adopt(previous: ProgressReport | undefined, arrived: ProgressReport): ProgressReport {
  const shared = previous && vectorOf(previous);
  if (!previous || !shared || shared.size > arrived.operations.length)
    return snapshot(Vector.from(arrived.operations), arrived);
  const operations = arrived.operations.reduce((vector, operation, position) => {
    const known = vector.get(position);
    return known && sameOperation(known, operation) ? vector : vector.with(position, operation);
  }, shared);
  return operations === shared && sameHeader(previous, arrived) ? previous : snapshot(operations, arrived);
}

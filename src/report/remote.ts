import { NO_COUNTS } from "./operation.js";
import { applyPatch, patchBetween } from "./patches.js";
import type { ProgressReport, Run } from "./schema.js";
import { snapshot, vectorOf } from "./snapshot.js";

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
  if (!previous) return snapshot(vectorOf(arrived), arrived);
  const patch = patchBetween(previous, arrived);
  return patch.length > 0 ? applyPatch(previous, patch) : previous;
}

import type { ProgressReport } from "./schema.js";
import { isSnapshot } from "./snapshot.js";
import { type Summary, summarize } from "./summary.js";

const SUMMARIES = new WeakMap<ProgressReport, Summary>();

/** As `summarize`, but the outputs of one report share the result, so none may change it. */
export function summaryOf(report: ProgressReport): Readonly<Summary> {
  const summary = SUMMARIES.get(report) ?? summarize(report);
  // A report from elsewhere may yet be edited by its owner.
  if (isSnapshot(report)) SUMMARIES.set(report, summary);
  return summary;
}

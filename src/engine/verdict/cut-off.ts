/** The verdict of a stream of reports that ends without one. It needs only the last report, so any reader can give it. */
import { messageOf } from "../../core/warning.js";
import { ObjectIndex } from "../../kube/identity.js";
import { cleanMessage } from "../../kube/redact/index.js";
import { cutOff, NO_COUNTS, planOf } from "../../report/operation.js";
import { ABANDONED } from "../../report/remote.js";
import type { Operation, Outcome, ProgressReport } from "../../report/schema.js";
import { snapshot } from "../../report/snapshot.js";
import { clears, flawOf, isAchieved, isJudged, outcomeOf } from "../../report/standing.js";
import { Vector } from "../../report/vector.js";
import { MAX_LISTED } from "../../report/vocabulary.js";

/** The last word on a run whose reports stopped coming before it had a verdict. */
export function abandon(report: ProgressReport): ProgressReport {
  if (report.outcome !== "Running") return report;
  const operations = report.operations.map((operation) => cutOff(operation));
  // Not counted afresh: a report that was cut to fit a broker lists fewer operations than its counts say.
  const { total, pending, progressing, completed, failed, canceled } = report.counts;
  const counts = { ...NO_COUNTS, total, completed, failed: failed + progressing, canceled: canceled + pending };
  const warnings = [ABANDONED, ...(report.warnings ?? [])].slice(0, MAX_LISTED);
  return snapshot(Vector.from(operations), { ...report, outcome: outcomeIfCut(report), counts, warnings });
}

/** The last word on a run whose reports ended in an error, such as a command that could not be started. */
export function breakOff(report: ProgressReport, error: unknown): ProgressReport {
  const last = report.operations.length > 0 ? abandon(report) : report;
  if (last.outcome === "Succeeded") return last;
  const errors = [...last.errors.slice(0, MAX_LISTED - 1), cleanMessage(messageOf(error))];
  return { ...last, outcome: last.outcome === "Running" ? outcomeIfCut(last) : last.outcome, errors };
}

/** The outcome that the engine would give if the input ended at this report. */
function outcomeIfCut({ errors, operations }: ProgressReport): Outcome {
  // The engine marks what a retry has cleared only when the retry's plan closes, so the successes so far are sought here.
  const later = new ObjectIndex<Operation>();
  const stands = (failure: Operation): boolean =>
    !later.find(failure, (it) => clears(it, failure) && (!!failure.Version || planOf(it.id) !== planOf(failure.id)));
  const failure = operations.findLast((it) => {
    if (!isJudged(it) || it.clearedBy) return false;
    if (isAchieved(it) && !it.dryRun) later.add(it);
    return flawOf(it) === "Failed" && stands(it);
  });
  return outcomeOf({ failed: errors.length > 0 || !!failure, inDoubt: true });
}

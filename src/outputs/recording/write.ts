import { asyncScheduler, type OperatorFunction, type TimestampProvider } from "rxjs";
import { toJson } from "../../core/text.js";
import { transform } from "../../core/transform.js";
import { differenceOf, sameData } from "../../report/diff.js";
import { FORMAT, type Frame, VERSION } from "../../report/recording.js";
import type { ProgressReport } from "../../report/schema.js";
import { timeOf, vectorOf } from "../../report/snapshot.js";

/** Keeps the lines of a large plan well under a reader's limit. */
const OPERATIONS_A_LINE = 500;

/**
 * Turns reports from any source into the lines of a recording, each with its newline, which `replayLog` reads back.
 * The end is marked only if the reports complete. `clock` dates the reports whose input had no time.
 */
export function toRecording(clock: TimestampProvider = asyncScheduler): OperatorFunction<ProgressReport, string> {
  return transform((emit) => {
    const write = (line: object): void => emit(`${toJson(line)}\n`);
    let previous: ProgressReport | undefined;
    let dated: string | undefined;
    write({ format: FORMAT, version: VERSION, marksCleared: true });
    return {
      next(report) {
        // A dated stream's last report may have no time of its own, and the clock could be years from the rest.
        dated = timeOf(report) ?? dated;
        const time = new Date(dated ?? clock.now()).toISOString();
        const { outcome, planned, errors, warnings } = report;
        const run = sameData(previous?.run, report.run) ? undefined : report.run;
        const dryRun = isRehearsing(report) || undefined;
        const { changed, hasMoved } = differenceOf(previous, report);
        const all = hasMoved ? report.operations : changed.map(({ after }) => after);
        for (let from = 0; from === 0 || from < all.length; from += OPERATIONS_A_LINE) {
          const operations = all.slice(from, from + OPERATIONS_A_LINE);
          const reset = (hasMoved && from === 0) || undefined;
          const more = from + operations.length < all.length || undefined;
          write({ time, dryRun, reset, more, outcome, planned, errors, warnings, run, operations } satisfies Frame);
        }
        previous = report;
      },
      end(broken) {
        if (!broken) write({ end: true });
      },
    };
  });
}

/** Whether the latest plan is a dry run. Its last operations are a stage's ends, which are not marked. */
function isRehearsing(report: ProgressReport): boolean {
  const operations = vectorOf(report);
  let position = operations.size - 1;
  while (operations.get(position)?.category === "meta") position--;
  return operations.get(position)?.dryRun === true;
}

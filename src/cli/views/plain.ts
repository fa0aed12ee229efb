import { plural, printable } from "../../core/text.js";
import { Watcher } from "../../output/watcher.js";
import { finishedCount, formatDuration, nameOf, stageLabel, stateOf } from "../../output/words.js";
import { isOnObject } from "../../report/operation.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { closingLines } from "./closing.js";
import type { View, ViewOptions } from "./view.js";

const NAMED_IN_HEARTBEAT = 10;

/** For CI logs: append-only, one line a change, and a heartbeat that names what is still awaited. */
export function plainView({ terminal, speed, heartbeat }: ViewOptions): View {
  const watcher = new Watcher(Date.now, speed);
  const print = (line: string): void => terminal.out(`${line}\n`);

  const beat = (): void => {
    const { report, awaitedCount } = watcher;
    if (!report) print("still waiting for the first event");
    if (report?.outcome !== "Running") return;
    const awaited = watcher.awaited(NAMED_IN_HEARTBEAT);
    const prefix = counter(report);
    print(`${prefix} still waiting for ${awaitedCount > 0 ? `${plural(awaitedCount, "operation")}:` : "more input"}`);
    for (const { operation, waitedMs } of awaited)
      print(`${prefix}   ${formatDuration(waitedMs).padStart(6)}  ${describe(operation)}`);
    if (awaitedCount > awaited.length) print(`${prefix}   and ${awaitedCount - awaited.length} more`);
  };
  const timer = heartbeat > 0 ? setInterval(beat, heartbeat).unref() : undefined;

  return {
    next(report) {
      const previous = watcher.report;
      const prefix = counter(report);
      if (
        report.planned &&
        report.counts.total > 0 &&
        report.outcome === "Running" &&
        (report.counts.total !== previous?.counts.total || !previous.planned)
      ) {
        print(
          `${prefix} ${"planned".padEnd(11)} ${plural(report.counts.pending + report.counts.progressing, "operation")}`,
        );
      }
      for (const { before, after } of watcher.next(report)) {
        if (!isNews(before, after)) continue;
        const started = after.type === "StageStart" && after.status === "Completed";
        print(
          `${prefix} ${(started ? "stage" : stateOf(after)).padEnd(11)} ${started ? printable(stageLabel(after.id)) : describe(after)}`,
        );
      }
      for (const error of report.errors) {
        if (!previous?.errors.includes(error)) print(`${prefix} ${"error".padEnd(11)} ${printable(error)}`);
      }
      if (report.outcome !== "Running" && report.outcome !== previous?.outcome)
        print(`${prefix} ${"outcome".padEnd(11)} ${report.outcome}`);
    },
    end(exit) {
      clearInterval(timer);
      const lines = closingLines(watcher, exit, terminal.paint);
      if (lines.length > 0) print(["", ...lines].join("\n"));
    },
  };
}

function counter({ counts, planned }: ProgressReport): string {
  const total = String(counts.total);
  return `[${String(finishedCount(counts)).padStart(total.length)}/${total}${planned ? "" : "+"}]`;
}

function describe(operation: Operation): string {
  return printable(operation.message ? `${nameOf(operation)}: ${operation.message}` : nameOf(operation));
}

/** An apply that has only begun is not: its result follows at once, and the heartbeat names it if not. */
function isNews(before: Operation | undefined, after: Operation): boolean {
  const { status, message, reason } = after;
  if (status === before?.status && message === before.message && reason === before.reason) return false;
  if (status === "Pending") return reason === "Paused";
  if (!isOnObject(after)) return after.type === "StageStart" && status === "Completed";
  return status !== "Progressing" || after.category === "track" || message !== undefined;
}

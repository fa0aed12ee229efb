import { plural, printable } from "../../core/text.js";
import { isOnObject, stageLabel } from "../../report/operation.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { detailOf, finishedCount, formatDuration, nameOf, stateOf } from "../../report/words.js";
import type { View, ViewOptions } from "../view.js";
import { Watcher } from "../watcher.js";
import { closingLines } from "./closing.js";

const NAMED_IN_HEARTBEAT = 10;

/** For CI logs: append-only, one line a change, and a heartbeat that names what is still awaited. */
export function plainView({ terminal, speed, heartbeat }: ViewOptions): View {
  const watcher = new Watcher(Date.now, speed);
  const print = (report: ProgressReport, label: string, text: string): void =>
    terminal.out(`${counter(report)} ${label.padEnd(11)} ${text}\n`);

  const beat = (): void => {
    const { report } = watcher;
    if (!report) terminal.out("still waiting for the first event\n");
    if (report?.outcome !== "Running") return;
    const { operations, waitedMs } = watcher.awaited();
    const { length } = operations;
    print(report, "still waiting for", length > 0 ? `${plural(length, "operation")}:` : "more input");
    for (const it of operations.slice(0, NAMED_IN_HEARTBEAT))
      print(report, formatDuration(waitedMs(it)).padStart(11), describe(it));
    if (length > NAMED_IN_HEARTBEAT) print(report, "", `and ${length - NAMED_IN_HEARTBEAT} more`);
  };
  const timer = heartbeat > 0 ? setInterval(beat, heartbeat).unref() : undefined;

  return {
    next(report) {
      const previous = watcher.report;
      const { counts, planned, outcome, errors } = report;
      const open = counts.pending + counts.progressing;
      const newPlan = planned && (!previous?.planned || counts.total !== previous.counts.total);
      if (newPlan && open > 0) print(report, "planned", plural(open, "operation"));
      for (const { before, after } of watcher.next(report)) {
        if (!isNews(before, after)) continue;
        if (after.type === "StageStart") print(report, "stage", printable(stageLabel(after.id)));
        else print(report, stateOf(after), describe(after));
      }
      for (const error of errors) if (!previous?.errors.includes(error)) print(report, "error", printable(error));
      if (outcome !== "Running" && outcome !== previous?.outcome) print(report, "outcome", outcome);
    },
    end(exit) {
      clearInterval(timer);
      const lines = closingLines(watcher, exit, terminal.paint);
      if (lines.length > 0) terminal.out(`\n${lines.join("\n")}\n`);
    },
  };
}

function counter({ counts, planned }: ProgressReport): string {
  const total = String(counts.total);
  return `[${String(finishedCount(counts)).padStart(total.length)}/${total}${planned ? "" : "+"}]`;
}

function describe(operation: Operation): string {
  return printable([nameOf(operation), detailOf(operation)].filter(Boolean).join(": "));
}

/** An apply that has only begun is not: its result follows at once, and the heartbeat names it if not. */
function isNews(before: Operation | undefined, after: Operation): boolean {
  const { status, message, reason } = after;
  if (status === before?.status && detailOf(after) === detailOf(before) && reason === before.reason) return false;
  if (status === "Pending") return reason === "Paused";
  if (!isOnObject(after)) return after.type === "StageStart" && status === "Completed";
  return status !== "Progressing" || after.category === "track" || message !== undefined;
}

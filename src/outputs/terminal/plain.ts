import { plural, printable } from "../../core/text.js";
import { isOnObject, planOf } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { detailOf, formatDuration, nameOf, stateOf, withNames } from "../../report/words.js";
import type { View, ViewOptions } from "../view.js";
import { Watcher } from "../watcher.js";
import { closingLines } from "./closing.js";

const NAMED_IN_HEARTBEAT = 10;
/** A shorter wait is not worth a line. kpt's clock has whole seconds, so an instant can look like one. */
const BRIEF_MS = 1500;

/** For CI logs: append-only, a line for each change that matters, and a heartbeat that names what is still awaited. */
export function plainView({ terminal, speed, heartbeat }: ViewOptions): View {
  const watcher = new Watcher(Date.now, speed);
  /** The waits that have begun and have had no line yet, oldest first. */
  const unshown = new Map<string, Operation>();
  /** The latest plan to print "deleted", after which "gone" is no news. Elsewhere it is: `kubectl wait --for=delete`. */
  let deletingIn = 0;
  const print = (label: string, text: string): void => {
    const { total, finished } = watcher.objects;
    const counter = `${String(finished).padStart(String(total).length)}/${total}${watcher.report?.planned ? "" : "+"}`;
    terminal.out(`[${counter}] ${label.padEnd(11)} ${text}\n`);
  };
  const show = (operation: Operation): void => print(stateOf(operation), describe(operation));

  const showLongWaits = (): void => {
    for (const [id, operation] of unshown) {
      if (watcher.waitedMs(operation) < BRIEF_MS) return;
      unshown.delete(id);
      show(operation);
    }
  };

  const beat = (): void => {
    const { report } = watcher;
    if (!report) terminal.out("still waiting for the first event\n");
    if (report?.outcome !== "Running") return;
    const operations = watcher.awaited();
    const { length } = operations;
    print("still waiting for", length > 0 ? `${plural(length, "object")}:` : "more input");
    for (const it of operations.slice(0, NAMED_IN_HEARTBEAT))
      print(formatDuration(watcher.waitedMs(it)).padStart(11), describe(it));
    if (length > NAMED_IN_HEARTBEAT) print("", `and ${length - NAMED_IN_HEARTBEAT} more`);
  };
  const timers = [setInterval(showLongWaits, BRIEF_MS / 6), ...(heartbeat > 0 ? [setInterval(beat, heartbeat)] : [])];
  for (const timer of timers) timer.unref();

  const onWait = (before: Operation | undefined, after: Operation): void => {
    const brief = before?.status === "Progressing" ? unshown.has(after.id) : before?.status !== "Failed";
    if (after.status === "Progressing" && brief && !after.cause) {
      unshown.set(after.id, after);
      return;
    }
    unshown.delete(after.id);
    const needless =
      brief && after.status === "Completed" && (after.type !== "TrackAbsence" || deletingIn === planOf(after.id));
    if (after.status !== "Canceled" && !needless) show(after);
  };

  return {
    next(report) {
      const [previous, known] = [watcher.report, watcher.objects.total];
      const changed = watcher.next(report);
      const { planned, outcome, errors } = report;
      const { total, finished } = watcher.objects;
      showLongWaits();
      if (planned && (!previous?.planned || total !== known) && total > finished)
        print("planned", plural(total - finished, "object"));
      for (const { before, after } of changed) {
        if (after.type === "Delete") deletingIn = planOf(after.id);
        if (!isNews(before, after)) continue;
        if (after.category === "track") onWait(before, after);
        else show(after);
      }
      for (const error of errors) if (!previous?.errors.includes(error)) print("error", printable(withNames(error)));
      if (outcome !== "Running" && outcome !== previous?.outcome) print("outcome", outcome);
    },
    end(exit) {
      for (const timer of timers) clearInterval(timer);
      const lines = closingLines(watcher, exit, terminal.paint);
      if (lines.length > 0) terminal.out(`\n${lines.join("\n")}\n`);
    },
  };
}

function describe(operation: Operation): string {
  const name = nameOf(operation, true) + (operation.dryRun ? " (dry run)" : "");
  const detail = detailOf(operation);
  return printable(detail ? `${name}: ${detail}` : name);
}

function isNews(before: Operation | undefined, after: Operation): boolean {
  const { status, message, reason } = after;
  if (!isOnObject(after)) return false;
  if (status === before?.status && reason === before.reason && detailOf(after) === detailOf(before)) return false;
  if (status === "Pending") return reason === "Paused";
  if (after.category === "track") return true;
  // The digest lists what was blocked under its cause. An apply's result follows its start at once.
  return reason !== "DependencyFailed" && (status !== "Progressing" || message !== undefined);
}

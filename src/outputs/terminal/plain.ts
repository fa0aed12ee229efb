import { plural, printable } from "../../core/text.js";
import { labelOf } from "../../kube/identity.js";
import { isInert } from "../../kube/names.js";
import { awaitedIn, isOnObject, isOnRelease, planOf } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { isJudged } from "../../report/standing.js";
import { WRAPPER_BANNER } from "../../report/vocabulary.js";
import { detailOf, formatDuration, stateOf, withNames } from "../../report/words.js";
import type { View, ViewOptions } from "../view.js";
import { closingLines } from "./closing.js";

/** A failed script's last lines have just been printed, and the digest has them again. */
const LAST_LINES = /(?<=^the command exited with code \d+)\n.*/s;
const NAMED_IN_HEARTBEAT = 10;
/** A shorter wait is not worth a line. kpt's clock has whole seconds, so an instant can look like one. */
const BRIEF_MS = 1500;

/** For CI logs: append-only, a line for each change that matters, and a heartbeat that names what is still awaited. */
export function plainView({ terminal, watcher, heartbeat = 30_000 }: ViewOptions): View {
  /** The waits that have begun and have had no line yet, oldest first. */
  const unshown = new Map<string, Operation>();
  /** Whether one that began before its report has joined them since they were last looked at. */
  let hasBackdated = false;
  /** The waits that have had a line, and the plan of the latest line. */
  const shown = new Set<string>();
  let shownIn = 0;
  /** The objects that their latest apply left as they were. */
  const unchanged = new Set<string>();
  /** The latest plan to print "deleted", after which "gone" is no news. Elsewhere it is: `kubectl wait --for=delete`. */
  let deletingIn = 0;
  const print = (label: string, text: string): void => {
    const { total, finished } = watcher.objects;
    const counter = `${String(finished).padStart(String(total).length)}/${total}${watcher.report?.planned ? "" : "+"}`;
    terminal.out(`[${counter}] ${label.padEnd(11)} ${text}\n`);
  };
  const describe = (operation: Operation): string => {
    const name = watcher.nameOf(operation) + (operation.dryRun ? " (dry run)" : "");
    const detail = detailOf(operation);
    return printable(detail ? `${name}: ${detail}` : name);
  };
  const show = (operation: Operation): void => {
    shownIn = planOf(operation.id);
    if (operation.category !== "resource") shown.add(operation.id);
    print(stateOf(operation), describe(operation));
  };

  const showLongWaits = (): void => {
    hasBackdated = false;
    for (const [id, operation] of unshown) {
      if (watcher.waitedMs(operation) < BRIEF_MS) return;
      unshown.delete(id);
      // A release whose objects have lines needs none.
      if (isOnObject(operation) || shownIn !== planOf(id)) show(operation);
    }
  };

  const beat = (): void => {
    const { report } = watcher;
    if (!report) terminal.out("still waiting for the first event\n");
    if (report?.outcome !== "Running") return;
    const operations = awaitedIn(report.operations);
    const { length } = operations;
    print("still waiting for", length > 0 ? `${plural(length, "object")}:` : "more input");
    for (const it of operations.slice(0, NAMED_IN_HEARTBEAT))
      print(formatDuration(watcher.waitedMs(it)).padStart(11), describe(it));
    if (length > NAMED_IN_HEARTBEAT) print("", `and ${length - NAMED_IN_HEARTBEAT} more`);
  };
  const timers = [setInterval(showLongWaits, BRIEF_MS / 6), ...(heartbeat > 0 ? [setInterval(beat, heartbeat)] : [])];
  for (const timer of timers) timer.unref();

  /** A wait that goes well gets lines only if it is long, and is for something that has changed. */
  const onWait = (wait: Operation): void => {
    const { id, type, status, reason, cause, Group, Kind } = wait;
    const isQuiet = !shown.has(id);
    if (status === "Progressing" && isQuiet && !cause) {
      const isNew = !unshown.has(id);
      const mayBeIdle = isNew && type === "TrackReadiness";
      if (mayBeIdle && (isInert(Group, Kind) || (unchanged.size > 0 && unchanged.has(labelOf(wait))))) return;
      hasBackdated ||= isNew && wait.startedAt !== watcher.time;
      unshown.set(id, wait);
      return;
    }
    unshown.delete(id);
    const wentWell = isQuiet && status === "Completed" && (type !== "TrackAbsence" || deletingIn === planOf(id));
    // A release's error has a line of its own, or is that of an object.
    if (status !== "Canceled" && !wentWell && !(isOnRelease(wait) && reason === "Error")) show(wait);
  };

  if (terminal.isLent) terminal.out(`${WRAPPER_BANNER}\n`);
  return {
    next(report) {
      const { report: previous, time, objects: known } = watcher;
      const changed = watcher.next(report);
      const { planned, outcome, errors } = report;
      const { total, finished } = watcher.objects;
      // The timer follows the wall clock, and this the log's.
      if (hasBackdated || watcher.time !== time) showLongWaits();
      if (planned && (!previous?.planned || total !== known.total) && total > finished)
        print("planned", plural(total - finished, "object"));
      for (const { before, after } of changed) {
        if (after.type === "Delete") deletingIn = planOf(after.id);
        if (!isNews(before, after)) continue;
        if (after.category !== "resource") onWait(after);
        else if (isUnchanged(after)) unchanged.add(labelOf(after));
        else {
          if (unchanged.size > 0) unchanged.delete(labelOf(after));
          if (!(terminal.showsCommand && isPrintedByTool(after))) show(after);
        }
      }
      for (const error of errors)
        if (!previous?.errors.includes(error)) print("error", printable(withNames(error.replace(LAST_LINES, ""))));
      if (outcome !== "Running" && outcome !== previous?.outcome) print("outcome", outcome);
    },
    end(last, notes) {
      for (const timer of timers) clearInterval(timer);
      if (last) terminal.out(`\n${closingLines(last, notes, terminal.paint).join("\n")}\n`);
    },
  };
}

function isUnchanged({ type, reason = "Unchanged" }: Operation): boolean {
  return type === "NoOp" && reason === "Unchanged";
}

/** kubectl and kpt print a line for each object that they write. Helm does not. */
function isPrintedByTool({ status, scope }: Operation): boolean {
  return status === "Completed" && !scope?.release;
}

function isNews(before: Operation | undefined, after: Operation): boolean {
  const { status, message, reason } = after;
  if (!isJudged(after)) return false;
  if (status === before?.status && reason === before.reason && detailOf(after) === detailOf(before)) return false;
  if (status === "Pending") return reason === "Paused";
  if (after.category !== "resource") return true;
  // The digest lists what was blocked under its cause. An apply's result follows its start at once.
  return reason !== "DependencyFailed" && (status !== "Progressing" || message !== undefined);
}

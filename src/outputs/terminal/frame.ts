import cliTruncate from "cli-truncate";
import widthOf from "string-width";
import { abridged, plural, printable, withoutCommand } from "../../core/text.js";
import type { Colour, Paint } from "../../io/terminal.js";
import { briefVerdictOf, toneOf } from "../../report/headline.js";
import { awaitedIn, isOnObject } from "../../report/operation.js";
import { underOwners } from "../../report/owners.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { isAchieved, isUndecided } from "../../report/standing.js";
import { summaryOf } from "../../report/summary.js";
import { uncheckedIn } from "../../report/vocabulary.js";
import { detailOf, formatDuration, stateOf } from "../../report/words.js";
import type { Watcher } from "../watcher.js";
import { OUTCOME_COLOURS } from "./closing.js";

export interface Canvas {
  watcher: Watcher;
  columns: number;
  rows: number;
  paint: Paint;
  elapsedMs: number;
}

interface Row {
  operation: Operation;
  /** How long it has waited. */
  waitedMs?: number;
  /** How many owners it is shown under. */
  depth?: number;
}

const BLOCKED_SHOWN = 3;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
/** Below this width a row has no room for its message, which goes on a line of its own. */
const NARROW = 60;

/** The lines of a run in progress. What does not fit is dropped: finished objects first, then pending ones. */
export function liveFrame(recent: readonly Operation[], canvas: Canvas): string[] {
  const { watcher, columns, rows, paint, elapsedMs } = canvas;
  const { report, objects } = watcher;
  if (!report) return [truncate(`${spinner(canvas)} starting ${paint("dim", formatDuration(elapsedMs))}`, columns)];
  // One line is the header's, one the footer's, and one the cursor's.
  const room = Math.max(0, rows - 3);
  const { failed, pending, progressing } = report.counts;
  const find = (wanted: number, test: (operation: Operation) => boolean): Row[] =>
    (wanted > 0 ? report.operations.filter(test).slice(0, room) : []).map((operation) => ({ operation }));
  const failures = find(failed, (it) => it.status === "Failed" && it.name !== "");
  // Failures keep a few lines even in a crowd.
  const reserved = Math.min(failures.length, Math.floor(room / 4));
  const fitting = Math.max(0, Math.floor(room / (columns < NARROW ? 2 : 1)) - reserved);
  const withWait = (operation: Operation): Row => ({ operation, waitedMs: watcher.waitedMs(operation) });
  const awaited = awaitedIn(report.operations).slice(0, fitting).map(withWait);
  const queued = find(pending, (it) => it.status === "Pending" && it.category === "resource" && !it.reason);
  const candidates = [...awaited, ...failures, ...queued, ...recent.map((operation) => ({ operation }))].slice(0, room);
  const nested = underOwners(candidates, ({ operation }) => [operation]);
  const lines = table(nested, canvas).slice(0, room);
  const toCome = Math.max(0, objects.total - objects.finished - progressing);
  const tally = [`${progressing} running`, failed && `${failed} failed`, toCome && `${toCome} pending`].filter(Boolean);
  const footer = lines.length >= room ? [paint("dim", truncate(`… ${tally.join(", ")}`, columns))] : [];
  return [header(report, objects, canvas), ...lines, ...footer].slice(0, Math.max(1, rows - 1));
}

/** Every object and each attempt at a release, however many lines that takes. Of those that were blocked, the digest has a count. */
export function lastFrame(report: ProgressReport, canvas: Canvas): string[] {
  const all = summaryOf(report).objects;
  const rows = all.filter(({ operation }) => isOnObject(operation));
  const hidden = new Set(rows.filter(({ operation }) => operation.reason === "DependencyFailed").slice(BLOCKED_SHOWN));
  const objects = { total: rows.length, finished: rows.filter(({ operation }) => isAchieved(operation)).length };
  const shown = all.filter((it) => !hidden.has(it));
  const withAttempts = shown.flatMap((it): Row[] => it.attempts?.map((operation) => ({ operation })) ?? [it]);
  return [header(report, objects, canvas), ...table(withAttempts, canvas, uncheckedIn(report))];
}

function header(report: ProgressReport, { finished, total }: Watcher["objects"], canvas: Canvas): string {
  const { columns, paint, elapsedMs } = canvas;
  const { counts, planned, outcome, run } = report;
  const running = outcome === "Running";
  const verdict = { outcome, unchecked: uncheckedIn(report) };
  const figure = `${finished}/${total}${planned || !running ? "" : "+"}`;
  const ending = paint(OUTCOME_COLOURS[toneOf(verdict)], briefVerdictOf(verdict));
  const where = running ? `${formatDuration(elapsedMs)} ${printable(run?.title ?? "")}` : ending;
  const width = Math.max(4, Math.min(40, Math.floor(columns * 0.35)));
  const cells = (count: number): number => Math.floor((width * count) / Math.max(1, counts.total));
  const done = cells(counts.completed + counts.failed + counts.canceled);
  const failed = Math.min(done, Math.max(cells(counts.failed), Math.sign(counts.failed)));
  const canceled = Math.min(done - failed, cells(counts.canceled));
  const good = paint(verdict.unchecked ? "yellow" : "green", "█".repeat(done - failed - canceled));
  const bar = good + paint("red", "▓".repeat(failed)) + paint("dim", "▒".repeat(canceled) + "░".repeat(width - done));
  return truncate(`${bar} ${paint("bold", figure)} ${where}`, columns);
}

function table(rows: readonly Row[], canvas: Canvas, unchecked = false): string[] {
  const { watcher, columns, paint } = canvas;
  const narrow = columns < NARROW;
  // While there are lines to spare, a message that does not fit beside its object gets one.
  const roomy = rows.length + rows.filter((it) => detailOf(it.operation)).length < canvas.rows - 3;
  const cells = rows.map(({ operation, waitedMs, depth = 0 }) => ({
    operation,
    name: "  ".repeat(depth) + printable(watcher.nameOf(operation)),
    message: printable(abridged(liveDetailOf(operation), columns * 2)),
    state: waitedMs === undefined ? stateOf(operation) : formatDuration(waitedMs),
  }));
  const stateWidth = cells.reduce((width, { state }) => Math.max(width, state.length), 7);
  const longestName = cells.reduce((width, { name }) => Math.max(width, widthOf(name)), 0);
  const hasMessageColumn = !narrow && cells.some(({ message }) => message);
  const nameRoom = hasMessageColumn ? Math.floor(columns * 0.45) : columns - stateWidth - 3;
  const nameWidth = Math.max(1, Math.min(longestName, nameRoom));

  return cells.flatMap(({ operation, name, state, message }) => {
    const [mark, colour] = markOf(operation, canvas, unchecked);
    // The end of a name tells most.
    const fitted = truncate(name, nameWidth, { position: "middle" });
    const head = `${paint(colour, `${mark} ${state.padEnd(stateWidth)}`)} ${colour === "dim" ? paint("dim", fitted) : fitted}`;
    if (!message) return truncate(head, columns);
    const beside = `${head}${" ".repeat(Math.max(0, nameWidth - widthOf(fitted)))}  `;
    const isBelow = narrow || (roomy && widthOf(beside + message) > columns);
    const start = isBelow ? "  " : beside;
    // A message starts with its reason, and ends with its counts or the root of its error.
    const rest = truncate(withoutCommand(message), Math.max(1, columns - widthOf(start)), { position: "middle" });
    return [...(isBelow ? [head] : []), start + paint("dim", rest)].map((line) => truncate(line, columns));
  });
}

/** A crash's count of restarts goes last, where it stays in view however much of the message is cut. */
function liveDetailOf(operation: Operation): string {
  const [detail, restarts] = [detailOf(operation), operation.cause?.restarts];
  if (!detail || !restarts) return detail;
  return `${detail.replace(/, and has restarted \d+ times?/, "")}, ${plural(restarts, "restart")}`;
}

function markOf({ status, reason }: Operation, canvas: Canvas, unchecked: boolean): [mark: string, colour: Colour] {
  if (reason === "Refused" || reason === "Paused") return ["!", "yellow"];
  if (isUndecided(reason)) return ["?", "yellow"];
  if (status === "Progressing") return [spinner(canvas), "cyan"];
  if (status === "Failed") return ["✗", "red"];
  if (status === "Completed" && reason !== "Skipped") return unchecked ? ["•", "yellow"] : ["✓", "green"];
  return [status === "Pending" ? "·" : "-", "dim"];
}

/** cli-truncate goes one column over where the cut falls inside a wide character. */
function truncate(text: string, width: number, options?: Parameters<typeof cliTruncate>[2]): string {
  const cut = cliTruncate(text, width, options);
  return widthOf(cut) > width ? cliTruncate(text, Math.max(0, width - 1), options) : cut;
}

function spinner({ elapsedMs }: Canvas): string {
  return SPINNER.charAt(Math.floor(elapsedMs / 100) % SPINNER.length);
}

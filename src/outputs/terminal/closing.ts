import { printable } from "../../core/text.js";
import type { Colour, Paint } from "../../io/terminal.js";
import { caveatOf, changesOf, headlineOf, lengthOf, listedWarningsOf, placeOf, toneOf } from "../../report/headline.js";
import { notesOf } from "../../report/notes.js";
import type { RootCause } from "../../report/root-cause.js";
import { linesOf, together } from "../../report/root-cause.js";
import type { Outcome } from "../../report/schema.js";
import { summaryOf } from "../../report/shared-summary.js";
import { fullNameOf, type ObjectSummary } from "../../report/summary.js";
import { notablySlow } from "../../report/times.js";
import { detailOf, formatDuration, someOf, stoppedAs } from "../../report/words.js";
import type { Wrapped } from "../view.js";
import type { Watcher } from "../watcher.js";

export const OUTCOME_COLOURS: Record<Outcome, Colour> = {
  Running: "cyan",
  Succeeded: "green",
  Failed: "red",
  Incomplete: "yellow",
};

/** Longer lists end in a count. `--output json` has them whole. */
const LISTED = 20;

/** The digest that ends a run: its title and verdict, then root causes, warnings, and where the time went. */
export function closingLines({ report, recovered }: Watcher, exit: Wrapped | undefined, paint: Paint): string[] {
  if (!report) return [];
  const summary = summaryOf(report);
  const { outcome, run, causes, stuck, unchecked, unfinished } = summary;

  const quoted = (lines: readonly string[]): string[] =>
    lines.map((line) => `  ${paint("dim", "│")} ${printable(line)}`);
  const cause = (it: RootCause): string[] => {
    const { title, operation, blocked } = it;
    const lines = linesOf(it);
    const head = operation ? title : `${title}: ${lines.shift() ?? ""}`;
    const victims = blocked.length > 0 ? [`  ${paint("dim", "└ blocked")} ${printable(someOf(blocked))}`] : [];
    return [`${paint("red", "✗")} ${printable(head)}`, ...quoted(lines), ...victims];
  };
  const stopped = (object: ObjectSummary): string[] => {
    const { operation, change } = object;
    const why = { title: "", blocked: [], change, ...stuck.find((it) => it.operation === operation) };
    return [
      `${paint("yellow", "?")} ${printable(fullNameOf(object))}: ${stoppedAs(operation)}`,
      ...quoted(linesOf({ ...why, message: detailOf(operation) })),
    ];
  };
  const slowest = notablySlow(summary).map(({ name, durationMs }) => `${name} ${formatDuration(durationMs)}`);
  const done = unchecked ? "•" : paint("green", "✓");

  return [
    ...(run ? [`${paint("dim", "run:")} ${printable(run.title)}`] : []),
    `${paint(["bold", OUTCOME_COLOURS[toneOf(summary)]], outcome)}${lengthOf(summary)}${printable(`${placeOf(summary)}: ${headlineOf(summary)}${caveatOf(summary)}`)}`,
    ...listed(changesOf(summary), ({ name, change }) => [`${done} ${printable(`${name}: ${change}`)}`]),
    ...listed(together(causes), cause),
    ...listed(unfinished, stopped),
    ...listed(listedWarningsOf(summary), (warning) => [`${paint("yellow", "! warning:")} ${printable(warning)}`]),
    ...notesOf(report, summary, { recovered: [...recovered.values()], exit }).map(
      (note) => `${paint("dim", "note:")} ${printable(note)}`,
    ),
    ...(slowest.length > 0 ? [`${paint("dim", "slowest:")} ${printable(slowest.join(", "))}`] : []),
  ];
}

function listed<Item>(items: readonly Item[], lines: (item: Item) => string[]): string[] {
  return [
    ...items.slice(0, LISTED).flatMap(lines),
    ...(items.length > LISTED ? [`  and ${items.length - LISTED} more`] : []),
  ];
}

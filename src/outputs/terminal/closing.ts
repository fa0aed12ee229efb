import { printable } from "../../core/text.js";
import type { Colour, Paint } from "../../io/terminal.js";
import { caveatOf, changesOf, headlineOf, lengthOf, listedWarningsOf, placeOf, toneOf } from "../../report/headline.js";
import { notesOf } from "../../report/notes.js";
import type { RootCause } from "../../report/root-cause.js";
import { linesOf } from "../../report/root-cause.js";
import type { Outcome } from "../../report/schema.js";
import { summaryOf } from "../../report/shared-summary.js";
import type { ObjectSummary } from "../../report/summary.js";
import { LEAST_SHOWN_MS, SLOWEST, type Timed } from "../../report/times.js";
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

/** The digest that ends a run: the verdict, then root causes, warnings, and where the time went. */
export function closingLines({ report, recovered }: Watcher, exit: Wrapped | undefined, paint: Paint): string[] {
  if (!report) return [];
  const summary = summaryOf(report);
  const { outcome, causes, unchecked, unfinished, slowest, stages } = summary;

  const quoted = (lines: readonly string[]): string[] =>
    lines.map((line) => `  ${paint("dim", "│")} ${printable(line)}`);
  const cause = (it: RootCause): string[] => {
    const { title, operation, blocked } = it;
    const lines = linesOf(it);
    const head = operation ? title : `${title}: ${lines.shift() ?? ""}`;
    const victims = blocked.length > 0 ? [`  ${paint("dim", "└ blocked")} ${printable(someOf(blocked))}`] : [];
    return [`${paint("red", "✗")} ${printable(head)}`, ...quoted(lines), ...victims];
  };
  const stopped = ({ name, operation, change = "" }: ObjectSummary): string[] => [
    `${paint("yellow", "?")} ${printable(name)}: ${stoppedAs(operation)}`,
    ...quoted([...detailOf(operation).split("\n"), change].filter(Boolean)),
  ];
  const times = (title: string, items: readonly Timed[]): string[] => {
    const longest = items
      .filter((it) => it.durationMs >= LEAST_SHOWN_MS)
      .sort((a, b) => b.durationMs - a.durationMs)
      .slice(0, SLOWEST);
    const text = longest.map(({ name, durationMs }) => `${printable(name)} ${formatDuration(durationMs)}`).join(", ");
    return text ? [`${paint("dim", title)} ${text}`] : [];
  };
  const done = unchecked ? "•" : paint("green", "✓");

  return [
    `${paint(["bold", OUTCOME_COLOURS[toneOf(summary)]], outcome)}${lengthOf(summary)}${printable(`${placeOf(summary)}: ${headlineOf(summary)}${caveatOf(summary)}`)}`,
    ...listed(changesOf(summary), ({ name, change }) => [`${done} ${printable(`${name}: ${change}`)}`]),
    ...listed(causes, cause),
    ...listed(unfinished, stopped),
    ...listed(listedWarningsOf(summary), (warning) => [`${paint("yellow", "! warning:")} ${printable(warning)}`]),
    ...notesOf(report, summary, { recovered: [...recovered.values()], exit }).map(
      (note) => `${paint("dim", "note:")} ${printable(note)}`,
    ),
    ...times("slowest objects:", slowest),
    ...times("slowest stages:", stages),
  ];
}

function listed<Item>(items: readonly Item[], lines: (item: Item) => string[]): string[] {
  return [
    ...items.slice(0, LISTED).flatMap(lines),
    ...(items.length > LISTED ? [`  and ${items.length - LISTED} more`] : []),
  ];
}

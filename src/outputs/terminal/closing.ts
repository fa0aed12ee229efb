import { printable } from "../../core/text.js";
import type { Colour, Paint } from "../../io/terminal.js";
import { afterOutcome, changesOf, listedWarningsOf, notablySlow, toneOf } from "../../report/headline.js";
import { captionOf, commandsOf, evidenceOf, mergeAlike, type RootCause } from "../../report/root-cause.js";
import type { Outcome, ProgressReport } from "../../report/schema.js";
import { fullNameOf, type ObjectSummary, summaryOf } from "../../report/summary.js";
import { detailOf, someOf, stoppedAs } from "../../report/words.js";

export const OUTCOME_COLOURS: Record<Outcome, Colour> = {
  Running: "cyan",
  Succeeded: "green",
  Failed: "red",
  Incomplete: "yellow",
};

/** Longer lists end in a count. `--output json` has them whole. */
const LISTED = 20;

/** Breaks a line that is too wide into several. All but the first start with `indent`. */
export type Wrap = (line: string, indent: string) => string[];
const keepWhole: Wrap = (line) => [line];

/** The digest that ends a run: its title and verdict, then root causes, warnings, and where the time went. */
export function closingLines(report: ProgressReport, notes: string[], paint: Paint, wrap = keepWhole): string[] {
  const summary = summaryOf(report);
  const { outcome, run, causes, stuck, unchecked, unfinished } = summary;
  const margin = `  ${paint("dim", "│")} `;

  const entry = (mark: string, text: string): string[] => wrap(`${mark} ${printable(text)}`, "  ");
  const details = (evidence: string[], { change, ...steps }: Partial<RootCause>): string[] => [
    ...[...evidence, ...(change ? [change] : [])].flatMap((line) => wrap(margin + printable(line), margin)),
    // A command is left on one line, so that it can be pasted.
    ...commandsOf(steps).map((line) => margin + printable(line)),
  ];
  const failed = (cause: RootCause): string[] => [
    ...entry(paint("red", "✗"), captionOf(cause)),
    // An error's first line is in its caption.
    ...details(evidenceOf(cause).slice(cause.operation ? 0 : 1), cause),
    ...(cause.blocked.length > 0 ? entry(`  ${paint("dim", "└ blocked")}`, someOf(cause.blocked)) : []),
  ];
  const stopped = (object: ObjectSummary): string[] => {
    const { operation, change } = object;
    const why = { change, ...stuck.find((it) => it.operation === operation), message: detailOf(operation) };
    const heading = entry(paint("yellow", "?"), `${fullNameOf(object)}: ${stoppedAs(operation)}`);
    return [...heading, ...details(evidenceOf(why), why)];
  };
  const slowest = notablySlow(summary);
  const done = unchecked ? "•" : paint("green", "✓");

  return [
    ...(run ? entry(paint("dim", "run:"), run.title) : []),
    ...wrap(paint(["bold", OUTCOME_COLOURS[toneOf(summary)]], outcome) + printable(afterOutcome(summary)), "  "),
    ...listed(changesOf(summary), ({ name, change }) => entry(done, `${name}: ${change}`)),
    ...listed(mergeAlike(causes), failed),
    ...listed(unfinished, stopped),
    ...listed(listedWarningsOf(summary), (warning) => entry(paint("yellow", "! warning:"), warning)),
    ...notes.flatMap((note) => entry(paint("dim", "note:"), note)),
    ...(slowest ? entry(paint("dim", "slowest:"), slowest) : []),
  ];
}

function listed<Item>(items: readonly Item[], lines: (item: Item) => string[]): string[] {
  const shown = items.slice(0, LISTED).flatMap(lines);
  return items.length > LISTED ? [...shown, `  and ${items.length - LISTED} more`] : shown;
}

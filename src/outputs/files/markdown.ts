import { printable } from "../../core/text.js";
import { caveatOf, changesOf, headlineOf, lengthOf, listedWarningsOf, placeOf, toneOf } from "../../report/headline.js";
import type { RootCause } from "../../report/root-cause.js";
import { linesOf } from "../../report/root-cause.js";
import type { Outcome, ProgressReport } from "../../report/schema.js";
import { summaryOf } from "../../report/shared-summary.js";
import { isAchieved } from "../../report/standing.js";
import { detailOf, formatDuration, someOf } from "../../report/words.js";

const MARKS: Record<Outcome, string> = { Running: "⏳", Succeeded: "✅", Failed: "❌", Incomplete: "⚠️" };

// With these the text stays under GitHub's 1 MiB for a step summary, even at four bytes a character.
const MAX_CAUSES = 20;
const MAX_MESSAGE = 4000;
const MAX_LINE = 300;
const MAX_WARNINGS = 20;
const MAX_OBJECTS = 200;

/**
 * A report for people, as GitHub-flavoured Markdown: the verdict, root causes, warnings and objects. Long lists end in a
 * count, so it stays under 1 MiB. Outside text is always code, so it cannot link, mention or inject.
 */
export function toMarkdown(report: ProgressReport): string {
  const summary = summaryOf(report);
  const { outcome, causes, unfinished, objects, slowest } = summary;
  // A headline can hold the names of releases and contexts.
  const headline = cut(printable(`${placeOf(summary)}: ${headlineOf(summary)}`), MAX_LINE).replace(
    /[^\w\s,:]|_/gu,
    (char) => `&#${char.codePointAt(0)};`,
  );
  const retried = objects.filter((it) => it.retried).map(({ name }) => name);
  const troubledFirst = objects.toSorted((a, b) => Number(isAchieved(a.operation)) - Number(isAchieved(b.operation)));
  const rows = listed(
    troubledFirst,
    MAX_OBJECTS,
    ({ name, state, operation }) =>
      `- ${code(name)}: ${state}${detailOf(operation) && `, ${code(detailOf(operation))}`}`,
  );

  const blocks = [
    `### ${MARKS[toneOf(summary)]} ${outcome}${lengthOf(summary)}${headline}${caveatOf(summary)}`,
    ...section("Root causes", listed(causes, MAX_CAUSES, describeCause), "\n\n"),
    ...section(
      "What went out",
      listed(changesOf(summary), MAX_CAUSES, ({ name, change }) => `- ${code(name)}: ${code(change)}`),
    ),
    ...section(
      "Unfinished",
      listed(unfinished, MAX_WARNINGS, ({ name, state }) => `- ${code(name)}: ${state}`),
    ),
    ...section(
      "Warnings",
      listed(listedWarningsOf(summary), MAX_WARNINGS, (warning) => `- ${code(warning, 1000)}`),
    ),
    ...(retried.length > 0 ? [`${names(retried)} failed at first, and a later attempt succeeded.`] : []),
    ...(slowest.length > 0
      ? [`Slowest: ${slowest.map((it) => `${code(it.name)} ${formatDuration(it.durationMs)}`).join(", ")}.`]
      : []),
    ...(rows.length > 0 ? ["<details><summary>All objects</summary>", rows.join("\n"), "</details>"] : []),
  ];
  return `${blocks.join("\n\n")}\n`;
}

function describeCause(cause: RootCause): string {
  const { look, undo, change } = cause;
  const text = cut(
    linesOf({ ...cause, look: undefined, undo: undefined, change: undefined })
      .map(printable)
      .join("\n"),
    MAX_MESSAGE,
  );
  // A command that was cut would do something else, so a long one is left out.
  const command = (label: string, it = ""): string =>
    it && it.length <= MAX_LINE * 3 ? `${label}:\n\n${block("sh", printable(it))}` : "";
  const blocked = cause.blocked.length > 0 ? `Blocked ${names(cause.blocked)}.` : "";
  return [
    `**${code(cause.title)}**`,
    text && block("text", text),
    change && code(change),
    blocked,
    command("Look", look),
    command("Undo", undo),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function block(language: string, text: string): string {
  const fence = backticksFor(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

function section(title: string, items: readonly string[], separator = "\n"): string[] {
  return items.length > 0 ? [`#### ${title}`, items.join(separator)] : [];
}

function listed<Item>(items: readonly Item[], most: number, describe: (item: Item) => string): string[] {
  return [...items.slice(0, most).map(describe), ...(items.length > most ? [`- and ${items.length - most} more`] : [])];
}

function names(all: readonly string[]): string {
  return someOf(all.map((name, i) => (i < 3 ? code(name) : name)));
}

function code(outside: string, most = MAX_LINE): string {
  const text = cut(printable(outside), most).trim() || "…";
  const ticks = backticksFor(text, 1);
  const space = text.includes("`") ? " " : "";
  return ticks + space + text + space + ticks;
}

/** More than the text has in a row. */
function backticksFor(text: string, least: number): string {
  return "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map(({ length }) => length + 1)));
}

function cut(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

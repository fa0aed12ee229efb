import { printable } from "../../core/text.js";
import { afterOutcome, changesOf, listedWarningsOf, notablySlow, toneOf } from "../../report/headline.js";
import { retriesOf } from "../../report/notes.js";
import { underOwners } from "../../report/owners.js";
import { evidenceOf, mergeAlike, type RootCause } from "../../report/root-cause.js";
import type { Outcome, ProgressReport, Run } from "../../report/schema.js";
import { isAchieved } from "../../report/standing.js";
import { fullNameOf, type ObjectSummary, summaryOf } from "../../report/summary.js";
import { clipped, detailOf, someOf, stateOf } from "../../report/words.js";

const MARKS: Record<Outcome, string> = { Running: "⏳", Succeeded: "✅", Failed: "❌", Incomplete: "⚠️" };

// With these the text stays under GitHub's 1 MiB for a step summary, even at four bytes a character.
const MAX_LISTED = 20;
const MAX_MESSAGE = 4000;
const MAX_LINE = 300;
const MAX_OBJECTS = 200;

/**
 * A report for people, as GitHub-flavoured Markdown: the verdict, which run it was, root causes, warnings and objects.
 * Long lists end in a count, so it stays under 1 MiB. Outside text is always code, so it cannot link, mention or inject.
 */
export function toMarkdown(report: ProgressReport): string {
  return titledMarkdown(report, report.run?.title);
}

/** The same under any title, since a replayed log's reports name no run. */
export function titledMarkdown(report: ProgressReport, title: string | undefined): string {
  const summary = summaryOf(report);
  const { outcome, causes, unfinished, objects } = summary;
  const [slowest, rows] = [notablySlow(summary, code), objectLines(objects)];
  const changes = changesOf(summary).map(({ name, change }) => `- ${code(name)}: ${code(change)}`);
  const stopped = unfinished.map((it) => `- ${code(fullNameOf(it))}: ${it.state}`);
  const warnings = listedWarningsOf(summary).map((it) => `- ${codeOfAtMost(it, 1000)}`);

  const blocks = [
    `### ${MARKS[toneOf(summary)]} ${outcome}${afterOutcome(summary, code)}`,
    ...(title ? [describeRun(title, summary.run)] : []),
    ...section("Root causes", mergeAlike(causes).map(describeCause), "\n\n"),
    ...section("What went out", changes),
    ...section("Unfinished", stopped),
    ...section("Warnings", warnings),
    ...retriesOf(objects, code).map((note) => `${note}.`),
    ...(slowest ? [`Slowest: ${slowest}.`] : []),
    ...(rows.length > 0 ? ["<details><summary>All objects</summary>", rows.join("\n"), "</details>"] : []),
  ];
  return `${blocks.join("\n\n")}\n`;
}

function describeRun(title: string, { labels = {}, commit, url = "" }: Partial<Run> = {}): string {
  const pairs = Object.entries(labels).slice(0, MAX_LISTED);
  return [
    `Run ${code(title)}`,
    ...pairs.map(([key, value]) => code(`${key}=${value}`)),
    ...(commit ? [`commit ${code(commit.slice(0, 12))}`] : []),
    ...(/^https?:\/\/[\w.:/%-]{1,500}$/.test(url) ? [`[CI job](${url})`] : []),
  ].join(" · ");
}

/** Those in trouble come first, each under its owner. A release has a row for each attempt. */
function objectLines(objects: readonly ObjectSummary[]): string[] {
  const all = objects
    .toSorted((a, b) => Number(isAchieved(a.operation)) - Number(isAchieved(b.operation)))
    .flatMap((it) => (it.attempts ?? [it.operation]).map((operation) => ({ name: fullNameOf(it), operation })));
  const shown = underOwners(all.slice(0, MAX_OBJECTS), ({ operation }) => [operation]);
  const lines = shown.map(({ name, operation, depth = 0 }) => {
    const detail = detailOf(operation);
    return `${"  ".repeat(depth)}- ${code(name)}: ${stateOf(operation)}${detail && `, ${code(detail)}`}`;
  });
  return [...lines, ...moreThan(MAX_OBJECTS, all)];
}

function describeCause(cause: RootCause): string {
  const { look, undo, change } = cause;
  const text = clipped(evidenceOf(cause).map(printable).join("\n"), MAX_MESSAGE);
  // A command that was cut would do something else, so a long one is left out.
  const command = (label: string, it = ""): string =>
    it && it.length <= MAX_LINE * 3 ? `${label}:\n\n${block("sh", printable(it))}` : "";
  const blocked = cause.blocked.length > 0 ? `Blocked ${someOf(cause.blocked.map(code))}.` : "";
  const story = [`**${code(cause.title)}**`, text && block("text", text), change && code(change), blocked];
  return [...story, command("Look", look), command("Undo", undo)].filter(Boolean).join("\n\n");
}

function block(language: string, text: string): string {
  const fence = backticksFor(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

function section(title: string, items: readonly string[], separator = "\n"): string[] {
  const listed = [...items.slice(0, MAX_LISTED), ...moreThan(MAX_LISTED, items)];
  return items.length > 0 ? [`#### ${title}`, listed.join(separator)] : [];
}

function moreThan(most: number, { length }: readonly unknown[]): string[] {
  return length > most ? [`- and ${length - most} more`] : [];
}

function code(outside: string): string {
  return codeOfAtMost(outside, MAX_LINE);
}

function codeOfAtMost(outside: string, most: number): string {
  const text = clipped(printable(outside), most).trim() || "…";
  const ticks = backticksFor(text, 1);
  const space = text.includes("`") ? " " : "";
  return ticks + space + text + space + ticks;
}

/** More than the text has in a row. */
function backticksFor(text: string, least: number): string {
  return "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map(({ length }) => length + 1)));
}

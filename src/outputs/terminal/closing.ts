import { plural, printable } from "../../core/text.js";
import type { Colour, Paint } from "../../io/terminal.js";
import { labelOf } from "../../kube/identity.js";
import type { Operation, Outcome, ProgressReport } from "../../report/schema.js";
import { intentOf } from "../../report/standing.js";
import { type ObjectSummary, type RootCause, type Summary, summarize } from "../../report/summary.js";
import type { Timed } from "../../report/times.js";
import { detailOf, formatDuration, someOf, taskOf } from "../../report/words.js";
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
  const summary = summarize(report);
  const { outcome, causes, unfinished, warnings, slowest, stages } = summary;

  const quoted = (lines: readonly string[]): string[] =>
    lines.map((line) => `  ${paint("dim", "│")} ${printable(line)}`);
  const cause = ({ title, message, operation, blocked }: RootCause): string[] => {
    const lines = [
      ...(message ? message.split("\n") : []),
      ...(operation?.cause?.logs ?? []).map((line) => `log: ${line}`),
    ];
    const head = operation ? title : `${title}: ${lines.shift() ?? ""}`;
    const victims = blocked.length > 0 ? [`  ${paint("dim", "└ blocked")} ${printable(someOf(blocked))}`] : [];
    return [`${paint("red", "✗")} ${printable(head)}`, ...quoted(lines), ...victims];
  };
  const stopped = ({ name, state, operation }: ObjectSummary): string[] => [
    `${paint("yellow", "?")} ${printable(name)}: ${taskOf(operation)} ${state}`,
    ...quoted(detailOf(operation).split("\n").filter(Boolean)),
  ];
  const times = (title: string, items: readonly Timed[]): string[] => {
    const longest = items
      .filter((it) => it.durationMs >= 50)
      .sort((a, b) => b.durationMs - a.durationMs)
      .slice(0, 3);
    const text = longest.map(({ name, durationMs }) => `${printable(name)} ${formatDuration(durationMs)}`).join(", ");
    return text ? [`${paint("dim", title)} ${text}`] : [];
  };

  return [
    `${paint(["bold", OUTCOME_COLOURS[outcome]], outcome)}${tally(report, summary)}`,
    ...listed(causes, cause),
    ...listed(unfinished, stopped),
    ...listed(warnings, (warning) => [`${paint("yellow", "! warning:")} ${printable(warning)}`]),
    ...notes(summary, [...recovered.values()], exit).map((note) => `${paint("dim", "note:")} ${printable(note)}`),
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

function tally({ counts }: ProgressReport, { durationMs }: Summary): string {
  const { total, completed, failed, canceled } = counts;
  if (total === 0) return ": no operations";
  const parts = [
    `${completed} of ${plural(total, "operation")} completed`,
    failed && `${failed} failed`,
    canceled && `${canceled} canceled`,
  ];
  return `${durationMs ? ` after ${formatDuration(durationMs)}` : ""}: ${parts.filter(Boolean).join(", ")}`;
}

function notes(
  { outcome, objects, causes, unfinished }: Summary,
  recovered: Operation[],
  exit: Wrapped | undefined,
): string[] {
  const retried = objects.filter((it) => it.retried).map(({ name }) => name);
  const unexplained = [...causes, ...unfinished].some(({ operation: it }) => it?.category === "track" && !detailOf(it));
  const because =
    exit?.code && outcome === "Succeeded"
      ? `, which is why the command exited with code ${exit.code}`
      : ", which kpt counts as a failure";

  return [
    recovered.length > 0 && `${someOf(recovered.map(labelOf))} failed and then recovered${because}`,
    retried.length > 0 && `${someOf(retried)} failed at first, and a later attempt succeeded`,
    causes[0]?.operation?.reason === "Refused" && "--strict makes a refusal a failure",
    exit &&
      !exit.waited &&
      outcome === "Succeeded" &&
      isUnwatched(objects) &&
      "applied, but readiness was not checked: add --wait to check it",
    exit?.code === 0 &&
      !exit.waited &&
      outcome !== "Succeeded" &&
      "the command exited with code 0, but its output does not show success",
    unexplained &&
      !exit &&
      "the log does not say what the wait was stuck on; kpt says so if run with --show-status-events",
  ].filter((note) => typeof note === "string");
}

/** Whether something was applied for real, and nothing was waited for. */
function isUnwatched(objects: readonly ObjectSummary[]): boolean {
  const operations = objects.map(({ operation }) => operation);
  return (
    operations.every((it) => it.category !== "track") && operations.some((it) => intentOf(it) === "apply" && !it.dryRun)
  );
}

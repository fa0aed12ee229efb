import { plural, printable } from "../../core/text.js";
import type { Exit } from "../../io/child.js";
import type { Colour, Paint } from "../../io/terminal.js";
import type { Operation, Outcome, ProgressReport } from "../../report/schema.js";
import { type Cause, type Digest, digestOf } from "../../report/summary.js";
import type { Watcher } from "../watcher.js";
import { formatDuration, nameOf, stateOf, taskOf } from "../words.js";

export const OUTCOME_COLOURS: Record<Outcome, Colour> = {
  Running: "cyan",
  Succeeded: "green",
  Failed: "red",
  Incomplete: "yellow",
};

/** Longer lists end in a count. `--output json` has them whole. */
const LISTED = 20;

/** The digest that ends a run: the verdict, then root causes, warnings, and where the time went. */
export function closingLines({ report, recovered }: Watcher, exit: Exit | undefined, paint: Paint): string[] {
  if (!report) return [];
  const digest = digestOf(report);
  const { causes, warnings, blocked, interrupted, neverRan, retried, slowest, slowestStages } = digest;

  const entry = (mark: string, colour: Colour, { operation, blocked }: Cause): string[] => [
    `${paint(colour, mark)} ${printable(nameOf(operation))}: ${taskOf(operation)} ${operation.status === "Canceled" && !operation.reason ? "never ran" : stateOf(operation)}`,
    ...(operation.message?.split("\n") ?? []).map((line) => `  ${paint("dim", "│")} ${printable(line)}`),
    ...listed(blocked, (it) => [`  ${paint("dim", "└ blocked")} ${printable(nameOf(it))}`]),
  ];
  const alone = (operation: Operation): Cause => ({ operation, blocked: [] });
  const times = (title: string, items: [string, number][]): string[] =>
    items.length > 0
      ? [`${paint("dim", title)} ${items.map(([name, ms]) => `${printable(name)} ${formatDuration(ms)}`).join(", ")}`]
      : [];

  return [
    `${paint(["bold", OUTCOME_COLOURS[report.outcome]], report.outcome)}${summary(report, digest)}`,
    ...listed(causes, (cause) => entry("✗", "red", cause)),
    ...report.errors.flatMap((error) =>
      error
        .split("\n")
        .map((line, i) => `${i === 0 ? `${paint("red", "✗")} error:` : `  ${paint("dim", "│")}`} ${printable(line)}`),
    ),
    ...listed([...interrupted, ...neverRan], (it) => entry("?", "yellow", alone(it))),
    ...listed([...warnings, ...blocked.map(alone)], (cause) => entry("! warning:", "yellow", cause)),
    ...notes(report, digest, [...recovered.values()], retried, exit).map(
      (note) => `${paint("dim", "note:")} ${printable(note)}`,
    ),
    ...times(
      "slowest objects:",
      slowest.map(({ operation, duration }) => [nameOf(operation, true), duration]),
    ),
    ...times(
      "slowest stages:",
      slowestStages.map(({ name, duration }) => [name, duration]),
    ),
  ];
}

function listed<Item>(items: readonly Item[], lines: (item: Item) => string[]): string[] {
  return [
    ...items.slice(0, LISTED).flatMap(lines),
    ...(items.length > LISTED ? [`  and ${items.length - LISTED} more`] : []),
  ];
}

function summary({ counts }: ProgressReport, { span }: Digest): string {
  const { total, completed, failed, canceled } = counts;
  if (total === 0) return ": no operations";
  const parts = [
    `${completed} of ${plural(total, "operation")} completed`,
    failed && `${failed} failed`,
    canceled && `${canceled} canceled`,
  ];
  return `${span?.duration ? ` after ${formatDuration(span.duration)}` : ""}: ${parts.filter(Boolean).join(", ")}`;
}

function notes(
  report: ProgressReport,
  digest: Digest,
  recovered: Operation[],
  retried: Operation[],
  exit: Exit | undefined,
): string[] {
  const { outcome, errors } = report;
  const { causes, interrupted, neverRan, warnings } = digest;
  const names = (operations: Operation[]): string =>
    operations
      .slice(0, 3)
      .map((it) => nameOf(it))
      .join(", ") + (operations.length > 3 ? ` and ${operations.length - 3} more` : "");
  const unexplained = [...causes.map(({ operation }) => operation), ...interrupted].some(
    (it) => it.category === "track" && !it.message,
  );
  const because =
    exit?.code && outcome === "Succeeded"
      ? `, which is why the command exited with code ${exit.code}`
      : ", which kpt counts as a failure";

  return [
    recovered.length > 0 && `${names(recovered)} failed and then recovered${because}`,
    retried.length > 0 && `${names(retried)} failed at first, and a later attempt succeeded`,
    outcome === "Failed" &&
      causes.length + errors.length === 0 &&
      warnings.length > 0 &&
      "--strict makes a refusal a failure",
    exit?.signal && `the command was ended by ${exit.signal}`,
    exit?.code === 0 &&
      outcome !== "Succeeded" &&
      "the command exited with code 0, but its output does not show success",
    outcome === "Incomplete" &&
      !exit?.signal &&
      interrupted.length + neverRan.length === 0 &&
      "the input does not show a whole run: its end is missing, or an event was unreadable",
    unexplained && "the log does not say what the wait was stuck on; kpt says so if run with --show-status-events",
  ].filter((note) => typeof note === "string");
}

import { groupBy } from "../core/groups.js";
import { plural } from "../core/text.js";
import { brief } from "../kube/kinds/gitops/revision.js";
import { isInert } from "../kube/names.js";
import { isOnObject } from "./operation.js";
import type { Outcome } from "./schema.js";
import { isAchieved, isRemoval } from "./standing.js";
import { fullNameOf, type ObjectSummary, type Summary } from "./summary.js";
import { LEAST_SHOWN_MS } from "./times.js";
import { NOT_CHECKED } from "./vocabulary.js";
import { formatDuration, someOf } from "./words.js";

const asItIs = (text: string): string => text;

/** How a run stands, in a few words that count objects: `9 of 10 objects ready, 1 timed out`. `quote` marks outside text. */
export function headlineOf(summary: Summary, quote = asItIs): string {
  const { outcome, dryRun, objects: all, causes, shortened } = summary;
  if (shortened) return `shortened report: ${shortened.completed} of ${plural(shortened.total, "step")} done`;
  const objects = all.filter(({ operation }) => isOnObject(operation));
  const errors = causes.filter(({ operation }) => !operation).length;
  const releases = all
    .filter(({ operation, state }) => !isOnObject(operation) && (objects.length === 0 || state === "rolled back"))
    .map(({ name, state }) => `${quote(name)} ${state}`);
  const parts = [errors > 0 && plural(errors, "error"), someOf(releases, 5), ...tally(objects, summary)];
  const nothing = { Running: "starting", Succeeded: "nothing to do", Failed: "", Incomplete: "no object was seen" };
  const text = parts.filter(Boolean).join(", ") || nothing[outcome];
  return dryRun ? `dry run, so nothing was changed: ${text}` : text;
}

function tally(objects: readonly ObjectSummary[], { dryRun, outcome }: Summary): string[] {
  // "2 of 3 objects" counts what is being deployed. It counts deletions only in a teardown.
  const kept = objects.filter((it) => !isRemoval(it.operation));
  const main = kept.length > 0 ? kept : objects;
  const waited = kept.some(({ operation }) => operation.category === "track");
  const isReady = ({ operation: { category, Group, Kind } }: ObjectSummary): boolean =>
    category === "track" || (waited && isInert(Group, Kind));
  // What was only applied falls short of nothing in a run that has succeeded, so it is not counted apart.
  const mixed = outcome === "Succeeded" && kept.some((it) => isAchieved(it.operation) && !isReady(it));
  const live = !waited ? "applied" : mixed ? "ready or applied" : "ready";
  const goal = kept.length === 0 ? "deleted" : dryRun ? "accepted" : live;
  const wordOf = (object: ObjectSummary): string => {
    const { operation, state } = object;
    if (!isAchieved(operation)) return state;
    return isRemoval(operation) ? "deleted" : dryRun || mixed || isReady(object) ? goal : "applied";
  };

  const groups = groupBy(objects, (it) => [wordOf(it)]);
  const reached = groups.get(goal)?.length ?? 0;
  const rest = [...groups].filter(([word]) => word !== goal).map(([word, { length }]) => `${length} ${word}`);
  return main.length > 0 ? [`${reached} of ${plural(main.length, "object")} ${goal}`, ...rest] : [];
}

/** What follows the outcome on the line of a verdict: ` after 14s on context prod: 3 of 3 objects ready`. */
export function afterOutcome(summary: Summary, quote = asItIs): string {
  const { durationMs = 0, unchecked } = summary;
  const length = durationMs >= LEAST_SHOWN_MS ? ` after ${formatDuration(durationMs)}` : "";
  return `${length}${placeOf(summary, quote)}: ${headlineOf(summary, quote)}${unchecked ? `; ${NOT_CHECKED}` : ""}`;
}

/** The slowest objects with their times, if they took ten seconds or more. */
export function notablySlow({ slowest }: Summary, quote = asItIs): string {
  const notable = slowest.filter(({ durationMs }) => durationMs >= 10_000);
  return notable.map(({ name, durationMs }) => `${quote(name)} ${formatDuration(durationMs)}`).join(", ");
}

/** ` for main@9f3c2ab on context prod`, as far as either is known. */
export function placeOf({ contexts = [], revisions = [] }: Summary, quote = asItIs): string {
  const what = revisions.length > 0 ? ` for ${someOf(revisions.map(brief).map(quote))}` : "";
  return (
    what + (contexts.length > 0 ? ` on context${contexts.length > 1 ? "s" : ""} ${someOf(contexts.map(quote))}` : "")
  );
}

/** The warnings to list in a view, which has that of an unchecked run beside its verdict instead. */
export function listedWarningsOf({ warnings }: Summary): string[] {
  return warnings.filter((it) => it !== NOT_CHECKED);
}

/** Whose colour and mark a verdict has. Green would say that all is live, so an unchecked success does not get it. */
export function toneOf({ outcome, unchecked }: Pick<Summary, "outcome" | "unchecked">): Outcome {
  return outcome === "Succeeded" && unchecked ? "Incomplete" : outcome;
}

/** The verdict where there is no room for a sentence: `Succeeded, not checked`. */
export function briefVerdictOf({ outcome, unchecked }: Pick<Summary, "outcome" | "unchecked">): string {
  return unchecked && outcome !== "Running" ? `${outcome}, not checked` : outcome;
}

/** The objects that went out and are ready, each with what changed. With several contexts, each says its own. */
export function changesOf({ objects }: Summary): { name: string; change: string }[] {
  return objects.flatMap((it) =>
    it.change && isAchieved(it.operation) ? { name: fullNameOf(it), change: it.change } : [],
  );
}

import { plural } from "../core/text.js";
import { brief } from "../kube/kinds/gitops/revision.js";
import { isInert } from "../kube/names.js";
import { isOnObject } from "./operation.js";
import type { Outcome } from "./schema.js";
import { intentOf, isAchieved } from "./standing.js";
import { fullNameOf, type ObjectSummary, type Summary } from "./summary.js";
import { LEAST_SHOWN_MS } from "./times.js";
import { NOT_CHECKED } from "./vocabulary.js";
import { formatDuration, someOf } from "./words.js";

/** How a run stands, in a few words that count objects: `9 of 10 objects ready, 1 timed out`. `quote` marks outside text. */
export function headlineOf(summary: Summary, quote = (text: string) => text): string {
  const { outcome, dryRun, objects: all, causes, shortened } = summary;
  if (shortened) return `shortened report: ${shortened.completed} of ${plural(shortened.total, "step")} done`;
  const objects = all.filter(({ operation }) => isOnObject(operation));
  const errors = causes.filter(({ operation }) => !operation).length;
  const releases = all.filter(
    (it) => !isOnObject(it.operation) && (objects.length === 0 || it.state === "rolled back"),
  );
  const parts = [
    ...(errors > 0 ? [plural(errors, "error")] : []),
    ...(releases.length > 0
      ? [
          someOf(
            releases.map(({ name, state }) => `${quote(name)} ${state}`),
            5,
          ),
        ]
      : []),
    ...tally(objects, summary),
  ];
  const nothing = { Running: "starting", Succeeded: "nothing to do", Failed: "", Incomplete: "no object was seen" };
  const text = parts.join(", ") || nothing[outcome];
  return dryRun ? `dry run, so nothing was changed: ${text}` : text;
}

function tally(objects: readonly ObjectSummary[], { dryRun, outcome }: Summary): string[] {
  const isRemoval = ({ operation }: ObjectSummary): boolean => /^(?:delete|absence)$/.test(intentOf(operation));
  // "2 of 3 objects" counts what is being deployed. It counts deletions only in a teardown.
  const kept = objects.filter((it) => !isRemoval(it));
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
    return isRemoval(object) ? "deleted" : dryRun || mixed || isReady(object) ? goal : "applied";
  };

  const counts = new Map<string, number>();
  for (const word of objects.map(wordOf)) counts.set(word, (counts.get(word) ?? 0) + 1);
  const reached = counts.get(goal) ?? 0;
  counts.delete(goal);
  const rest = [...counts].map(([word, count]) => `${count} ${word}`);
  return main.length > 0 ? [`${reached} of ${plural(main.length, "object")} ${goal}`, ...rest] : [];
}

/** ` after 14s`, or nothing if it took no time that shows. */
export function lengthOf({ durationMs = 0 }: Summary): string {
  return durationMs >= LEAST_SHOWN_MS ? ` after ${formatDuration(durationMs)}` : "";
}

/** ` for main@9f3c2ab on context prod`, as far as either is known. */
export function placeOf({ contexts = [], revisions = [] }: Summary, quote = (text: string) => text): string {
  const what = revisions.length > 0 ? ` for ${someOf(revisions.map(brief).map(quote))}` : "";
  return (
    what + (contexts.length > 0 ? ` on context${contexts.length > 1 ? "s" : ""} ${someOf(contexts.map(quote))}` : "")
  );
}

/** What ends the line of a verdict if readiness was not checked, and otherwise nothing. */
export function caveatOf({ unchecked }: Summary): string {
  return unchecked ? `; ${NOT_CHECKED}` : "";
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

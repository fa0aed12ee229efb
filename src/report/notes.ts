import { groupBy } from "../core/groups.js";
import { labelOf } from "../kube/identity.js";
import type { Operation, ProgressReport } from "./schema.js";
import { fullNameOf, type ObjectSummary, type Summary } from "./summary.js";
import { someOf } from "./words.js";

/** What only the process that followed a run knows, since the final report does not hold it. */
export interface Circumstances {
  /** The waits that failed and then recovered. */
  recovered?: readonly Operation[];
  /** How the wrapped command ended, and whether the cluster was asked about readiness after it. */
  exit?: { code: number | null; waited: boolean };
}

/** What a later attempt made up for. `quote` marks outside text. */
export function retriesOf(objects: readonly ObjectSummary[], quote = (text: string) => text): string[] {
  const how = ({ attempts }: ObjectSummary): string =>
    attempts?.some(({ reason }) => reason === "RolledBack") ? "was rolled back" : "failed";
  return [...groupBy(objects, (it) => (it.retried ? [how(it)] : []))].map(
    ([words, group]) => `${someOf(group.map(fullNameOf).map(quote))} ${words} at first, and a later attempt succeeded`,
  );
}

/** The closing notes of an ended run: what its verdict alone would leave a reader to misjudge. */
export function notesOf(
  { operations }: ProgressReport,
  { outcome, objects, causes, unfinished }: Summary,
  { recovered = [], exit }: Circumstances = {},
): string[] {
  // kpt, which alone has an inventory, says what it waits for only if it is asked to.
  const unexplained =
    !exit &&
    [...causes, ...unfinished].some(({ operation: it }) => it?.category === "track") &&
    operations.some(({ category, verb }) => category === "release" && !verb) &&
    !operations.some(({ category, message }) => category === "track" && message);
  const exitMisleads = exit?.code === 0 && !exit.waited && outcome !== "Succeeded";
  const because =
    exit?.code && outcome === "Succeeded"
      ? `, which is why the command exited with code ${exit.code}`
      : ", which kpt counts as a failure";

  return [
    recovered.length > 0 && `${someOf(recovered.map(labelOf))} failed and then recovered${because}`,
    ...retriesOf(objects),
    causes[0]?.operation?.reason === "Refused" && "--strict makes a refusal a failure",
    exitMisleads && "the command exited with code 0, but its output does not show success",
    unexplained && "the log does not say what the wait was stuck on; kpt says so if run with --show-status-events",
  ].filter((note) => typeof note === "string");
}

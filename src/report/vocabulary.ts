/** What code needs of the report's schema at run time. It stands apart so that a browser need not load zod. */
import type { Operation, OperationType, ProgressReport } from "./schema.js";

export const TYPES = {
  meta: ["StageStart", "StageEnd"],
  resource: ["Create", "Update", "Apply", "Recreate", "Delete", "NoOp"],
  track: ["TrackReadiness", "TrackPresence", "TrackAbsence"],
  release: ["CreateRelease", "UpdateRelease", "DeleteRelease"],
} as const;

export const OUTCOMES = ["Running", "Succeeded", "Failed", "Incomplete"] as const;

export const CATEGORY_OF = Object.fromEntries(
  Object.entries(TYPES).flatMap(([category, types]) => types.map((type) => [type, category])),
) as Record<OperationType, Operation["category"]>;

/** The most errors, and the most warnings, that a report lists. The first are kept: they are the likelier cause. */
export const MAX_LISTED = 100;

/**
 * The warning of a run that applied something and did not wait for it. Saved and published reports are known by these
 * very words, so they must not change.
 */
export const NOT_CHECKED = "readiness was not checked, as the run did not wait";

/** The `unchecked` field of a report's summaries. It is undefined, and never false, so that JSON leaves it out. */
export function uncheckedIn({ warnings }: Pick<ProgressReport, "warnings">): true | undefined {
  return warnings?.includes(NOT_CHECKED) || undefined;
}

/** An operation's keys, in the schema's order. */
export const OPERATION_KEYS = Object.keys({
  ...{ Group: 0, Version: 0, Kind: 0, name: 0, namespace: 0, type: 0, iteration: 0, id: 0, category: 0, status: 0 },
  ...{ dependsOn: 0, reason: 0, message: 0, blockedBy: 0, startedAt: 0, finishedAt: 0 },
  ...{ verb: 0, dryRun: 0, scope: 0, cause: 0, rollout: 0, clearedBy: 0 },
} satisfies Record<keyof Operation, 0>) as (keyof Operation)[];

/** The reasons of causes in a container that has not ended, and whose log may yet say why. */
export const OF_RUNNING_CONTAINER: RegExp = /^(?:Unhealthy|PodInitializing)$/;

/** What code needs of the report's schema at run time. It stands apart so that a browser need not load zod. */

export const TYPES = {
  meta: ["StageStart", "StageEnd"],
  resource: ["Create", "Update", "Apply", "Recreate", "Delete", "NoOp"],
  track: ["TrackReadiness", "TrackPresence", "TrackAbsence"],
  release: ["CreateRelease", "UpdateRelease", "DeleteRelease"],
} as const;

/** Each reason for a status, and the state that it is shown as. `Error` adds nothing to its status, so it is not here. */
export const REASONS = {
  Unchanged: "unchanged",
  Skipped: "skipped",
  Refused: "refused",
  DependencyFailed: "blocked",
  Invalid: "invalid",
  Unconfirmed: "not confirmed",
  Unchecked: "not checked",
  Unfinished: "on its way",
  Held: "held up",
  Timeout: "timed out",
  Interrupted: "interrupted",
  Superseded: "superseded",
  Paused: "paused",
  RolledBack: "rolled back",
} as const;

export const OUTCOMES = ["Running", "Succeeded", "Failed", "Incomplete"] as const;

/** The most errors, and the most warnings, that a report lists. The first are kept: they are the likelier cause. */
export const MAX_LISTED = 100;

/**
 * The warning of a run that applied something and did not wait for it. Saved and published reports are known by these
 * very words, so they must not change.
 */
export const NOT_CHECKED = "readiness was not checked, as the run did not wait";

/** The first line of a wrapped deploy's plain view. By it a saved log is known to be cut if it has no verdict. */
export const WRAPPER_BANNER = "kube-progress: running the command";

/** The `unchecked` field of a report's summaries. It is undefined, and never false, so that JSON leaves it out. */
export function uncheckedIn({ warnings }: { readonly warnings?: readonly string[] | undefined }): true | undefined {
  return warnings?.includes(NOT_CHECKED) || undefined;
}

/** The reasons of causes in a container that has not ended, and whose log may yet say why. */
export const OF_RUNNING_CONTAINER: RegExp = /^(?:Unhealthy|PodInitializing)$/;

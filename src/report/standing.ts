import { isOnObject, isOnRelease } from "./operation.js";
import type { Operation, Outcome, ProgressReport } from "./schema.js";

/** What keeps an outcome from being Succeeded. */
export type Flaw = "Failed" | "Incomplete";

/** The outcome of a run that is over. A failure that stands outweighs any doubt that all of the run was seen. */
export function outcomeOf({ failed, inDoubt }: { failed: boolean; inDoubt: boolean }): Outcome {
  if (failed) return "Failed";
  return inDoubt ? "Incomplete" : "Succeeded";
}

/** The verbs that the verdict tells apart. */
export const PRUNE = "prune";
export const ROLLBACK = "rollout undo";
export const HOOK = "hook";
/** An install and an upgrade are the same work. */
export const HELM_VERBS = {
  install: "release",
  upgrade: "release",
  rollback: "rollback",
  uninstall: "uninstall",
} as const;

export const ROLLED_BACK = "rolled back: the new version is not live";

export function isRollback({ verb }: Operation): boolean {
  return verb === ROLLBACK || verb === HELM_VERBS.rollback;
}

/** The reason of a planned object that the applier may or may not have tried. */
export const UNCONFIRMED = "Unconfirmed";

/** Whether the verdict goes by it: work on an object, or on a named release. An inventory's update is neither. */
export function isJudged(operation: Operation): boolean {
  return isOnObject(operation) || isOnRelease(operation);
}

/** Whether all of the run was only rehearsed. */
export function isDryRun({ operations }: ProgressReport): boolean {
  return operations.some(isJudged) && operations.every((it) => it.dryRun || !isJudged(it));
}

/** Whether a Failed operation with this reason only fell short of its end, so that it may yet turn out well. */
export function isUndecided(reason: string | undefined): boolean {
  return reason === "Interrupted" || reason === "Unfinished" || reason === "Held";
}

/** What the operation does to the outcome, unless it has been cleared. */
export function flawOf({ type, category, status, reason }: Operation, strict = false): Flaw | undefined {
  if (status === "Failed") return isUndecided(reason) ? "Incomplete" : "Failed";
  if (reason === "Refused" && strict) return "Failed";
  const neverApplied =
    status === "Canceled" && (!reason || reason === UNCONFIRMED) && category === "resource" && type !== "Delete";
  return neverApplied ? "Incomplete" : undefined;
}

/**
 * The flaw that a report with this outcome still has by the operation. A failure that was made up for can lack `clearedBy`:
 * in a stream that was cut during the retry, and in a saved report of the first release. Their outcomes overrule it.
 */
export function standingFlawOf(operation: Operation, outcome: Outcome): Flaw | undefined {
  const flaw = operation.clearedBy || outcome === "Succeeded" ? undefined : flawOf(operation);
  return flaw === "Failed" && outcome === "Incomplete" ? undefined : flaw;
}

/** Whether it did what it set out to do. A skip did not. */
export function isAchieved({ status, reason }: Operation): boolean {
  return status === "Completed" && reason !== "Skipped" && reason !== "Refused" && reason !== "Unchecked";
}

/** Whether a success makes up for an earlier failure on the same object. */
export function clears(success: Operation, failure: Operation): boolean {
  const [done, wanted] = [intentOf(success), intentOf(failure)];
  // A prune means that the object has left the package, so its failed apply or wait no longer matters.
  if (success.verb === PRUNE && wanted !== "absence") return true;
  if (done !== wanted) return false;
  if (done === "delete") return true;
  if (success.category === "release") return success.verb === HELM_VERBS.upgrade || success.verb === failure.verb;
  if (done === "apply") {
    if (failure.reason === "RolledBack") return success.verb === undefined || success.verb.startsWith("set ");
    return success.verb === failure.verb;
  }
  // `kubectl wait` can be met by the old pods of a rollout that failed, so it makes up only for a wait like itself.
  const [met, missed] = [success.verb ?? "", failure.verb ?? ""];
  if (!met.startsWith("wait") || done === "absence") return true;
  return missed.startsWith("wait") && (met === missed || met === "wait" || missed === "wait");
}

export function intentOf({ category, type }: Operation): "apply" | "delete" | "readiness" | "absence" {
  if (category === "track") return type === "TrackAbsence" ? "absence" : "readiness";
  return type === "Delete" || type === "DeleteRelease" ? "delete" : "apply";
}

export function isRemoval({ type }: Operation): boolean {
  return type === "Delete" || type === "DeleteRelease" || type === "TrackAbsence";
}

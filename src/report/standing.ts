import { isOnObject } from "./operation.js";
import type { Operation } from "./schema.js";

/** What keeps an outcome from being Succeeded. */
export type Flaw = "Failed" | "Incomplete";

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
  return isOnObject(operation) || (operation.category === "release" && operation.verb !== undefined);
}

/** What the operation does to the outcome, unless it has been cleared. */
export function flawOf({ type, category, status, reason }: Operation, strict = false): Flaw | undefined {
  if (status === "Failed") return reason === "Interrupted" || reason === "Unfinished" ? "Incomplete" : "Failed";
  if (reason === "Refused" && strict) return "Failed";
  const neverApplied =
    status === "Canceled" && (!reason || reason === UNCONFIRMED) && category === "resource" && type !== "Delete";
  return neverApplied ? "Incomplete" : undefined;
}

/** Whether it did what it set out to do. A skip did not. */
export function isAchieved({ status, reason }: Operation): boolean {
  return status === "Completed" && reason !== "Skipped" && reason !== "Refused" && reason !== "Unchecked";
}

export type Intent = "apply" | "delete" | "readiness" | "absence";

export function intentOf({ category, type }: Operation): Intent {
  if (category === "track") return type === "TrackAbsence" ? "absence" : "readiness";
  return type === "Delete" || type === "DeleteRelease" ? "delete" : "apply";
}

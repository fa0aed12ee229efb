import type { Progress } from "../engine/model/change.js";
import { parseObjMetadata } from "../kube/identity.js";
import { PRUNE } from "../report/standing.js";
import type { ActionEvent, EventOf } from "./event.js";
import type { Roster } from "./roster.js";

const DONE: Progress = { status: "Completed" };

const SUCCESSES: Partial<Record<ActionEvent["operation"], Progress>> = {
  Created: { status: "Completed", type: "Create" },
  Configured: { status: "Completed", type: "Update" },
  Unchanged: { status: "Completed", type: "NoOp", reason: "Unchanged" },
  ServersideApplied: DONE,
  Successful: DONE,
  Pruned: DONE,
  Deleted: DONE,
};

export const WAIT_RESULTS = {
  Pending: { status: "Progressing" },
  Successful: { status: "Completed" },
  Reconciled: { status: "Completed" },
  Failed: { status: "Failed", reason: "Error" },
  Timeout: { status: "Failed", reason: "Timeout" },
  Skipped: { status: "Canceled", reason: "Skipped", message: "" },
} satisfies Record<EventOf<"wait">["operation"], Progress>;

/** The wanted change did not happen. An ownership skip of a prune or delete is benign: the object is another's. */
const REFUSED =
  /^(?:inventory policy prevented actuation \(strategy: Apply|namespace still in use|dependen(?:cy|t) scheduled for)/;
const CONSEQUENCE = /^dependen(?:cy|t) (?:\w{1,16} ){0,2}(?:failed|skipped|timeout): "?([^\s"]{0,1024})/;

/** What an apply, prune or delete event makes of its operation, or nothing if it holds no result. */
export function resultOf(event: ActionEvent, roster: Roster): Progress | undefined {
  const { operation, error } = event;
  if (operation === "Skipped" || operation === "PruneSkipped" || operation === "DeleteSkipped") {
    return skipOf(error || ("reason" in event && event.reason) || "", roster);
  }
  // Before cli-utils v0.30 no enum value means failure: an error does.
  if (operation === "Failed" || error !== undefined) return { status: "Failed", reason: "Error", message: error };
  return SUCCESSES[operation];
}

function skipOf(message: string, roster: Roster): Progress {
  const [consequence, cause = ""] = CONSEQUENCE.exec(message) ?? [];
  if (!consequence)
    return { status: "Completed", type: "NoOp", reason: REFUSED.test(message) ? "Refused" : "Skipped", message };
  const identifier = parseObjMetadata(cause);
  const namesakes = identifier && roster.namesakes(identifier);
  const blocker =
    identifier &&
    (namesakes?.find(identifier) ??
      namesakes?.members.find((it) => it.result !== "Done" || it.waitStatus === "Failed"));
  const blockedBy = blocker?.waitStatus === "Failed" ? blocker.trackKey : blocker?.actionKey;
  return { status: "Canceled", reason: "DependencyFailed", message, blockedBy };
}

/** The result of a planned object that the run turned out to have no cause to act on. */
export const EXCUSED: Progress = { status: "Canceled", reason: "Skipped" };

/** A `replace` is an apply like any other. */
export function verbOf(event: ActionEvent): string | undefined {
  if (event.type !== "apply") return event.type === "prune" ? PRUNE : undefined;
  return event.verb?.startsWith("replace") ? undefined : event.verb;
}

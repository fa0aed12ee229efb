/** Turns a judgement into what a report says of its wait. */

import type { Progress } from "../../engine/model/change.js";
import { type Finding, toCause } from "../../kube/finding.js";
import type { Judgement, Target } from "../../kube/judgement/terms.js";
import { commitIn } from "../../kube/kinds/gitops/revision.js";
import { POD } from "../../kube/kinds/kind.js";
import type { KubeObject } from "../../kube/objects.js";
import { cleanLog, cleanMessage } from "../../kube/redact/index.js";
import { OF_RUNNING_CONTAINER } from "../../report/vocabulary.js";
import type { Look } from "./look.js";
import { rolloutOf, runningOf } from "./rollout.js";

const LOG_LINES = 20;
const MAX_REVISION_BYTES = 500;

const STATUSES: Record<Judgement["state"], Progress> = {
  Ready: { status: "Completed" },
  Unknown: { status: "Completed", reason: "Unchecked" },
  Ignored: { status: "Canceled", reason: "Skipped" },
  Progressing: { status: "Progressing" },
  Missing: { status: "Progressing" },
  Held: { status: "Failed", reason: "Held" },
  Failed: { status: "Failed", reason: "Error" },
  RolledBack: { status: "Failed", reason: "RolledBack" },
  Overtaken: { status: "Failed", reason: "Interrupted" },
  Unwritten: { status: "Failed", reason: "Interrupted" },
};

/** The status, message and cause. With `once` there is no later look, so an object that is not ready has failed. */
export function progressOf({ state, message, finding: found }: Judgement, once = false): Progress {
  const finding = once && found?.benign ? undefined : found;
  const ended: Progress = { status: "Failed", reason: finding || state === "Missing" ? "Error" : "Unfinished" };
  const open = STATUSES[state].status === "Progressing";
  return {
    message: found && !finding ? toCause(found).message : message,
    cause: finding ? toCause(finding) : null,
    ...(once && open ? ended : STATUSES[state]),
  };
}

/** {@link progressOf}, with the container's log and what is going out. `earlier` is what this gave last time. */
export function accountOf(
  judgement: Judgement,
  object: KubeObject | undefined,
  look: Look,
  { logs, final }: { logs: boolean; final: boolean },
  earlier: Progress = {},
): Progress {
  const { state, finding, delivery } = judgement;
  const progress = progressOf(judgement, look.cluster.settings.once);
  const isOurVersion = !!delivery || (state !== "RolledBack" && state !== "Overtaken" && state !== "Unwritten");
  // A rollback, or Helm's own clean-up, takes away the pods that said why the tool's wait failed.
  const cause = final ? null : earlier.cause;
  if (!isOurVersion) return { ...progress, cause, rollout: earlier.rollout && {} };
  if (state === "Missing") return { ...progress, cause };

  const lines = logs && finding ? logOf(finding, look) : [];
  // While a log cannot be read, the lines that were read before stay.
  const shown = lines ?? earlier.cause?.logs;
  return {
    running: object && look.quietly(() => runningOf(object, look)),
    ...progress,
    cause: progress.cause && shown?.length ? { ...progress.cause, logs: shown } : progress.cause,
    rollout: delivery
      ? rolloutOfOwner(delivery)
      : object && look.quietly(() => rolloutOf(object, look, state === "Ready", earlier.rollout?.previous)),
  };
}

/** Whether the object, or the pod that holds its cause, has been deleted. One that is yet to be made is not gone. */
export function isGone(target: Target, { finding }: Judgement, look: Look): boolean {
  const [store, { namespace, name }] = [look.objects(target, target.namespace), target];
  if (!store?.get(namespace, name)) return !target.absence && !!(finding || store?.getGone(namespace, name));
  const pod = finding?.source.kind === POD.kind ? finding.source.metadata : undefined;
  return !!pod && !look.objects(POD, pod.namespace ?? "")?.get(pod.namespace ?? "", pod.name);
}

/** Reverting the sought commit would not undo a later one, whose fault it may be. */
function rolloutOfOwner({ revision, sought }: NonNullable<Judgement["delivery"]>): Progress["rollout"] {
  const source = revision?.name ?? sought?.commit ?? sought?.given;
  const undoable = !!sought?.commit && !!revision && !revision.isLater && !!commitIn(revision.name);
  return source ? { source: cleanMessage(source, MAX_REVISION_BYTES), ...(undoable && { undoable }) } : {};
}

/** The end of the log that tells of a cause. Undefined if it cannot be read. */
function logOf({ source, container, crashes, reason }: Finding, look: Look): string[] | undefined {
  if (!container || !(crashes || OF_RUNNING_CONTAINER.test(reason))) return [];
  const log = look.log(source, container);
  return log === undefined ? undefined : cleanLog(log, LOG_LINES);
}

/** Whether a deploy of one object is live: a pure function of the target, the objects seen, and the time. */

import { causeOf, deletionCause, fullCauseOf } from "../causes/cause.js";
import type { Finding } from "../finding.js";
import type { Blocker } from "../kinds/gitops/delivery.js";
import { brief, soughtOf } from "../kinds/gitops/revision.js";
import { entryOf, revisionsOf, standingOf } from "../kinds/index.js";
import { changedAt, createdAt, describeObject, type KubeObject, readObject } from "../objects.js";
import { eventsOf, lookUp, type Surroundings } from "../surroundings.js";
import { whyUnwritten } from "./evidence.js";
import { interferenceWith } from "./interference.js";
import { whyUnsettled } from "./settling.js";
import type { Criteria, Judgement, Target } from "./terms.js";

/** A failure that is older than the deploy gets this long to mend, since the deploy may be its cure. */
const MEND_MS = 60_000;
/** An operator may take this long to look at a new resource, and only then refuse it. */
const FIRST_STATUS_MS = 30_000;
const ENDINGS =
  /^(?:Completed|BackoffLimitExceeded|DeadlineExceeded|PodFailurePolicy|MaxFailedIndexesExceeded|FailedIndexes)$/;

export const IGNORED: Judgement = { state: "Ignored", message: "" };
export const MISSING: Judgement = { state: "Missing", message: "Not found" };

export function judge(target: Target, around: Surroundings, criteria: Criteria): Judgement {
  const store = around.objects(target, target.namespace);
  const object = store?.get(target.namespace, target.name);
  const gone = store?.getGone(target.namespace, target.name);
  if (object?.metadata.annotations?.["kube-progress/wait"] === "false") return IGNORED;
  if (target.absence) return judgeAbsence(target, around, object, gone);

  if (!object || object.metadata.deletionTimestamp) {
    const last = object ?? gone;
    const end = entryOf(target)?.runsToEnd ? endOf(target, around, last) : undefined;
    if (end) return end;
    if (target.writtenAt !== undefined || (last && !object))
      return { state: "Overtaken", message: last ? "it was deleted" : "it is not in this cluster, or was deleted" };
    if (!object) return MISSING;
    return { state: "Progressing", message: "Terminating", finding: deletionCause(object) ?? causeOf(object, around) };
  }
  if (target.rewritten && isReverted(object, around))
    return { state: "RolledBack", message: "the earlier version was put back: the new version is not live" };
  const interference = interferenceWith(object, target, around);
  if (interference) return interference;
  const unwritten = target.claim && whyUnwritten(object, target.claim);
  if (unwritten) return { state: "Unwritten", message: unwritten };
  const judgement =
    judgeOwner(object, target, around, criteria) ?? judgeLive(object, around, criteria, target.hasStatus);
  return withTimeToMend(judgement, target, around, criteria);
}

/** While an owner is still writing its objects, what went wrong before it began belongs to an earlier revision. */
export function withoutEarlierTrouble(judgement: Judgement, live?: KubeObject, began?: number): Judgement {
  const { state, finding } = judgement;
  if (began === undefined || state === "Ready" || state === "Ignored" || state === "Unknown") return judgement;
  const isNew = finding ? createdAt(finding.source) >= began : state === "Held" && !!live && changedAt(live) >= began;
  return isNew ? judgement : { state: "Progressing", message: "", delivery: judgement.delivery };
}

/** An old failure counts as hopeless once its time to mend is up. A Job that has failed stays so. */
function withTimeToMend(judgement: Judgement, target: Target, around: Surroundings, criteria: Criteria): Judgement {
  const { finding } = judgement;
  if (!finding?.old) return judgement;
  const mayMend =
    criteria.letsMend && !entryOf(target)?.runsToEnd && !around.hasPassed((target.writtenAt ?? around.since) + MEND_MS);
  return mayMend ? { ...judgement, state: "Progressing" } : { ...judgement, finding: { ...finding, hopeless: true } };
}

function judgeAbsence({ writtenAt }: Target, around: Surroundings, object?: KubeObject, gone?: KubeObject): Judgement {
  const isNew = (it: KubeObject): boolean => createdAt(it) >= around.since;
  // A StatefulSet gives a deleted pod's name to its replacement.
  const isReplacement = object && writtenAt !== undefined && isNew(object) && !object.metadata.deletionTimestamp;
  if (object && !isReplacement) {
    const message = object.metadata.deletionTimestamp ? "Terminating" : "It still exists";
    return { state: "Progressing", message, finding: deletionCause(object) };
  }
  // A script that tidies away its own Job may not have looked at how that ended.
  const end = gone && isNew(gone) && entryOf(gone)?.runsToEnd ? standingOf(gone, around) : undefined;
  const warnings =
    gone && end?.state === "Failed" ? [`${describeObject(gone)} had failed when it was deleted: ${end.message}`] : [];
  return { state: "Ready", message: "", warnings };
}

/** Whether it is back at a template from before the deploy, having had a new one meanwhile. */
function isReverted(object: KubeObject, around: Surroundings): boolean {
  const [isNew, ...wereNew] = revisionsOf(object, around).map((it) => createdAt(it.record) >= around.since);
  return !isNew && wereNew.includes(true);
}

function judgeLive(object: KubeObject, around: Surroundings, criteria: Criteria, hasStatus = true): Judgement {
  const { state, reason, message, caveat, held } = standingOf(object, around, criteria.health);
  if (held) return { state: "Held", message };
  if (state === "Failed" || state === "Progressing")
    return { state, message, finding: fullCauseOf(object, around, criteria.health) };
  const unsettled = whyUnsettled(object, around, criteria);
  if (unsettled) return { state: "Progressing", message: unsettled, finding: causeOf(object, around) };
  const isNew = hasStatus && reason === "NoStatus" && createdAt(object) >= around.since;
  if (state === "Unknown" && isNew && !criteria.isLastLook && !around.hasPassed(createdAt(object) + FIRST_STATUS_MS))
    return { state: "Progressing", message: "Its controller has not written a status yet" };
  if (state === "Unknown" && (hasStatus || reason !== "NoStatus")) return { state, message };
  return { state: "Ready", message: "", warnings: caveat ? [`${describeObject(object)} ${caveat}`] : [] };
}

/** A Job may delete itself as it ends. Its last sighting says how that went, or else its Events. */
function endOf(target: Target, around: Surroundings, last?: KubeObject): Judgement | undefined {
  const seen = last && judgeLive(last, around, {});
  if (seen && seen.state !== "Progressing") return seen;
  const since = last ? 0 : around.since;
  const event = eventsOf(last ?? target, around).findLast(({ time, reason }) => time >= since && ENDINGS.test(reason));
  if (!event?.warning) return event && { state: "Ready", message: "" };
  const source = last ?? readObject({ metadata: target }, target);
  const finding = { ...seen?.finding, reason: event.reason, message: event.message, source, hopeless: true };
  return { state: "Failed", message: event.message, finding };
}

/** Judges an owner, and nothing else, by its controller's share of a deploy. The objects that it stands for are judged apart. */
function judgeOwner(object: KubeObject, target: Target, around: Surroundings, criteria: Criteria): Judgement | null {
  const owner = entryOf(object)?.owner;
  if (!owner) return null;
  const sought = target.sought && soughtOf(owner.upstreamsOf(object, around), target.sought);
  const delivery = owner.deliveryOf(object, around, sought);
  const { revision, caveat } = delivery;
  const own = standingOf(object, around, criteria.health);
  let { blocker } = delivery;
  // If the delivery has a caveat, a status that is not ready is about a later revision, and does not count.
  if (own.state !== "Ready" && own.state !== "Unknown" && !caveat)
    blocker ??= {
      step: "health",
      message: own.message,
      finding: own.trouble && causeOf(object, around, criteria.health),
    };

  const caveats = blocker ? [] : [caveat, own.caveat];
  if (revision?.isLater && sought?.commit)
    caveats.unshift(`has ${brief(revision.name)}, a later commit that contains ${brief(sought.commit)}`);
  const warnings = caveats.flatMap((it) => (it ? `${describeObject(object)} ${it}` : []));
  const facts = { delivery: { ...delivery, sought }, warnings };
  if (!blocker) return { state: "Ready", message: "", ...facts };

  const { step, message, doubt, end } = blocker;
  const finding = causeOfBlocker(blocker, around);
  const why = [message || own.message || "its controller has not reported", doubt].filter(Boolean).join("; ");
  if (end && end !== "Held") return { state: end, message: why, finding, ...facts };
  // To fail it for lateness would be a guess, as the revision that is live may contain the one sought.
  const isHeld = end === "Held" || (criteria.isLastLook && !!doubt && !finding);
  return { state: isHeld ? "Held" : "Progressing", message: `Awaiting ${step}: ${why}`, finding, ...facts };
}

/** A hook's own cause says more than the controller's, which alone knows whether it will try again. */
function causeOfBlocker({ hook, finding }: Blocker, around: Surroundings): Finding | undefined {
  const job = hook && lookUp(hook, around);
  const cause = job && causeOf(job, around);
  if (!cause || cause.benign) return finding;
  const message = `hook ${describeObject(job)}: ${cause.message}`;
  return { ...cause, message, hopeless: finding?.hopeless, old: finding?.old };
}

import { causeOf } from "../causes/cause.js";
import type { Finding } from "../finding.js";
import type { Blocker, Owner } from "../kinds/gitops/delivery.js";
import { brief, type Sought, soughtOf } from "../kinds/gitops/revision.js";
import { standingOf } from "../kinds/index.js";
import { describeObject, type KubeObject } from "../objects.js";
import { lookUp, type Surroundings } from "../surroundings.js";
import type { Criteria, Judgement } from "./terms.js";

/** Judges the controller's own share of a deploy. The objects that it stands for are judged apart. */
export function judgeOwner(
  object: KubeObject,
  owner: Owner,
  asked: Sought | undefined,
  around: Surroundings,
  { health, isLastLook }: Criteria,
): Judgement {
  const sought = asked && soughtOf(owner.upstreamsOf(object, around), asked);
  const delivery = owner.deliveryOf(object, around, sought);
  const { revision, caveat } = delivery;
  const own = standingOf(object, around, health);
  // If the delivery has a caveat, a status that is not ready is about a later revision, and does not count.
  const isUnwell = own.state !== "Ready" && own.state !== "Unknown" && !caveat;
  const blocker: Blocker | undefined =
    delivery.blocker ??
    (isUnwell
      ? { step: "health", message: own.message, finding: own.trouble && causeOf(object, around, health) }
      : undefined);

  const name = describeObject(object);
  const later =
    sought &&
    revision?.isLater &&
    `has ${brief(revision.name)}, a later commit that contains ${brief(sought.commit ?? "")}`;
  const warnings = [later, ...(blocker ? [] : [caveat, own.caveat])].flatMap((it) => (it ? `${name} ${it}` : []));
  const facts = { delivery: { ...delivery, sought }, warnings };
  if (!blocker) return { state: "Ready", message: "", ...facts };

  const finding = causeOfBlocker(blocker, around);
  const why = [blocker.message || own.message || "its controller has not reported", blocker.doubt]
    .filter(Boolean)
    .join("; ");
  if (blocker.end && blocker.end !== "Held") return { state: blocker.end, message: why, finding, ...facts };
  // To fail it for lateness would be a guess, as the revision that is live may contain the one sought.
  const isHeld = blocker.end === "Held" || (isLastLook && !!blocker.doubt && !finding);
  return { state: isHeld ? "Held" : "Progressing", message: `Awaiting ${blocker.step}: ${why}`, finding, ...facts };
}

/** A hook's own cause says more than the controller's, which alone knows whether it will try again. */
function causeOfBlocker({ hook, finding }: Blocker, around: Surroundings): Finding | undefined {
  const job = hook && lookUp(hook, around);
  const cause = job && causeOf(job, around);
  if (!cause || cause.benign) return finding;
  const message = `hook ${describeObject(job)}: ${cause.message}`;
  return { ...cause, message, hopeless: finding?.hopeless, old: finding?.old };
}

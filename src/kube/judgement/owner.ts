import { causeOf } from "../causes/cause.js";
import type { Finding } from "../finding.js";
import type { Hitch, Owner } from "../kinds/gitops/delivery.js";
import { brief, type Sought, soughtOf } from "../kinds/gitops/revision.js";
import { standingOf } from "../kinds/index.js";
import { describeObject, type KubeObject } from "../objects.js";
import type { Surroundings } from "../surroundings.js";
import type { Criteria, Judgement } from "./terms.js";

/** Judges the controller's own share of a deploy. The objects that it stands for are judged apart. */
export function judgeOwner(
  object: KubeObject,
  owner: Owner,
  asked: Sought | undefined,
  around: Surroundings,
  { health, isLastLook }: Criteria,
): Judgement {
  const sought = asked && soughtOf(owner.feedsOf(object, around), asked);
  const delivery = owner.deliveryOf(object, around, sought);
  const { revision, caveat } = delivery;
  const own = standingOf(object, around, health);
  // A caveat of the delivery's says why a status that is not ready is about another revision.
  const isUnwell = own.state !== "Ready" && own.state !== "Unknown" && !caveat;
  const hitch: Hitch | undefined =
    delivery.hitch ??
    (isUnwell
      ? { step: "health", message: own.message, finding: own.trouble && causeOf(object, around, health) }
      : undefined);

  const name = describeObject(object);
  const later =
    sought &&
    revision?.isLater &&
    `has ${brief(revision.name)}, a later commit that contains ${brief(sought.commit ?? "")}`;
  const warnings = [later, ...(hitch ? [] : [caveat, own.caveat])].flatMap((it) => (it ? `${name} ${it}` : []));
  const facts = { delivery: { ...delivery, sought }, warnings };
  if (!hitch) return { state: "Ready", message: "", ...facts };

  const finding = deepest(hitch, around);
  const why = [hitch.message || own.message || "its controller has not reported", hitch.doubt]
    .filter(Boolean)
    .join("; ");
  if (hitch.end && hitch.end !== "Held") return { state: hitch.end, message: why, finding, ...facts };
  // To fail it for lateness would be a guess, as the revision that is live may contain the one sought.
  const isHeld = hitch.end === "Held" || (isLastLook && !!hitch.doubt && !finding);
  return { state: isHeld ? "Held" : "Progressing", message: `Awaiting ${hitch.step}: ${why}`, finding, ...facts };
}

/** A hook's own cause says more than the controller's, which alone knows whether it will try again. */
function deepest({ hook, finding }: Hitch, around: Surroundings): Finding | undefined {
  const job = hook && around.objects(hook, hook.namespace ?? "")?.get(hook.namespace ?? "", hook.name);
  const cause = job && causeOf(job, around);
  if (!cause || cause.benign) return finding;
  const message = `hook ${describeObject(job)}: ${cause.message}`;
  return { ...cause, message, hopeless: finding?.hopeless, old: finding?.old };
}

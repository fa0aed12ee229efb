import { earliest, type Finding, mostTelling } from "../finding.js";
import { entryOf, standingOf, whyStale } from "../kinds/index.js";
import { CLAIM, type HealthRules, POD } from "../kinds/kind.js";
import { isBuiltIn } from "../names.js";
import { changedAt, createdAt, hasEnded, type KubeObject } from "../objects.js";
import { ownedBy, type Surroundings } from "../surroundings.js";
import { causeOf } from "./cause.js";

const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"].map((kind) => ({ group: "apps", kind }));
const OWNED = [...WORKLOADS, { group: "batch", kind: "Job" }, POD, CLAIM];

/** Why an object is not ready. An operator often says only that it waits, while a workload that it made says for what. */
export function fullCauseOf(object: KubeObject, around: Surroundings, rules?: HealthRules): Finding | undefined {
  const own = causeOf(object, around, rules);
  if (isBuiltIn(object.group, object.kind)) return own;

  const checks = entryOf(object)?.checksOf?.(object, around);
  const owned = mostTelling(
    (checks ?? madeBy(object, around))
      .filter((it) => standingOf(it, around).state !== "Ready")
      .flatMap((it) => causeOf(it, around) ?? []),
  );
  if (!owned) return own ?? workInHand(object, around, rules);
  // An operator may try a Job again, or be about to act on a new spec.
  const counts = !checks && !whyStale(object, around) && !hasEnded(owned.source);
  const [hopeless, old] = [own?.hopeless || (counts && owned.hopeless), own?.old || (counts && owned.old)];
  if (!own) return { ...owned, hopeless, old };
  const message = `${own.message}; ${owned.reason}: ${owned.message}`;
  return {
    ...owned,
    hopeless,
    old,
    benign: own.benign && owned.benign,
    reason: own.reason,
    message,
    since: earliest([own.since, owned.since]),
  };
}

function madeBy(object: KubeObject, around: Surroundings): KubeObject[] {
  const isHistory = (it: KubeObject): boolean =>
    (it.kind === "Job" || hasEnded(it)) && createdAt(it) < changedAt(object);
  // What an object with no namespace owns could be in any.
  const kinds = object.metadata.namespace ? OWNED : [];
  return kinds.flatMap((kind) => ownedBy(object, kind, around)).filter((it) => !isHistory(it));
}

function workInHand(object: KubeObject, around: Surroundings, rules?: HealthRules): Finding | undefined {
  const { reason, message } = standingOf(object, around, rules);
  return reason === "Progressing" ? undefined : { reason, message, source: object, benign: true };
}

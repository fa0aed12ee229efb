import { earliest, type Finding, mostTelling } from "../finding.js";
import { entryOf, standingOf, whyStale } from "../kinds/index.js";
import { CLAIM, type HealthRules, POD, ROLLING_WORKLOADS } from "../kinds/kind.js";
import { JOB, REPLICA_SET } from "../kinds/workloads.js";
import { isBuiltIn } from "../names.js";
import { changedAt, createdAt, hasEnded, type KubeObject } from "../objects.js";
import { ownedBy, type Surroundings } from "../surroundings.js";
import { causeOf } from "./cause.js";

const OWNED = [...ROLLING_WORKLOADS, REPLICA_SET, JOB, POD, CLAIM];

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
  if (!owned) return own ?? workUnderWay(object, around, rules);
  // An operator may try a Job again, or be about to act on a new spec.
  const canBeFinal = !checks && !whyStale(object, around) && !hasEnded(owned.source);
  const [hopeless, old] = [own?.hopeless || (canBeFinal && owned.hopeless), own?.old || (canBeFinal && owned.old)];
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

function workUnderWay(object: KubeObject, around: Surroundings, rules?: HealthRules): Finding | undefined {
  const { reason, message } = standingOf(object, around, rules);
  return reason === "Progressing" ? undefined : { reason, message, source: object, benign: true };
}

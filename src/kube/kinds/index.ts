import { conditionOf, explain } from "../api.js";
import type { GroupKind } from "../names.js";
import { isBuiltIn } from "../names.js";
import type { KubeObject } from "../objects.js";
import { isBehind } from "../objects.js";
import type { Surroundings } from "../surroundings.js";
import { INFRASTRUCTURE } from "./infrastructure.js";
import type { Kind, Standing } from "./kind.js";
import { failed, READY, waiting } from "./kind.js";
import { WORKLOADS } from "./workloads.js";

export const KINDS: readonly Kind[] = [...WORKLOADS, ...INFRASTRUCTURE];

/** Text logs lose a kind's letter case, and `extensions` is the old name of `apps`. */
const keyOf = ({ group, kind }: GroupKind): string =>
  `${kind.toLowerCase()}.${group === "extensions" ? "apps" : group}`;
const BY_KEY = new Map(KINDS.map((it) => [keyOf(it), it]));

export function entryOf(kind: GroupKind): Kind | undefined {
  return BY_KEY.get(keyOf(kind));
}

/** Whether objects of this kind are ready as soon as they exist, as a ConfigMap or a Role is. */
export function isAlwaysReady(kind: GroupKind): boolean {
  return isBuiltIn(kind.group, kind.kind) && !entryOf(kind)?.health;
}

/** Whether objects of this kind run pods, or are one. */
export function isWorkload(kind: GroupKind): boolean {
  const entry = entryOf(kind);
  return !!(entry?.owns ?? entry?.podsOf);
}

/** How an object stands, by the rule for its kind or else by its conditions. */
export function standingOf(object: KubeObject, around: Surroundings): Standing {
  const { metadata, status } = object;
  if (isAlwaysReady(object)) return READY;
  if (isBehind(object))
    return waiting(`Its controller has seen generation ${status.observedGeneration}, not ${metadata.generation}`);
  const flagged = status.conditions?.find(
    (it) => it.status === "True" && (it.type === "Reconciling" || it.type === "Stalled"),
  );
  if (flagged) return (flagged.type === "Stalled" ? failed : waiting)(explain(flagged), flagged.reason);
  const rule = entryOf(object)?.health;
  if (rule) return rule(object, around) ?? READY;
  const ready = conditionOf(status.conditions, "Ready");
  if ((ready?.observedGeneration ?? Infinity) < (metadata.generation ?? 0))
    return waiting("Its controller has not seen its latest spec");
  return ready && ready.status !== "True" ? waiting(explain(ready), ready.reason) : READY;
}

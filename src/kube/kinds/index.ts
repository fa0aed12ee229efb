import { explain } from "../api.js";
import { type GroupKind, isBuiltIn, kindKey } from "../names.js";
import { changedAt, describeObject, type KubeObject, reportedAt, unseenGeneration } from "../objects.js";
import type { Surroundings } from "../surroundings.js";
import { byConvention } from "./conventions/index.js";
import { INFRASTRUCTURE } from "./infrastructure.js";
import type { HealthRules, Kind, Standing, TemplateRevision } from "./kind.js";
import { failed, READY, waiting } from "./kind.js";
import { OPERATORS, unlistedHealth } from "./operators.js";
import { queued, WORKLOADS } from "./workloads.js";

export const KINDS: readonly Kind[] = [...WORKLOADS, ...INFRASTRUCTURE, ...OPERATORS];
/** The kinds that stand for what they deploy. */
export const OWNERS: readonly Kind[] = KINDS.filter((it) => it.owner);

const BY_KEY = new Map(KINDS.map((it) => [kindKey(it), it]));

export function entryOf({ group, kind }: GroupKind): Kind | undefined {
  // `extensions` is the old name of `apps`.
  return BY_KEY.get(kindKey({ group: group === "extensions" ? "apps" : group, kind }));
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

/** Why an object's status, and so its pods, are those of an earlier spec, if they are. */
export function whyStale(object: KubeObject, around: Surroundings): string | undefined {
  const stale = entryOf(object)?.stale;
  return stale ? stale(object, around) : unseenGeneration(object);
}

/** The templates that an object has had, newest first. It has none while its status is stale. */
export function revisionsOf(object: KubeObject, around: Surroundings): TemplateRevision[] {
  const history = whyStale(object, around) ? [] : (entryOf(object)?.historyOf?.(object, around) ?? []);
  return history.toSorted((a, b) => b.number - a.number);
}

/** How an object stands: by the user's rule for its kind, or else by ours, or else by the conventions. */
export function standingOf(object: KubeObject, around: Surroundings, rules?: HealthRules): Standing {
  if (rules?.covers(object)) return unlessStale(unseenGeneration(object), byUsersRule(object, rules));
  if (isAlwaysReady(object)) return READY;
  const rule = entryOf(object)?.health ?? unlistedHealth;
  if (isBuiltIn(object.group, object.kind))
    return unlessStale(whyStale(object, around), flagged(object) ?? rule(object, around) ?? READY);
  // Its controller passes it over, and may never see its latest spec.
  if (object.spec.suspend)
    return queued(object) ?? { ...READY, reason: "Suspended", caveat: "is suspended, so nothing acts on its spec" };
  const standing = unlessStale(whyStale(object, around), rule(object, around) ?? READY);
  return standing.state === "Failed" && mayBeMended(object) ? { ...standing, state: "Progressing" } : standing;
}

/** With no generation to go by, a failure that was reported before the spec was last written is about an older one. */
function mayBeMended(object: KubeObject): boolean {
  const { observedGeneration, conditions } = object.status;
  if (observedGeneration !== undefined || conditions?.some((it) => it.observedGeneration)) return false;
  return reportedAt(object) > 0 && reportedAt(object) < changedAt(object);
}

/** A rule says only which state holds. The status may say why. */
function byUsersRule(object: KubeObject, rules: HealthRules): Standing {
  const health = rules.judge(object, object.whole ?? {});
  if (health.state === "Ready" || health.reason === "RuleError") return health;
  const told = byConvention(object);
  return told.trouble ? { ...told, state: health.state } : health;
}

/** kstatus gives these two conditions the last word on any kind. */
function flagged({ status }: KubeObject): Standing | undefined {
  const found = status.conditions?.find((it) => it.status === "True" && /^(?:Reconciling|Stalled)$/.test(it.type));
  return found && (found.type === "Stalled" ? failed : waiting)(explain(found), found.reason);
}

/** Trouble is still told: Flux, for one, counts a generation as observed only once it has worked. */
function unlessStale(why: string | undefined, standing: Standing): Standing {
  if (!why) return standing;
  return standing.trouble ? { ...standing, state: "Progressing" } : waiting(why);
}

/** A warning, if an object points at something that is not there. */
export function miswiringOf(object: KubeObject, around: Surroundings): string[] {
  const fault = entryOf(object)?.miswiring?.(object, around);
  return fault ? [`${describeObject(object)} ${fault}`] : [];
}

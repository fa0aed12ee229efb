/** What a script lets pass by going on and exiting with 0. `meaningOf` has said what each call's end is by itself. */
import type { PlanChange } from "../../engine/model/change.js";
import { labelOf, ObjectIndex } from "../../kube/identity.js";
import type { Ignoring } from "../../kube/selector.js";
import { isOnObject, planOf } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { flawOf, intentOf, isJudged } from "../../report/standing.js";
import { someOf } from "../../report/words.js";
import { asWarnings } from "./news.js";

export interface Circumstances {
  /** Whether a wait is that of one of the script's calls, and its object had not failed for good. */
  mayBeSlow(wait: Operation): boolean;
  ignores: Ignoring;
  /** Whether what was deployed will be waited for. */
  waits: boolean;
}

/** The changes that let a well-ended script's failures off, and the warnings that go with that. */
export function tolerate(operations: readonly Operation[], circumstances: Circumstances): PlanChange[] {
  const judged = operations.filter(isJudged);
  return [...slowWaits(judged, circumstances), ...refusals(judged, circumstances)];
}

/** A wait that ran out is nothing, since our own wait follows. If its object is no part of the deploy, it is a warning. */
function slowWaits(operations: readonly Operation[], { mayBeSlow, waits }: Circumstances): PlanChange[] {
  const changes = operations.flatMap((it, position) =>
    it.category === "resource" && !it.dryRun ? { ...it, position } : [],
  );
  const changed = new ObjectIndex(changes);
  const notDeployed = new Set<string>();
  const excuses = operations.flatMap((wait, position): PlanChange[] => {
    const { id, category, status, reason, clearedBy } = wait;
    const ranOut = category === "track" && status === "Failed" && (reason === "Timeout" || reason === "Interrupted");
    if (!ranOut || !mayBeSlow(wait)) return [];
    const before = changed.find(wait, (it) => it.position < position);
    const after = changed.find(wait, (it) => it.position > position);
    // The script answered the wait with a rollback, a repair or a deletion, so it took it for a failure itself.
    if (after && (before || intentOf(after) === "apply")) return [];
    // With no wait of our own, nothing shows that a pod is not one of the deploy's.
    const mayBeDeployed =
      before || (!waits && changes.length > 0 && wait.Kind === "Pod" && intentOf(wait) !== "absence");
    if (clearedBy || mayBeDeployed) return clearedBy || waits ? [{ kind: "excuse", id, reason: "Superseded" }] : [];
    notDeployed.add(labelOf(wait));
    return [{ kind: "excuse", id, reason: "Skipped" }];
  });
  const message = `the script went on after waiting in vain for ${someOf([...notDeployed])}, which it did not deploy`;
  return notDeployed.size > 0 ? [...excuses, { kind: "warning", message }] : excuses;
}

/** A refused change stays a failure, unless the user has said to ignore its object. */
function refusals(operations: readonly Operation[], { ignores }: Circumstances): PlanChange[] {
  const failed = operations.filter((it) => flawOf(it) === "Failed" && !it.clearedBy);
  const releases = new Set(failed.filter((it) => !isOnObject(it)).map(({ id }) => planOf(id)));
  const withFailedWait = new Set(failed.filter((it) => it.category === "track").map(({ id }) => planOf(id)));
  const [ignored, ignorable] = [new Set<string>(), new Set<string>()];
  const excuses = failed.flatMap((it): PlanChange[] => {
    // Helm has marked the whole release as failed, whichever object it was.
    if (isOnObject(it) && releases.has(planOf(it.id))) return [];
    const object = isOnObject(it) ? it : { Kind: "release", name: it.scope?.release ?? "" };
    const pattern = `${object.Kind.toLowerCase()}/${object.name}`;
    const isRefusal = it.reason !== "RolledBack" && (it.category === "resource" || !withFailedWait.has(planOf(it.id)));
    if (ignores(object)) ignored.add(pattern);
    else if (isRefusal && object.name) ignorable.add(`--ignore ${pattern}`);
    return ignores(object) ? [{ kind: "excuse", id: it.id, reason: "Skipped" }] : [];
  });
  const warnings = [
    ignored.size > 0 && `failed, and ignored as asked: ${someOf([...ignored], 10)}`,
    ignorable.size > 0 && `the command went on after a refused change: ${someOf([...ignorable])} would let that pass`,
  ];
  return [...excuses, ...asWarnings(warnings)];
}

/** Keeps the ledger: which failed or interrupted operations still stand, and which successes have cleared the others. */
import { exactKey, maybeSame, nameKey } from "../../kube/identity.js";
import { planOf } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import {
  clears,
  type Flaw,
  flawOf,
  intentOf,
  isAchieved,
  isJudged,
  isRollback,
  ROLLED_BACK,
} from "../../report/standing.js";
import { Vector } from "../../report/vector.js";
import type { Work } from "../model/change.js";
import type { Problem } from "../model/ledger.js";
import { amend, type State } from "../model/state.js";

const NO_REPEATS = Vector.from<number>([]);

/**
 * Enters the operations at these positions in the ledger: each success clears the earlier failures that it makes up
 * for, and each failure is added. Those of one call never clear each other: `service/a` failing and `service/a created`
 * in one run of kubectl are two Services, in namespaces that the text does not show. A `stored` plan comes from
 * a recording, which has marked its own cleared failures already, so its successes can clear only those of earlier logs.
 */
export function enterInLedger(draft: State, positions: readonly number[], stored = false): void {
  const flawed: Problem[] = [];
  let nothingToClear = draft.ledger.size === 0;
  draft.ledger = draft.ledger.edit((problemsOf) => {
    for (const position of positions) {
      const operation = withRollback(draft, position);
      if (!operation || !isJudged(operation) || operation.clearedBy) continue;
      const flaw = flawOf(operation, draft.settings.strict);
      if (operation.reason === "RolledBack" && !stored) {
        // Entered before the rest of the plan is judged. Otherwise the `rollout status` that follows a `rollout undo`
        // would clear the failed wait, though it is the old version that became ready.
        problemsOf(operation).push({ operation, position, flaw: "Failed", repeats: NO_REPEATS });
        nothingToClear = false;
      } else if (flaw) {
        flawed.push(withRepeats(problemsOf(operation), operation, position, flaw));
      } else if (!nothingToClear && isAchieved(operation) && !operation.dryRun) {
        for (const problem of takeCleared(problemsOf(operation), operation)) {
          markCleared(draft, problem, operation.id);
          if (operation.category === "release") clearRelease(draft, problem, problemsOf, operation.id);
        }
      }
    }
    for (const problem of flawed) problemsOf(problem.operation).push(problem);
  });
}

function markCleared(draft: State, { position, repeats }: Problem, clearedBy: string): void {
  for (const it of [position, ...repeats.toArray()]) amend(draft, it, { clearedBy });
}

/** Removes the first problem that passes the test, and returns it. */
function take(problems: Problem[], test: (problem: Problem) => boolean): Problem | undefined {
  const index = problems.findIndex(test);
  return index < 0 ? undefined : problems.splice(index, 1)[0];
}

/**
 * A successful Helm upgrade need not list its objects. So when it clears a failed release, it also clears the failures
 * of every object in that release's plan.
 */
function clearRelease(
  draft: State,
  failed: Problem,
  problemsOf: (object: Operation) => Problem[],
  clearedBy: string,
): void {
  for (const release of [failed.position, ...failed.repeats.toArray()]) {
    const plan = planOf(draft.operations.get(release)?.id ?? "");
    for (let position = release + 1; ; position++) {
      const operation = draft.operations.get(position);
      const own = !!operation && planOf(operation.id) === plan;
      // A plan's operations are contiguous, unless a script ran several commands at once.
      if (!operation || !(own || draft.sides)) break;
      const problem = own && flawOf(operation) && take(problemsOf(operation), (it) => it.position === position);
      if (problem) markCleared(draft, problem, clearedBy);
    }
  }
}

/**
 * A destroy is killed while it waits for an object to go, and the object goes. The retry, whose `operations` these are,
 * never mentions that object, so its own successful end clears the wait.
 */
export function clearInterrupted(draft: State, work: Work | undefined, operations: readonly Operation[]): void {
  const end = operations.findLast(({ type, status }) => type === "DeleteRelease" && status === "Completed");
  if (!end || !work?.deleting) return;
  draft.ledger = draft.ledger.edit((problemsOf) => {
    for (const object of work.objects) {
      const isItsWait = ({ operation, flaw }: Problem): boolean =>
        flaw === "Incomplete" && intentOf(operation) === "absence" && maybeSame(operation, object);
      const problem = take(problemsOf(object), isItsWait);
      if (problem) markCleared(draft, problem, end.id);
    }
  });
}

/**
 * The operation at a position. A rollback that worked is first marked Failed if the same input had deployed the object:
 * the deploy did not stay.
 */
function withRollback(draft: State, position: number): Operation | undefined {
  const operation = draft.operations.get(position);
  if (!operation || !isRollback(operation) || operation.status !== "Completed" || operation.reason || operation.dryRun)
    return operation;
  const key = nameKey(operation);
  for (let before = position - 1; before >= 0; before--) {
    const it = draft.operations.get(before) as Operation;
    const deployed = isJudged(it) && !it.dryRun && !isRollback(it) && it.status !== "Canceled";
    if (!deployed || nameKey(it) !== key || !maybeSame(it, operation)) continue;
    amend(draft, position, { status: "Failed", reason: "RolledBack", message: ROLLED_BACK });
    break;
  }
  return draft.operations.get(position);
}

/**
 * Merges a failure with an earlier one of the same work, so that endless retries leave one problem. A Failed try stays
 * in front of one that was only interrupted.
 */
function withRepeats(problems: Problem[], operation: Operation, position: number, flaw: Flaw): Problem {
  const old = take(problems, (it) => isSameWork(it.operation, operation));
  if (!old) return { operation, position, flaw, repeats: NO_REPEATS };
  const { repeats } = old;
  if (old.flaw === "Failed" && flaw !== "Failed") return { ...old, repeats: repeats.with(repeats.size, position) };
  return { operation, position, flaw, repeats: repeats.with(repeats.size, old.position) };
}

function isSameWork(a: Operation, b: Operation): boolean {
  const named = a.name !== "" || a.category === "release";
  return (
    named &&
    a.namespace === b.namespace &&
    a.verb === b.verb &&
    intentOf(a) === intentOf(b) &&
    exactKey(a) === exactKey(b)
  );
}

/** Removes the problems that a success clears, and returns them. */
function takeCleared(problems: Problem[], success: Operation): Problem[] {
  // Nothing shows that two objects with no name are the same one.
  if (problems.length === 0 || (success.name === "" && success.category !== "release")) return [];
  const own = problems.filter(({ operation }) => maybeSame(operation, success));
  const rolledBack = own.some(({ operation }) => operation.reason === "RolledBack");
  if (rolledBack && intentOf(success) === "readiness") return [];

  // Two failures of `service/a` in one plan are two objects, in namespaces that the text does not show. One success
  // clears only one of them.
  const taken = new Map<string, Problem>();
  for (const problem of own) {
    const { operation } = problem;
    const attempt = operation.Version ? operation.id : `${planOf(operation.id)} ${intentOf(operation)}`;
    if (!taken.has(attempt) && clears(success, operation)) taken.set(attempt, problem);
  }
  for (const problem of taken.values()) problems.splice(problems.indexOf(problem), 1);
  return [...taken.values()];
}

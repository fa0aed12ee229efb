/** Keeps the ledger: which failed or interrupted operations still stand, and which successes have cleared the others. */
import { exactKey, maybeSame, nameKey } from "../../kube/identity.js";
import { planOf } from "../../report/operation.js";
import type { Operation } from "../../report/schema.js";
import { clears, flawOf, intentOf, isAchieved, isJudged, isRollback, ROLLED_BACK } from "../../report/standing.js";
import type { Work } from "../model/change.js";
import type { Ledger, Problem } from "../model/ledger.js";
import { amend, type State } from "../model/state.js";

/**
 * Enters the operations at these positions in the ledger: each success clears the earlier failures that it makes up
 * for, and each failure is added. Those of one call never clear each other: `service/a` failing and `service/a created`
 * in one run of kubectl are two Services, in namespaces that the text does not show. A `stored` plan comes from
 * a recording, which has marked its own cleared failures already, so its successes can clear only those of earlier logs.
 */
export function enterInLedger(state: State, positions: readonly number[], stored = false): void {
  const { ledger } = state;
  const flawed: Problem[] = [];
  for (const position of positions) {
    const operation = withRollback(state, position);
    if (!operation || !isJudged(operation) || operation.clearedBy) continue;
    const flaw = flawOf(operation, state.settings.strict);
    if (operation.reason === "RolledBack" && !stored) {
      // Entered before the rest of the plan is judged. Otherwise the `rollout status` that follows a `rollout undo`
      // would clear the failed wait, though it is the old version that became ready.
      ledger.add({ operation, position, flaw: "Failed", repeats: [] });
    } else if (flaw) {
      flawed.push(withRepeats(ledger, { operation, position, flaw, repeats: [] }));
    } else if (ledger.size > 0 && isAchieved(operation) && !operation.dryRun) {
      for (const problem of clearedBy(operation, ledger)) {
        clear(state, problem, operation);
        if (operation.category === "release") clearRelease(state, problem, operation);
      }
    }
  }
  for (const problem of flawed) ledger.add(problem);
}

function clear(state: State, problem: Problem, success: Operation): void {
  state.ledger.remove(problem);
  for (const it of [problem.position, ...problem.repeats]) amend(state, it, { clearedBy: success.id });
}

/**
 * A successful Helm upgrade need not list its objects. So when it clears a failed release, it also clears the failures
 * of every object in that release's plan.
 */
function clearRelease(state: State, failed: Problem, success: Operation): void {
  for (const release of [failed.position, ...failed.repeats]) {
    const plan = planOf(state.operations.get(release)?.id ?? "");
    for (let position = release + 1; ; position++) {
      const operation = state.operations.get(position);
      const own = !!operation && planOf(operation.id) === plan;
      // A plan's operations are contiguous, unless a script ran several commands at once.
      if (!operation || !(own || state.hasSides)) break;
      const problem = own && flawOf(operation) && state.ledger.of(operation).find((it) => it.position === position);
      if (problem) clear(state, problem, success);
    }
  }
}

/**
 * A destroy is killed while it waits for an object to go, and the object goes. The retry, whose `operations` these are,
 * never mentions that object, so its own successful end clears the wait.
 */
export function clearInterrupted(state: State, work: Work | undefined, operations: readonly Operation[]): void {
  const end = operations.findLast(({ type, status }) => type === "DeleteRelease" && status === "Completed");
  if (!end || !work?.deleting) return;
  for (const object of work.objects) {
    const isItsWait = ({ operation, flaw }: Problem): boolean =>
      flaw === "Incomplete" && intentOf(operation) === "absence" && maybeSame(operation, object);
    const problem = state.ledger.of(object).find(isItsWait);
    if (problem) clear(state, problem, end);
  }
}

/**
 * The operation at a position. A rollback that worked is first marked Failed if the same input had deployed the object:
 * the deploy did not stay.
 */
function withRollback(state: State, position: number): Operation | undefined {
  const operation = state.operations.get(position);
  if (!operation || !isRollback(operation) || operation.status !== "Completed" || operation.reason || operation.dryRun)
    return operation;
  const key = nameKey(operation);
  for (let before = position - 1; before >= 0; before--) {
    const it = state.operations.get(before) as Operation;
    const deployed = isJudged(it) && !it.dryRun && !isRollback(it) && it.status !== "Canceled";
    if (!deployed || nameKey(it) !== key || !maybeSame(it, operation)) continue;
    amend(state, position, { status: "Failed", reason: "RolledBack", message: ROLLED_BACK });
    break;
  }
  return state.operations.get(position);
}

/**
 * Merges a failure with an earlier one of the same work, so that endless retries leave one problem. A Failed try stays
 * in front of one that was only interrupted.
 */
function withRepeats(ledger: Ledger, problem: Problem): Problem {
  const old = ledger.of(problem.operation).find((it) => isSameWork(it.operation, problem.operation));
  if (!old) return problem;
  ledger.remove(old);
  const [front, behind] = old.flaw === "Failed" && problem.flaw !== "Failed" ? [old, problem] : [problem, old];
  old.repeats.push(behind.position);
  return { ...front, repeats: old.repeats };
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

/** The problems that a success makes up for. */
function clearedBy(success: Operation, ledger: Ledger): Problem[] {
  // Nothing shows that two objects with no name are the same one.
  if (success.name === "" && success.category !== "release") return [];
  const own = ledger.of(success).filter(({ operation }) => maybeSame(operation, success));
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
  return [...taken.values()];
}

import { ObjectIndex } from "../kube/identity.js";
import { isOnObject, planOf } from "./operation.js";
import type { Operation } from "./schema.js";
import { flawOf, isAchieved } from "./standing.js";

/**
 * Adds `clearedBy` to operations that were written before it existed, by the rule that gave their verdict: a later
 * success of the same category on the same object cleared a failure.
 */
export function deriveClearedBy(operations: readonly Operation[]): readonly Operation[] {
  if (!operations.some((it) => flawOf(it))) return operations;
  const successes = new ObjectIndex<Operation>();
  const used = new Set<string>();
  const derive = (operation: Operation): Operation => {
    if (!isOnObject(operation) || operation.name === "") return operation;
    if (isAchieved(operation) && !operation.dryRun) successes.add(operation);
    if (!flawOf(operation) || operation.clearedBy) return operation;
    // A text log has no versions or namespaces, so within one plan the same name twice is two objects, and no retry.
    const twins = operation.Version ? undefined : planOf(operation.id);
    const success = successes.find(
      operation,
      ({ category, id }) => category === operation.category && planOf(id) !== twins && !used.has(`${twins} ${id}`),
    );
    if (success && twins) used.add(`${twins} ${success.id}`);
    return success ? { ...operation, clearedBy: success.id } : operation;
  };
  return operations.toReversed().map(derive).reverse();
}

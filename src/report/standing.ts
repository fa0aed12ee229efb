import { CORE_KINDS } from "../kube/api.js";
import { isOnObject, planOf } from "./operation.js";
import type { Operation } from "./schema.js";

const CORE = new Set(CORE_KINDS.map((kind) => kind.toLowerCase()));

export type Flaw = "Failed" | "Incomplete";

/** An operation that keeps the outcome from being Succeeded. */
export interface Problem {
  readonly operation: Operation;
  readonly flaw: Flaw;
}

export function flawOf({ type, category, status, reason }: Operation, strict: boolean): Flaw | undefined {
  if (status === "Failed") return reason === "Interrupted" ? "Incomplete" : "Failed";
  if (reason === "Refused" && strict) return "Failed";
  const neverApplied = status === "Canceled" && !reason && category === "resource" && type !== "Delete";
  return neverApplied ? "Incomplete" : undefined;
}

export function worst(a: Flaw | undefined, b: Flaw | undefined): Flaw | undefined {
  return a === "Failed" ? a : (b ?? a);
}

/**
 * The problems that stand after these operations. A later success of the same category on the same object clears one,
 * and a new problem takes an old one's place unless the old one is worse.
 */
export function problemsOf(
  operations: readonly Operation[],
  earlier: readonly Problem[] = [],
  { strict = false, dryRun = false }: { strict?: boolean; dryRun?: boolean } = {},
): Problem[] {
  const standing = new ProblemSet(earlier);
  let fresh = new Map<string, Problem>();
  let plan = 0;
  for (const operation of operations) {
    if (!isOnObject(operation)) continue;
    if (fresh.size > 0 && planOf(operation.id) !== plan) {
      for (const problem of fresh.values()) standing.add(problem);
      fresh = new Map();
    }
    const flaw = flawOf(operation, strict);
    if (!flaw && (dryRun || fresh.size + standing.remaining.size === 0 || !isAchieved(operation))) continue;
    const key = keyInPlan(operation);
    const old = fresh.get(key) ?? standing.take(operation);
    if (flaw) fresh.set(key, old?.flaw === "Failed" && flaw !== "Failed" ? old : { operation, flaw });
    else fresh.delete(key);
    plan = planOf(operation.id);
  }
  return [...standing.remaining, ...fresh.values()];
}

/**
 * Within a plan, the iterations of an object whose version is known are attempts at the same thing. With no version
 * they are different objects that a text log spells alike.
 */
function keyInPlan(operation: Operation): string {
  return operation.Version ? `${nameKey(operation)}/${operation.namespace}` : operation.id;
}

export function isAchieved({ status, reason }: Operation): boolean {
  return status === "Completed" && reason !== "Skipped" && reason !== "Refused";
}

/** Finds problems by object. Text logs lose namespaces and letter case, so a blank namespace matches any. */
class ProblemSet {
  readonly remaining = new Set<Problem>();
  readonly #byName = new Map<string, Map<string, Problem[]>>();

  constructor(problems: readonly Problem[]) {
    for (const problem of problems) this.add(problem);
  }

  add(problem: Problem): void {
    const { operation } = problem;
    const byNamespace = this.#byName.get(nameKey(operation)) ?? new Map<string, Problem[]>();
    const alike = byNamespace.get(operation.namespace) ?? [];
    alike.push(problem);
    this.#byName.set(nameKey(operation), byNamespace.set(operation.namespace, alike));
    this.remaining.add(problem);
  }

  take(operation: Operation): Problem | undefined {
    // Nothing shows that two objects with no name are the same one.
    if (this.remaining.size === 0 || operation.name === "") return undefined;
    // kubectl's errors can leave out a kind's group.
    const groupless = CORE.has(operation.Kind.toLowerCase()) ? undefined : nameKey({ ...operation, Group: "" });
    return this.#take(operation, nameKey(operation)) ?? this.#take(operation, groupless);
  }

  #take(operation: Operation, key = ""): Problem | undefined {
    const byNamespace = this.#byName.get(key);
    if (!byNamespace) return undefined;
    const own = operation.namespace;
    const namespace = byNamespace.has(own) ? own : own ? "" : (byNamespace.keys().next().value ?? "");
    const alike = byNamespace.get(namespace);
    const problem = alike?.pop();
    if (alike?.length === 0) byNamespace.delete(namespace);
    if (problem) this.remaining.delete(problem);
    return problem;
  }
}

function nameKey({ category, Group, Kind, name }: Operation): string {
  return `${category}/${Group}/${Kind.toLowerCase()}/${name}`;
}

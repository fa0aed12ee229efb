import { isOnObject } from "./operation.js";
import type { Operation } from "./schema.js";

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

/**
 * Carries the problems of earlier work past some later operations. A success of the same category on the same object
 * clears one; a new problem takes an old one's place, unless the old one is worse. `later` never clear each other.
 */
export function carryProblems(
  earlier: readonly Problem[],
  later: readonly Operation[],
  { strict = false, dryRun = false }: { strict?: boolean; dryRun?: boolean } = {},
): Problem[] {
  const open = new ProblemSet(earlier);
  const fresh: Problem[] = [];
  for (const operation of later) {
    if (!isOnObject(operation)) continue;
    const flaw = flawOf(operation, strict);
    if (flaw) {
      const old = open.take(operation);
      fresh.push(old?.flaw === "Failed" && flaw !== "Failed" ? old : { operation, flaw });
    } else if (!dryRun && isAchieved(operation)) {
      open.take(operation);
    }
  }
  return [...open.remaining, ...fresh];
}

export function isAchieved({ status, reason }: Operation): boolean {
  return status === "Completed" && reason !== "Skipped" && reason !== "Refused";
}

/** Finds problems by object. Text logs lose namespaces and letter case, so a blank namespace matches any. */
class ProblemSet {
  readonly remaining: Set<Problem>;
  readonly #byName = new Map<string, Map<string, Problem[]>>();

  constructor(problems: readonly Problem[]) {
    this.remaining = new Set(problems);
    for (const problem of problems) {
      const { operation } = problem;
      const byNamespace = this.#byName.get(nameKey(operation)) ?? new Map<string, Problem[]>();
      const alike = byNamespace.get(operation.namespace) ?? [];
      alike.push(problem);
      this.#byName.set(nameKey(operation), byNamespace.set(operation.namespace, alike));
    }
  }

  take(operation: Operation): Problem | undefined {
    const byNamespace = this.remaining.size > 0 ? this.#byName.get(nameKey(operation)) : undefined;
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

import { nameKey, type ObjectRef, type Scope } from "../../kube/identity.js";
import type { Operation } from "../../report/schema.js";
import type { Flaw } from "../../report/standing.js";
import type { RunError, Work } from "./change.js";

/** An operation that keeps the outcome from being Succeeded. */
export interface Problem {
  readonly operation: Operation;
  readonly position: number;
  readonly flaw: Flaw;
  /** The positions of other tries at the same work that went wrong too. Whatever clears this one clears them. */
  readonly repeats: number[];
}

/** What is wrong with a run as a whole: an error that names no object, or a doubt that it was seen in full. */
export interface RunProblem extends Pick<RunError, "until"> {
  readonly flaw: Flaw;
  /** Absent for a stored verdict that its operations do not explain. */
  readonly message?: string;
  /** Absent if nothing can clear it. */
  readonly work?: Work;
  readonly scope?: Scope;
  /** The run that it is of, and the ordinal of that run's plan. */
  readonly runNumber: number;
  readonly plan?: number;
}

/** The problems that stand, by object. A change costs the same however many objects have some. */
export class Ledger {
  size = 0;
  /** How many are Failed rather than Incomplete. */
  failed = 0;
  readonly #byName = new Map<string, Set<Problem>>();

  /** Those of an object and of its namesakes, oldest first. */
  of(object: ObjectRef): Problem[] {
    return [...(this.#byName.get(nameKey(object)) ?? [])];
  }

  all(): Problem[] {
    return [...this.#byName.values()].flatMap((problems) => [...problems]);
  }

  add(problem: Problem): void {
    const key = nameKey(problem.operation);
    this.#byName.set(key, (this.#byName.get(key) ?? new Set<Problem>()).add(problem));
    this.size++;
    if (problem.flaw === "Failed") this.failed++;
  }

  remove(problem: Problem): void {
    if (!this.#byName.get(nameKey(problem.operation))?.delete(problem)) return;
    this.size--;
    if (problem.flaw === "Failed") this.failed--;
  }

  /**
   * The same problems after the report's operations have moved, or `to` has dropped some. A problem whose own operation
   * is dropped passes to the latest other try at its work, and with none it is forgotten.
   */
  moved(to: (position: number) => number | undefined): Ledger {
    const ledger = new Ledger();
    for (const problem of this.all()) {
      const repeats = problem.repeats.flatMap((it) => to(it) ?? []);
      const position = to(problem.position) ?? repeats.pop();
      if (position !== undefined) ledger.add({ ...problem, position, repeats });
    }
    return ledger;
  }
}

import { nameKey, type ObjectRef, type Scope } from "../../kube/identity.js";
import type { Operation } from "../../report/schema.js";
import type { Flaw } from "../../report/standing.js";
import { Vector } from "../../report/vector.js";
import type { RunError, Work } from "./change.js";

/** An operation that keeps the outcome from being Succeeded. */
export interface Problem {
  readonly operation: Operation;
  readonly position: number;
  readonly flaw: Flaw;
  /** The positions of other tries at the same work that went wrong too. Whatever clears this one clears them. */
  readonly repeats: Vector<number>;
}

/** What is wrong with a run as a whole: an error that names no object, or a doubt that it was seen in full. */
export interface RunProblem extends Pick<RunError, "until"> {
  readonly flaw: Flaw;
  /** Absent for a stored verdict that its operations do not explain. */
  readonly message: string | undefined;
  /** Absent if nothing can clear it. */
  readonly work: Work | undefined;
  readonly scope?: Scope;
  /** The run that it is of, and the ordinal of that run's plan. */
  readonly runNumber: number;
  readonly plan?: number;
}

/** The problems that stand, by object. Immutable, and a change costs the same however many there are. */
export class Ledger {
  private constructor(
    /** Gives each name its place in `entries` for good. All versions of a ledger share it, since it only grows. */
    private readonly places: Map<string, number>,
    private readonly entries: Vector<readonly Problem[]>,
    readonly size: number,
    /** How many are Failed rather than Incomplete. */
    readonly failed: number,
  ) {}

  static empty(): Ledger {
    return new Ledger(new Map(), Vector.from([]), 0, 0);
  }

  /** Gives the ledger after `change`, which may edit the lists of `problemsOf` in place. Namesakes share one list. */
  edit(change: (problemsOf: (object: ObjectRef) => Problem[]) => void): Ledger {
    const edited = new Map<string, Problem[]>();
    change((object) => {
      const key = nameKey(object);
      const problems = edited.get(key) ?? [...this.#at(key)];
      edited.set(key, problems);
      return problems;
    });

    let { entries, size, failed } = this;
    for (const [key, after] of edited) {
      const before = this.#at(key);
      if (before.length + after.length === 0) continue;
      size += after.length - before.length;
      failed += countFailed(after) - countFailed(before);
      const place = this.places.get(key) ?? this.places.size;
      this.places.set(key, place);
      while (entries.size < place) entries = entries.with(entries.size, []);
      entries = entries.with(place, after);
    }
    return new Ledger(this.places, entries, size, failed);
  }

  all(): Problem[] {
    return this.entries.toArray().flat();
  }

  /**
   * The same problems after the report's operations have moved, or `to` has dropped some. A problem whose own operation
   * is dropped passes to the latest other try at its work, and with none it is forgotten.
   */
  moved(to: (position: number) => number | undefined): Ledger {
    return Ledger.empty().edit((problemsOf) => {
      for (const problem of this.all()) {
        const repeats = problem.repeats.toArray().flatMap((it) => to(it) ?? []);
        const position = to(problem.position) ?? repeats.pop();
        if (position !== undefined)
          problemsOf(problem.operation).push({ ...problem, position, repeats: Vector.from(repeats) });
      }
    });
  }

  #at(key: string): readonly Problem[] {
    return this.entries.get(this.places.get(key) ?? -1) ?? [];
  }
}

function countFailed(problems: readonly Problem[]): number {
  return problems.reduce((count, { flaw }) => count + Number(flaw === "Failed"), 0);
}

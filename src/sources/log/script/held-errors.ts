import type { Excuse, Ruling } from "./blame.js";

/** An error, and what to do once it is known to be a failure or a warning. */
export interface HeldError extends Ruling {
  /** The number of its first line. */
  line: number;
  fail(provisional: boolean): void;
  warn(): void;
}

const MAX_HELD = 10_000;
/** Of errors that may be anyone's, the first few say enough. */
const MAX_DOUBTFUL = 20;

/** Holds the errors whose meaning depends on what the script does next, and lets them go in order. */
export class HeldErrors {
  #held: HeldError[] = [];
  /** Those since the latest echo. Only they can be what a `|| true` is for. */
  readonly #recent = new Set<HeldError>();

  get size(): number {
    return this.#held.length;
  }

  add(error: HeldError): void {
    const full = this.#held.length >= (error.ours ? MAX_HELD : MAX_DOUBTFUL);
    if (error.excuses.length > 0 && !full) {
      this.#held.push(error);
      this.#recent.add(error);
    } else if (error.otherwise === "warning" || (full && !error.ours && error.excuses.includes("exit"))) {
      error.warn();
    } else {
      this.settle("work");
      error.fail(false);
    }
  }

  noteEcho(isTrue: boolean): void {
    if (isTrue && this.#recent.size > 0) this.excuse("true");
    this.#recent.clear();
  }

  /** Makes warnings of the errors that this excuses, and goes on holding the rest. */
  excuse(excuse: "true" | "healthy"): void {
    const isExcused = (it: HeldError): boolean =>
      it.excuses.includes(excuse) && (excuse !== "true" || this.#recent.has(it));
    for (const error of this.#held.filter(isExcused)) error.warn();
    this.#held = this.#held.filter((it) => !isExcused(it));
  }

  /** Lets go of the error on this line, unless it is an applier's for certain, and returns it. */
  withdraw(line: number): HeldError | undefined {
    const index = this.#held.findLastIndex((it) => it.line === line && !it.ours && it.excuses.includes("exit"));
    return index < 0 ? undefined : this.#held.splice(index, 1)[0];
  }

  /**
   * Decides them all. `end`: the input is over. `silence`: a verdict is due, though the script may go on.
   * `bad-exit`: the wrapped command failed, so its last error is taken for the reason.
   */
  settle(news: Exclude<Excuse, "true"> | "end" | "silence" | "bad-exit"): void {
    if (this.#held.length === 0) return;
    const held = this.#held.splice(0);
    this.#recent.clear();
    for (const error of held) {
      const excused = error.excuses.some((it) => it === news);
      const blamed = error.otherwise === "failure" || (news === "bad-exit" && error === held.at(-1));
      // More work says nothing of a health check.
      if (news === "work" && error.excuses.includes("healthy")) this.#held.push(error);
      else if (excused || !blamed) error.warn();
      else error.fail(news === "silence" && error.excuses.includes("work"));
    }
  }
}

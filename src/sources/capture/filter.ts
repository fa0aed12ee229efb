import { ZodError } from "zod";
import { describeIssue } from "../../core/issue.js";
import { InputError } from "../../core/limits.js";
import { printable } from "../../core/text.js";
import type { WarningOptions } from "../../core/warning.js";
import { DOUBTS, type RunError } from "../../engine/model/change.js";
import type { PlanWriter } from "../../engine/writer.js";

/** The error for expected work that has not appeared in time. If it appears later, its own verdict replaces this one. */
export function neverSeen(message: string): RunError {
  return { kind: "error", message, until: "next-sync", work: { objects: [], deleting: false } };
}

/**
 * Keeps a source to one owner of work, such as a Maestro consumer. It puts the plan in doubt when input was passed over
 * that might have changed the verdict: a malformed message, or another owner's when none was chosen.
 */
export class InputFilter {
  #first: string | undefined;
  #warned = false;

  constructor(
    private readonly plan: PlanWriter,
    private readonly noun: string,
    private readonly chosen: string | undefined,
    private readonly options: WarningOptions,
  ) {}

  admits(owner: string, line: number): boolean {
    if (this.chosen !== undefined) return owner === this.chosen;
    this.#first ??= owner;
    if (owner === this.#first) return true;
    const message = printable(
      `only the ${this.noun} ${this.#first} is followed, not ${owner}: choose one to get its verdict`,
    );
    this.plan.doubt(message);
    if (!this.#warned) this.options.onWarning?.({ message, line });
    this.#warned = true;
    return false;
  }

  /** What `read` returns. If its input is malformed or past a limit, there is a complaint that quotes none of it. */
  read<Result>(what: string | undefined, line: number, read: () => Result): Result | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof ZodError || error instanceof InputError)) throw error;
      this.complain(`unreadable ${what}: ${error instanceof ZodError ? describeIssue(error) : error.message}`, line);
      return undefined;
    }
  }

  complain(message: string, line: number): void {
    this.plan.doubt(DOUBTS.unreadable);
    this.options.onWarning?.({ message, line });
  }
}

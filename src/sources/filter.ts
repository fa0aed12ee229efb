import { printable } from "../core/text.js";
import type { WarningOptions } from "../core/warning.js";

/**
 * Keeps a source to one subject, such as a consumer, and notes when input was passed over that might have changed the
 * verdict: a malformed message, or another subject when none was chosen.
 */
export class Gate {
  doubtful = false;
  #first: string | undefined;
  #warned = false;

  constructor(
    private readonly noun: string,
    private readonly chosen: string | undefined,
    private readonly options: WarningOptions,
  ) {}

  admits(subject: string, line: number): boolean {
    if (this.chosen !== undefined) return subject === this.chosen;
    this.#first ??= subject;
    if (subject === this.#first) return true;
    this.doubtful = true;
    if (!this.#warned)
      this.complain(
        printable(`only the ${this.noun} ${this.#first} is followed, not ${subject}: choose one to get its verdict`),
        line,
      );
    this.#warned = true;
    return false;
  }

  complain(message: string, line: number): void {
    this.doubtful = true;
    this.options.onWarning?.({ message, line });
  }

  /** Whether the plan that is closing is in doubt. The next one starts without. */
  takeDoubt(): boolean {
    const { doubtful } = this;
    this.doubtful = false;
    return doubtful;
  }
}

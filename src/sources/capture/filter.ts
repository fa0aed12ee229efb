import { printable } from "../../core/text.js";
import type { WarningOptions } from "../../core/warning.js";
import { DOUBTS } from "../../engine/model/change.js";

/**
 * Keeps a source to one owner of work, such as a Maestro consumer. It notes when input was passed over that might have
 * changed the verdict: a malformed message, or another owner's when none was chosen.
 */
export class InputFilter {
  /** Why the open plan cannot be Succeeded, if it cannot. */
  doubt: string | undefined;
  #first: string | undefined;
  #warned = false;

  constructor(
    private readonly noun: string,
    private readonly chosen: string | undefined,
    private readonly options: WarningOptions,
  ) {}

  admits(owner: string, line: number): boolean {
    if (this.chosen !== undefined) return owner === this.chosen;
    this.#first ??= owner;
    if (owner === this.#first) return true;
    this.doubt ??= printable(
      `only the ${this.noun} ${this.#first} is followed, not ${owner}: choose one to get its verdict`,
    );
    if (!this.#warned) this.options.onWarning?.({ message: this.doubt, line });
    this.#warned = true;
    return false;
  }

  complain(message: string, line: number): void {
    this.doubt ??= DOUBTS.unreadable;
    this.options.onWarning?.({ message, line });
  }

  /** The doubt about the plan that is closing. The next one starts without. */
  takeDoubt(): string | undefined {
    const { doubt } = this;
    this.doubt = undefined;
    return doubt;
  }
}

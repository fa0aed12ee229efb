import { plural } from "../core/text.js";
import type { Action } from "./event.js";

/** Sets the failure events that a log showed against those that the applier's totals count. */
export class Tally {
  readonly #shown = new Map<Action, number>();
  readonly #claimed = new Map<Action, number>();

  noteFailure(action: Action): void {
    this.#shown.set(action, this.shown(action) + 1);
  }

  /** Totals may be cumulative or for one group, so only the highest says anything. */
  claim(action: Action, failures: number): void {
    this.#claimed.set(action, Math.max(failures, this.#claimed.get(action) ?? 0));
  }

  shown(action?: Action): number {
    return action ? (this.#shown.get(action) ?? 0) : [...this.#shown.values()].reduce((sum, count) => sum + count, 0);
  }

  /** An error for each action whose totals count failures that the log left out. */
  discrepancies(): string[] {
    return [...this.#claimed]
      .filter(([action, claimed]) => claimed > this.shown(action))
      .map(([action, claimed]) => {
        const failures = plural(claimed, `${action.toLowerCase()} failure`);
        return `the applier's totals count ${failures}, but the log shows ${this.shown(action)}`;
      });
  }
}

import { HEARTBEAT_MS } from "./protocol.js";

/** A last will is also sent when a publisher's connection merely drops. This is its time to come back. */
export const DEFAULT_GRACE_MS = 15_000;
const OVERDUE_MS = HEARTBEAT_MS + 10_000;
/** No will is sent if the broker was down when the publisher died. */
const SILENCE_MS = 3 * HEARTBEAT_MS;
/** A broker gives a retained message's age in whole seconds, so two times this close may be in either order. */
export const AGE_ERROR_MS = 2000;

export type Contact = "heard" | "unheard" | "given up";

/**
 * Whether a publisher lives, by its last sign of life and its will. Times are by `Date.now()`.
 *
 * A retained message is old news, and need not be the last: a broker that crashed comes back with what it had saved,
 * such as the heartbeat from before a will. So it counts only if it is clearly newer than what is known.
 */
export class Liveness {
  #heardAt = Number.NEGATIVE_INFINITY;
  /** When the first will since then was sent. */
  #lostAt = Number.POSITIVE_INFINITY;
  /** The latest time at which any will may have been sent. */
  #lostBy = Number.NEGATIVE_INFINITY;
  /** The latest time at which the reader was out of touch with the broker, and so may have missed a death. */
  #outageEnd = Number.NEGATIVE_INFINITY;
  /** What was sent after this time, was sent since that outage began. */
  #outageStart = Number.NEGATIVE_INFINITY;

  constructor(readonly graceMs = DEFAULT_GRACE_MS) {}

  heard(time: number, retained: boolean): void {
    if (retained && time <= Math.max(this.#heardAt + AGE_ERROR_MS, this.#lostBy)) return;
    [this.#heardAt, this.#lostAt] = [time, Number.POSITIVE_INFINITY];
  }

  lost(time: number, retained: boolean): void {
    if (retained && time + AGE_ERROR_MS < this.#heardAt) return;
    this.#lostAt = Math.min(this.#lostAt, time);
    this.#lostBy = Math.max(this.#lostBy, retained ? time + AGE_ERROR_MS : time);
  }

  /** After an outage of the broker, a publisher must be heard anew, and has its grace to reconnect. */
  outage(start: number, end: number): void {
    [this.#outageStart, this.#outageEnd] = [start, end];
  }

  contactAt(now: number): Contact {
    const deadline = Math.min(this.#heardAt + SILENCE_MS, this.#lostAt + this.graceMs);
    if (now >= Math.max(deadline, this.#outageEnd + this.graceMs)) return "given up";
    const isLost = Number.isFinite(this.#lostAt) || now >= this.#heardAt + OVERDUE_MS;
    const isHeardSinceOutage = this.#heardAt >= Math.min(this.#outageStart + AGE_ERROR_MS, this.#outageEnd);
    return isHeardSinceOutage && !isLost ? "heard" : "unheard";
  }
}

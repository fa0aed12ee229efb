import { HEARTBEAT_MS } from "./protocol.js";

/** A last will is also sent when a publisher's connection merely drops. This is its time to come back. */
export const GRACE_MS = 3000;
/** No will is sent if the broker was down when the publisher died. */
const SILENCE_MS = 3 * HEARTBEAT_MS;
/** A broker gives a retained message's age in whole seconds, so two times this close may be in either order. */
const BLUR_MS = 2000;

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
  #excusedUntil = 0;

  heard(time: number, retained: boolean): void {
    if (retained && time <= Math.max(this.#heardAt + BLUR_MS, this.#lostBy)) return;
    [this.#heardAt, this.#lostAt] = [time, Number.POSITIVE_INFINITY];
  }

  lost(time: number, retained: boolean): void {
    if (retained && time + BLUR_MS < this.#heardAt) return;
    this.#lostAt = Math.min(this.#lostAt, time);
    this.#lostBy = Math.max(this.#lostBy, retained ? time + BLUR_MS : time);
  }

  /** After a broker's outage, publishers need a moment to reconnect too. */
  excuse(now: number): void {
    this.#excusedUntil = now + GRACE_MS;
  }

  isSilent(now: number): boolean {
    return now >= Math.max(this.#excusedUntil, Math.min(this.#heardAt + SILENCE_MS, this.#lostAt + GRACE_MS));
  }
}

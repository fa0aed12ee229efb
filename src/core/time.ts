import { asyncScheduler, type SchedulerLike, type Subscription } from "rxjs";

export interface QuietOptions {
  /**
   * How long a stream must be silent, once its work looks done, before the verdict is given. `Infinity` waits for the
   * end of the stream. Default: 1000.
   */
  quietMs?: number;
  /**
   * Runs timers, and dates live input that has no time of its own. Without it, such input gives operations no
   * `startedAt` or `finishedAt`: pass RxJS's `asyncScheduler` for the wall clock. A replay keeps its log's times.
   */
  scheduler?: SchedulerLike;
}

/** Returns a switch: each call cancels the countdown to `action`, and `true` starts it afresh. */
export function countdown(
  ms: number,
  action: () => void,
  owner: Subscription,
  scheduler: SchedulerLike = asyncScheduler,
): (running: boolean) => void {
  let timer: Subscription | undefined;
  return (running) => {
    timer?.unsubscribe();
    timer = undefined;
    if (!running || !Number.isFinite(ms)) return;
    timer = scheduler.schedule(() => action(), ms);
    owner.add(timer);
  };
}

export const DEFAULT_QUIET_MS = 1000;
/** Timers cannot be set further ahead than this, about 24 days. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function timeOn(scheduler: SchedulerLike | undefined): string | undefined {
  return scheduler && new Date(scheduler.now()).toISOString();
}

const RFC_3339 = /^\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)$/;
let lastValid: string | undefined;

/** The value if it is an RFC 3339 time. An unreadable time is dropped, never an error. */
export function readTime(value: unknown): string | undefined {
  // Neighbouring events mostly share a time: this saves the check, and lets them share one string.
  if (value === lastValid) return lastValid;
  if (typeof value !== "string" || !RFC_3339.test(value)) return undefined;
  const day = value.slice(0, 10);
  if (Number.isNaN(Date.parse(value)) || !new Date(day).toISOString().startsWith(day)) return undefined;
  lastValid = value;
  return value;
}

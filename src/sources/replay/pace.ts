import {
  asyncScheduler,
  concatMap,
  defer,
  delay,
  identity,
  type MonoTypeOperatorFunction,
  of,
  type SchedulerLike,
} from "rxjs";
import { InputError } from "../../core/limits.js";
import type { Step } from "../../engine/change.js";

/** Spaces steps out as their times were, `speed` times as fast. A step with no time follows at once. */
export function pace(
  speed: number | undefined,
  scheduler: SchedulerLike = asyncScheduler,
): MonoTypeOperatorFunction<Step> {
  if (speed === undefined) return identity;
  return (steps) =>
    defer(() => {
      if (!(speed > 0)) throw new InputError(`speed must be above 0, not ${speed}`);
      let clock: number | undefined;
      return steps.pipe(
        concatMap((step) => {
          const time = step.time === undefined ? clock : Date.parse(step.time);
          const gap = time === undefined || clock === undefined ? 0 : (time - clock) / speed;
          if (gap >= 0) clock = time;
          return of(step).pipe(gap > 0 ? delay(gap, scheduler) : identity);
        }),
      );
    });
}

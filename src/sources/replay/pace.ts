import { asyncScheduler, type MonoTypeOperatorFunction, Observable, type SchedulerLike, timer } from "rxjs";
import { InputError } from "../../core/limits.js";
import type { Step } from "../../engine/model/change.js";

/** Spaces steps out as their times were, `speed` times as fast. A step with no time follows at once. */
export function pace(speed: number, scheduler: SchedulerLike = asyncScheduler): MonoTypeOperatorFunction<Step> {
  return (steps) =>
    new Observable((subscriber) => {
      if (!(speed > 0)) throw new InputError(`speed must be above 0, not ${speed}`);
      // A loop over a queue, because `concatMap` recurses through a burst of steps and overflows the stack.
      let queue: Step[] = [];
      let next = 0;
      let clock: number | undefined;
      let end: (() => void) | undefined;

      const drain = (): void => {
        for (let step = queue[next]; step && !subscriber.closed; step = queue[++next]) {
          const time = step.time === undefined ? clock : Date.parse(step.time);
          const gap = time === undefined || clock === undefined ? 0 : (time - clock) / speed;
          if (gap >= 0) clock = time;
          if (gap > 0) {
            subscriber.add(timer(gap, scheduler).subscribe(drain));
            return;
          }
          subscriber.next(step);
        }
        [queue, next] = [[], 0];
        end?.();
      };
      const finish = (ending: () => void): void => {
        end = ending;
        if (queue.length === 0) ending();
      };
      return steps.subscribe({
        next(step) {
          const isIdle = queue.length === 0;
          queue.push(...inOrderOfTime(step));
          if (isIdle) drain();
        },
        error: (error) => finish(() => subscriber.error(error)),
        complete: () => finish(() => subscriber.complete()),
      });
    });
}

/** A silent wait is revealed by its result. Its beginning gets a step of its own, so that it is seen to be under way. */
function inOrderOfTime(step: Step): Step[] {
  const { time, changes } = step;
  const last = changes.findLastIndex((it) => Date.parse(it.time ?? "") < Date.parse(time ?? "") && it.kind !== "close");
  if (last < 0) return [step];
  const earlier = changes.slice(0, last + 1).map((it) => ({ ...it, time: it.time ?? time }));
  return [
    { ...step, time: changes[last]?.time, changes: earlier },
    { ...step, changes: changes.slice(last + 1) },
  ];
}

import { asyncScheduler, type MonoTypeOperatorFunction, Observable, type SchedulerLike, timer } from "rxjs";
import { InputError } from "../../core/limits.js";
import type { Step } from "../../engine/model/change.js";

/** Spaces steps out as their times were, `speed` times as fast. A step with no time follows at once. */
export function pace(speed: number, scheduler: SchedulerLike = asyncScheduler): MonoTypeOperatorFunction<Step> {
  return (steps) =>
    new Observable((subscriber) => {
      if (!(speed > 0)) throw new InputError(`speed must be above 0, not ${speed}`);
      // A loop over a queue, because `concatMap` recurses through a burst of steps and overflows the stack.
      let queue: { time?: Step["time"]; deliver(): void }[] = [];
      let next = 0;
      let clock: number | undefined;

      const drain = (): void => {
        for (let item = queue[next]; item && !subscriber.closed; item = queue[++next]) {
          const time = item.time === undefined ? clock : Date.parse(item.time);
          const gap = time === undefined || clock === undefined ? 0 : (time - clock) / speed;
          if (gap >= 0) clock = time;
          if (gap > 0) {
            subscriber.add(timer(gap, scheduler).subscribe(drain));
            return;
          }
          item.deliver();
        }
        [queue, next] = [[], 0];
      };
      const put = (deliver: () => void, time?: string): void => {
        if (queue.push({ time, deliver }) === 1) drain();
      };
      return steps.subscribe({
        next(step) {
          for (const part of inOrderOfTime(step)) put(() => subscriber.next(part), part.time);
        },
        error: (error) => put(() => subscriber.error(error)),
        complete: () => put(() => subscriber.complete()),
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

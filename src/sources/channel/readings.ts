import { defer, merge, type Observable, type ObservableInput, type OperatorFunction, of, Subject, tap } from "rxjs";
import { fromChannel } from "../../core/channel.js";
import { cutShort, type Step } from "../../engine/model/change.js";
import type { ProgressReport } from "../../report/schema.js";

const RELEASED =
  "the channel was released when its last reader left, as firstValueFrom does, so events may have been lost: keep a reader subscribed until the end";

/**
 * The reports of a channel, for one subscriber at a time. Unsubscribing releases the channel, and most channels cannot
 * start over for the next subscriber, whose reports then say that they do not show the whole run.
 */
export function readChannel(
  channel: ObservableInput<unknown>,
  toSteps: OperatorFunction<unknown, Step>,
  toReports: OperatorFunction<Step, ProgressReport>,
): Observable<ProgressReport> {
  const has = (member: string): boolean => member in Object(channel);
  const isSubject = has("next") && has("subscribe");
  const isSingleUse = !has("subscribe") && ["next", "getReader", "destroy"].some(has);
  // If a second reading starts with another item than the first did, events were probably missed in between. For a
  // Subject that is certain. Any other Observable may have started over with fresh objects, so it gets only a warning.
  const loss: Step = { time: undefined, changes: [{ kind: isSubject ? "doubt" : "warning", message: RELEASED }] };
  /** What the latest reading has seen. */
  let latest: { first?: unknown; midRun?: boolean } | undefined;

  return defer(() => {
    if (latest && isSingleUse) return of(cutShort(RELEASED)).pipe(toReports);
    const resumed = latest?.midRun ? latest : undefined;
    const reading = { ...resumed };
    latest = reading;

    const losses = new Subject<Step>();
    let begun = false;
    const begin = (first?: unknown): void => {
      if (begun) return;
      begun = true;
      if (!resumed) reading.first = first;
      else if (first !== resumed.first) losses.next(loss);
    };
    const steps = fromChannel(channel).pipe(
      tap({ next: begin, complete: begin, finalize: () => losses.complete() }),
      toSteps,
    );
    return (resumed ? merge(losses, steps) : steps).pipe(
      toReports,
      tap(({ outcome }) => {
        reading.midRun = outcome === "Running";
      }),
    );
  });
}

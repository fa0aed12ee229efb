import { asapScheduler, defer, filter, identity, type Observable, observeOn, takeUntil, tap } from "rxjs";
import { aborted } from "../core/channel.js";
import type { ProgressReport } from "../report/schema.js";
import type { ReportStream } from "../report/stream.js";
import { liveStream, type RunDetails } from "./live-run.js";
import type { Step } from "./model/change.js";
import type { ReportOptions } from "./model/state.js";
import { toReports } from "./to-reports.js";

/** For a system that never says that it has ended. */
export interface WatchOptions extends RunDetails {
  /** Go on after the first verdict, for good. `keepPlans` then defaults to 10. */
  follow?: boolean;
  /** Stops watching, and ends a plan that has no verdict yet as cut short. */
  signal?: AbortSignal;
}

const FOLLOWED_PLANS = 10;

/** The shared reports of an endless source of steps, up to the first verdict unless `follow` is set. */
export function toWatchedReports(
  options: ReportOptions & WatchOptions,
  title: string,
  steps: (bounds: Pick<ReportOptions, "keepPlans">) => Observable<Step>,
): ReportStream {
  const { follow = false, keepPlans = follow ? FOLLOWED_PLANS : undefined, signal } = options;
  return liveStream(
    defer(() => steps({ keepPlans })).pipe(
      takeUntil(aborted(signal)),
      toReports({ ...options, keepPlans }),
      follow ? identity : untilVerdict,
    ),
    options,
    title,
  );
}

/** Completes a moment after the first verdict, since that may be the report that comes just before an error. */
function untilVerdict(reports: Observable<ProgressReport>): Observable<ProgressReport> {
  return defer(() => {
    const judged = new AbortController();
    return reports.pipe(
      filter(() => !judged.signal.aborted),
      tap(({ outcome }) => outcome !== "Running" && judged.abort()),
      takeUntil(aborted(judged.signal).pipe(observeOn(asapScheduler))),
    );
  });
}

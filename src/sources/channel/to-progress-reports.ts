import { defer, merge, type Observable, type ObservableInput, type OperatorFunction, of, Subject, tap } from "rxjs";
import { fromChannel } from "../../core/channel.js";
import type { QuietOptions } from "../../core/time.js";
import { untilAborted } from "../../engine/abort.js";
import { cutShort, type Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { toReports } from "../../engine/to-reports.js";
import type { Secrets } from "../../kube/redact/values.js";
import type { ApplierEvent } from "../../mapping/event.js";
import { type MappingOptions, toSteps } from "../../mapping/to-steps.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { PRODUCERS } from "../../tools/index.js";
import { readEvents } from "../log/decode.js";
import type { DecodeOptions } from "../log/options.js";
import { type Plan, readForecast } from "./given-forecast.js";
import { toApplierEvents } from "./items.js";

/** Options of {@link toProgressReports}. */
export interface ProgressOptions extends ReportOptions, QuietOptions {
  /** What the first run is expected to do, so that the first report lists it all. Where the run departs, the run wins. */
  plan?: Plan;
}

/** Options of {@link fromApplier}. */
export interface FromApplierOptions extends ProgressOptions, DecodeOptions {
  /** Releases the source, and ends a run that has no verdict yet as cut short. */
  signal?: AbortSignal;
}

/**
 * Turns applier events into reports: a new one on each change, and none otherwise. The last has the verdict. A failed
 * rollout completes like any other; if the source errors, a final report that is not Succeeded comes first.
 * Events that have no time give operations no times, unless you pass a `scheduler`.
 */
export function toProgressReports(options: ProgressOptions = {}): OperatorFunction<ApplierEvent, ProgressReport> {
  return (events) =>
    defer(() =>
      events.pipe(
        toSteps(PRODUCERS, { ...options, forecast: readForecast(options.plan, options) }),
        toReports(options),
      ),
    );
}

/**
 * Wraps a running applier's channel: an Observable, an async iterable, a web or Node stream, or an array. Its items
 * may be typed events, Go-shaped or kpt JSON objects, or the text or bytes of its output.
 *
 * The result is shared, as by {@link shareReports}, and the channel is released when the last reader leaves. So do not
 * await `firstValueFrom` and then `lastValueFrom`: a stream or an iterator is spent by then, and the outcome is
 * Incomplete. Events that have no time give operations no times, unless you pass a `scheduler`.
 */
export function fromApplier(channel: ObservableInput<unknown>, options: FromApplierOptions = {}): ReportStream {
  const read = untilAborted(options.signal, (items) => readItems(items, options));
  return shareReports(readChannel(channel, read, toReports(options)));
}

/** The steps of a channel's items. `secrets` is taught the Secrets among the plan's manifests. */
export function readItems(
  items: Observable<unknown>,
  options: FromApplierOptions & Pick<MappingOptions, "checkedLater"> & { secrets?: Secrets },
): Observable<Step> {
  const linked = { ...options, link: {}, forecast: readForecast(options.plan, options) };
  return items.pipe(toApplierEvents(linked, readEvents(linked)), toSteps(PRODUCERS, linked));
}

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

import { defer, type Observable, type ObservableInput, type OperatorFunction, pipe } from "rxjs";
import type { QuietOptions } from "../../core/time.js";
import { untilAborted } from "../../engine/abort.js";
import type { Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { toReports } from "../../engine/to-reports.js";
import type { ApplierEvent } from "../../mapping/event.js";
import { toSteps } from "../../mapping/to-steps.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { PRODUCERS } from "../../tools/index.js";
import type { DecodeOptions } from "../log/options.js";
import { type Plan, readForecast } from "./given-forecast.js";
import { toApplierEvents } from "./items.js";
import { readChannel } from "./readings.js";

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
  const read = (items: Observable<unknown>): Observable<Step> => {
    const linked = { ...options, link: {}, forecast: readForecast(options.plan, options) };
    return items.pipe(untilAborted(options.signal, pipe(toApplierEvents(linked), toSteps(PRODUCERS, linked))));
  };
  return shareReports(readChannel(channel, read, toReports(options)));
}

import { defer, type ObservableInput, type OperatorFunction } from "rxjs";
import { fromChannel } from "../../core/channel.js";
import type { QuietOptions } from "../../core/time.js";
import { untilAborted } from "../../engine/abort.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { toReports } from "../../engine/to-reports.js";
import type { ApplierEvent } from "../../mapping/event.js";
import { toSteps } from "../../mapping/to-steps.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { PRODUCERS } from "../../tools/index.js";
import type { DecodeOptions } from "../log/decode.js";
import { type Plan, readForecast } from "./given-plan.js";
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
 * may be typed events, Go-shaped or kpt JSON objects, or the text or bytes of its output. The result is shared, as by
 * {@link shareReports}.
 */
export function fromApplier(channel: ObservableInput<unknown>, options: FromApplierOptions = {}): ReportStream {
  const reports = defer(() => {
    const linked = { ...options, link: {}, forecast: readForecast(options.plan, options) };
    return fromChannel(channel).pipe(
      untilAborted(options.signal, (items) => items.pipe(toApplierEvents(linked), toSteps(PRODUCERS, linked))),
      toReports(options),
    );
  });
  return shareReports(reports);
}

import { catchError, concat, defer, type MonoTypeOperatorFunction, merge, ReplaySubject, share, tap } from "rxjs";
import { abandon, breakOff } from "../../engine/verdict/cut-off.js";
import { nothingYetOf } from "../../report/remote.js";
import { type Annotated, completeInfo, type RunInfo } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { type DeliveryOptions, deliver } from "./deliver.js";
import { type Envelope, rootTopic } from "./protocol.js";

/** Options of {@link publishTo}. */
export interface PublishOptions extends DeliveryOptions, RunInfo, Annotated {}

/**
 * Publishes the reports that pass as a run on an MQTT broker. They are passed on at once, whatever the broker does;
 * only the end of the stream waits, until the final report is acknowledged. Trouble with the broker is a warning.
 * Of the attempts under one id, the one that began last stands, but a dry run never replaces a real one.
 */
export function publishTo(url: string, options: PublishOptions = {}): MonoTypeOperatorFunction<ProgressReport> {
  return (reports) =>
    defer(() => {
      const { run = (reports as ReportStream).run } = options;
      const { id, title, startedAt } = completeInfo(options, run);
      const envelopes = new ReplaySubject<Envelope>(1);
      let latest = nothingYetOf(run);
      const post = (report: ProgressReport, ended = false): void => {
        latest = report;
        const notes = ended ? options.notes?.() : undefined;
        envelopes.next({ version: 1, title, startedAt, ended, marksCleared: true, report, notes });
      };
      post(latest);

      const topic = `${rootTopic(options)}/${id}`;
      const delivery = deliver(envelopes, url, { ...options, topic, startedAt }).pipe(
        share({ resetOnComplete: false }),
      );
      const passing = reports.pipe(
        tap({ next: post, complete: () => post(abandon(latest), true) }),
        catchError((error) => {
          post(breakOff(latest, error), true);
          const failure = defer(() => Promise.reject(error));
          return concat(delivery, failure);
        }),
      );
      return merge(passing, delivery);
    });
}

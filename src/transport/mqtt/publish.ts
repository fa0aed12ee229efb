import {
  catchError,
  concat,
  defer,
  delay,
  EMPTY,
  first,
  ignoreElements,
  type MonoTypeOperatorFunction,
  merge,
  type Observable,
  ReplaySubject,
  switchMap,
  takeUntil,
  tap,
  throwError,
} from "rxjs";
import { abandon, breakOff } from "../../engine/verdict/cut-off.js";
import { parseBrokerUrl, withBroker } from "../../io/broker.js";
import { nothingYetOf } from "../../report/remote.js";
import { type Annotated, completeInfo, type RunInfo } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { type Envelope, rootTopic, type TopicOptions } from "./protocol.js";
import { Uplink } from "./uplink.js";

/** Options of {@link publishTo}. */
export interface PublishOptions extends TopicOptions, RunInfo, Annotated {
  /** The least time between two reports. Large ones are spaced further, to about 1 MB a second. Default: 500. */
  intervalMs?: number;
  /** How long to keep trying to deliver the final report. Default: 15,000. */
  finalTimeoutMs?: number;
  /** When the broker deletes the run. Default: a week. */
  expirySeconds?: number;
}

const WEEK_SECONDS = 7 * 24 * 3600;

/**
 * Publishes the reports that pass as a run on an MQTT broker. They are passed on at once, whatever the broker does;
 * only the end of the stream waits, until the final report is acknowledged. Trouble with the broker is a warning.
 * Of the attempts under one id, the one that began last stands, but a dry run never replaces a real one.
 */
export function publishTo(url: string, options: PublishOptions = {}): MonoTypeOperatorFunction<ProgressReport> {
  const { intervalMs = 500, finalTimeoutMs = 15_000, expirySeconds = WEEK_SECONDS, onWarning } = options;
  return (reports) =>
    defer(() => {
      const { address } = parseBrokerUrl(url);
      const { run = (reports as ReportStream).run } = options;
      const { id, title, startedAt } = completeInfo(options, run);
      const topic = `${rootTopic(options)}/${id}`;
      const envelopes = new ReplaySubject<Envelope>(1);
      let latest = nothingYetOf(run);
      const post = (report: ProgressReport, ended: boolean): void => {
        latest = report;
        const notes = ended ? options.notes?.() : undefined;
        envelopes.next({ version: 1, title, startedAt, ended, marksCleared: true, report, notes });
      };

      const warn = (message: string): void => onWarning?.({ message });
      const uplink = new Uplink(envelopes, { topic, startedAt, intervalMs, expirySeconds, warn });
      const givenUp = envelopes.pipe(
        first((it) => it.ended),
        delay(finalTimeoutMs),
        tap(() => warn(`the final report did not reach the broker at ${address}`)),
      );
      const publishing = withBroker(url, options, uplink.session, (client, connected) =>
        connected.pipe(switchMap(({ properties }) => uplink.over(client, properties?.maximumPacketSize))),
      ).pipe(takeUntil(givenUp), ignoreElements());

      let failure: Observable<never> = EMPTY;
      const passing = reports.pipe(
        catchError((error) => {
          failure = throwError(() => error);
          latest = breakOff(latest, error);
          return EMPTY;
        }),
        tap({ next: (report) => post(report, false), complete: () => post(abandon(latest), true) }),
      );
      post(latest, false);
      return concat(
        merge(passing, publishing),
        defer(() => failure),
      );
    });
}

import type { MqttClient } from "mqtt";
import {
  catchError,
  concat,
  defer,
  delay,
  EMPTY,
  first,
  ignoreElements,
  interval,
  type MonoTypeOperatorFunction,
  merge,
  type Observable,
  ReplaySubject,
  repeat,
  startWith,
  switchMap,
  take,
  takeUntil,
  takeWhile,
  tap,
  throwError,
  timer,
} from "rxjs";
import { parseBrokerUrl, withBroker } from "../../io/broker.js";
import { abandon, NOTHING_YET } from "../../report/remote.js";
import { completeInfo, type RunInfo } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import { ALIVE, type Envelope, HEARTBEAT_MS, LOST, rootTopic, type TopicOptions } from "./protocol.js";

/** Options of {@link publishTo}. */
export interface PublishOptions extends TopicOptions, RunInfo {
  /** The least time between two reports. Large ones are spaced further, to about 1 MB a second. Default: 500. */
  intervalMs?: number;
  /** How long to keep trying to deliver the final report. Default: 15,000. */
  finalTimeoutMs?: number;
  /** When the broker deletes the run. Default: a week. */
  expirySeconds?: number;
}

const BYTES_A_MS = 1000;

/**
 * Publishes the reports that pass as a run on an MQTT broker. They are passed on at once, whatever the broker does;
 * only the end of the stream waits, until the final report is acknowledged. Trouble with the broker is a warning.
 */
export function publishTo(url: string, options: PublishOptions = {}): MonoTypeOperatorFunction<ProgressReport> {
  const { intervalMs = 500, finalTimeoutMs = 15_000, expirySeconds = 7 * 24 * 3600, onWarning } = options;
  return (reports) =>
    defer(() => {
      const { address } = parseBrokerUrl(url);
      const { id, title, startedAt } = completeInfo(options);
      const topic = `${rootTopic(options)}/${id}`;
      const retained = { qos: 1, retain: true, properties: { messageExpiryInterval: expirySeconds } } as const;
      const envelopes = new ReplaySubject<Envelope>(1);
      let latest = NOTHING_YET;
      const post = (report: ProgressReport, ended: boolean): void => {
        latest = report;
        envelopes.next({ version: 1, title, startedAt, ended, marksCleared: true, report });
      };

      const send = (client: MqttClient): Observable<unknown> => {
        const publish = (leaf: string, payload: string) => client.publishAsync(`${topic}/${leaf}`, payload, retained);
        const alive = interval(HEARTBEAT_MS).pipe(
          startWith(0),
          switchMap(() => publish("publisher", ALIVE)),
        );
        const sent = oneAtATime(envelopes, intervalMs, async (envelope) => {
          const payload = JSON.stringify(envelope);
          await publish("report", payload);
          return payload.length / BYTES_A_MS;
        });
        return concat(
          merge(alive.pipe(ignoreElements()), sent).pipe(takeWhile((it) => !it.ended, true)),
          defer(() => publish("publisher", "")),
        );
      };

      const will = { topic: `${topic}/publisher`, payload: LOST, ...retained };
      const givenUp = envelopes.pipe(
        first(({ ended }) => ended),
        delay(finalTimeoutMs),
        tap(() => onWarning?.({ message: `the final report did not reach the broker at ${address}` })),
      );
      const publishing = withBroker(url, options, { will }, (client, connected) =>
        connected.pipe(
          take(1),
          switchMap(() => send(client)),
        ),
      ).pipe(takeUntil(givenUp), ignoreElements());

      let failure: Observable<never> = EMPTY;
      const passing = reports.pipe(
        catchError((error) => {
          failure = throwError(() => error);
          return EMPTY;
        }),
        tap({ next: (report) => post(report, false), complete: () => post(abandon(latest), true) }),
      );
      post(NOTHING_YET, false);
      return concat(
        merge(passing, publishing),
        defer(() => failure),
      );
    });
}

/**
 * Sends the newest envelope, waits until that is done and for a pause, and goes on. The final one waits for no pause.
 * `send` gives the pause that its payload calls for.
 */
function oneAtATime(
  envelopes: Observable<Envelope>,
  intervalMs: number,
  send: (envelope: Envelope) => Promise<number>,
): Observable<Envelope> {
  let sent: Envelope | undefined;
  const final = envelopes.pipe(first(({ ended }) => ended));
  return envelopes.pipe(
    first((envelope) => envelope !== sent),
    switchMap(async (envelope) => ({ envelope, pause: await send(envelope) })),
    switchMap(({ envelope, pause }) => {
      sent = envelope;
      return concat([envelope], timer(Math.max(intervalMs, pause)).pipe(takeUntil(final), ignoreElements()));
    }),
    repeat(),
  );
}

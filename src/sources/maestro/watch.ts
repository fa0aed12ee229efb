import { asyncScheduler, map, type OperatorFunction, pipe } from "rxjs";
import { InputError } from "../../core/limits.js";
import { timeOn } from "../../core/time.js";
import { toReports } from "../../engine/to-reports.js";
import { toWatchedReports, type WatchOptions } from "../../engine/watch.js";
import { type BrokerOptions, messagesOf } from "../../io/broker.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import type { MaestroMessage } from "./message.js";
import { type MaestroOptions, toSteps } from "./to-steps.js";

/**
 * Turns the MQTT messages between Maestro's server and one agent into reports. A verdict is given once all work has
 * settled and gone quiet, or at the end of the stream; later work is the next plan.
 */
export function toMaestroReports(options: MaestroOptions = {}): OperatorFunction<MaestroMessage, ProgressReport> {
  return pipe(toSteps(options), toReports(options));
}

/** Options of {@link watchMaestro}. */
export interface WatchMaestroOptions extends Omit<MaestroOptions, "consumer">, BrokerOptions, WatchOptions {
  /** The topic filters to subscribe to, if they are not Maestro's defaults. */
  topics?: readonly string[];
  /** Hears each time that the subscription is made. Start the rollout after the first: content is not retained. */
  onListening?: () => void;
}

/** How long the broker keeps messages for us while we are cut off. */
const SESSION_SECONDS = 300;

/** Listens to a consumer's topics on a broker. It publishes nothing, and reconnects for good. */
export function watchMaestro(url: string, consumer: string, options: WatchMaestroOptions = {}): ReportStream {
  const { scheduler = asyncScheduler } = options;
  return toWatchedReports(options, `maestro ${consumer}`, (bounded) => {
    if (!/^[^/+#\0]+$/.test(consumer))
      throw new InputError('a consumer\'s name cannot be empty, or hold "/", "+" or "#"');
    const topics = options.topics ?? [
      `v1/${consumer}/+/+`,
      `/v1/${consumer}/+/+`,
      `sources/+/consumers/${consumer}/+`,
      `sources/+/clusters/${consumer}/+`,
    ];
    // The agent's client id is the consumer's name. Using that would disconnect it.
    const clientId = `kube-progress-${crypto.randomUUID()}`;
    const session = { clientId, clean: false, properties: { sessionExpiryInterval: SESSION_SECONDS } };
    return messagesOf(url, topics, options, session).pipe(
      map((message) => ({ ...message, time: timeOn(scheduler) })),
      toSteps({ ...options, ...bounded, consumer, scheduler }),
    );
  });
}

import {
  concat,
  defer,
  delay,
  filter,
  ignoreElements,
  merge,
  type Observable,
  Subject,
  switchMap,
  takeUntil,
} from "rxjs";
import { type BrokerOptions, withBroker } from "../../io/broker.js";
import { ALIVE, LOST } from "./protocol.js";
import { heartbeats, type Uplink } from "./uplink.js";

/** How long the end of a run waits for its beacon to be cleared. */
const CLEARING_MS = 1000;

/**
 * Returns what keeps an attempt's heartbeat and will under a topic of its own, until `done`. On `TOPIC/ID/publisher`,
 * which older readers need, another attempt can overwrite them. A connection has only one will, so this takes a second.
 * It never errors or warns: if the broker refuses it, the run is published without.
 */
export function beaconOf(
  url: string,
  options: BrokerOptions,
  { attemptTopic, retained }: Uplink,
): (done: Observable<unknown>) => Observable<never> {
  const topic = `${attemptTopic}/publisher`;
  // Under one client id, the broker sends a broken connection's will before the next one's first heartbeat.
  const session = {
    clientId: `kube-progress-${crypto.randomUUID().slice(0, 8)}`,
    will: { topic, payload: LOST, ...retained },
  };
  const outages = new Subject<void>();
  let accepted = false;
  const quiet = { ...options, onWarning: undefined, onOutage: () => outages.next() };
  return (done) =>
    withBroker(url, quiet, session, (client, connected) => {
      const publish = (payload: string) => client.publishAsync(topic, payload, retained);
      const beating = heartbeats.pipe(
        switchMap(async () => {
          await publish(ALIVE);
          accepted = true;
        }),
        takeUntil(done),
      );
      return connected.pipe(
        switchMap(() =>
          concat(
            beating,
            defer(() => publish("")),
          ),
        ),
      );
    }).pipe(takeUntil(merge(outages.pipe(filter(() => !accepted)), done.pipe(delay(CLEARING_MS)))), ignoreElements());
}

import type { MqttClient } from "mqtt";
import { EMPTY, filter, from, Observable, of, repeat, Subject, switchMap, takeUntil, tap } from "rxjs";
import { type BrokerOptions, inboxOf, type Message, roundTrip, withBroker } from "./broker.js";

/** How to make a second connection. `onDoubt` hears if that fails, so that messages may be missing. */
type Broker = BrokerOptions & { url: string; onDoubt(): void };

/** No broker's queue is shorter, so a subscription that brings fewer messages has lost none. */
const SAFE_COUNT = 100;

/**
 * Subscribes the client to a filter, and completes when its retained messages have come. A broker sends those all at
 * once and drops what its queue cannot hold, so it emits the ones that the client missed.
 */
export function subscribeInFull(client: MqttClient, topicFilter: string, broker: Broker): Observable<Message> {
  return new Observable((subscriber) => {
    const heard = new Set<string>();
    const isNew = ({ topic }: Message): boolean => !heard.has(topic) && !!heard.add(topic);
    subscriber.add(inboxOf(client).subscribe(isNew));
    // At QoS 0, which most brokers do not queue.
    return subscribeAndDrain(client, topicFilter, 0)
      .pipe(
        switchMap(() => (heard.size < SAFE_COUNT ? EMPTY : byInstalments(topicFilter, broker))),
        filter(isNew),
      )
      .subscribe(subscriber);
  });
}

/**
 * Mosquitto drops packets at any QoS once a thousand wait to be written. But it holds a QoS 1 message that is in
 * flight until that is acknowledged, and sends it again when its session is resumed. So all are put in flight at once,
 * and the session is resumed until it brings nothing more.
 */
function byInstalments(topicFilter: string, { url, onDoubt, ...options }: Broker): Observable<Message> {
  const session = {
    clientId: `kube-progress-${crypto.randomUUID().slice(0, 8)}`,
    clean: false,
    properties: { sessionExpiryInterval: 60, receiveMaximum: 65_535 },
  };
  const failed = new Subject<void>();
  const quiet = { ...options, onWarning: undefined, onOutage: () => failed.next() };
  let more = false;
  return withBroker(url, quiet, session, (client, connected) => {
    const isResumed = more;
    more = false;
    const drain = () => (isResumed ? roundTrip(client) : subscribeAndDrain(client, topicFilter, 1));
    return inboxOf(client).pipe(takeUntil(connected.pipe(switchMap(drain))));
  }).pipe(
    filter(({ retained }) => retained),
    tap(() => {
      more = true;
    }),
    repeat({ delay: () => (more ? of(0) : EMPTY) }),
    takeUntil(failed.pipe(tap(onDoubt))),
  );
}

/** Emits once the subscription's retained messages have come. */
function subscribeAndDrain(client: MqttClient, topicFilter: string, qos: 0 | 1): Observable<unknown> {
  return from(client.subscribeAsync(topicFilter, { qos })).pipe(switchMap(() => roundTrip(client)));
}

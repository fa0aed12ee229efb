import type { MqttClient } from "mqtt";
import { catchError, concatMap, filter, from, type Observable, repeat, Subject, takeUntil, tap } from "rxjs";
import { type BrokerOptions, inboxOf, type Message, roundTrip, withBroker } from "./broker.js";

/** How to make a second connection. `onDoubt` hears if that fails, so that messages may be missing. */
type Broker = BrokerOptions & { url: string; onDoubt(): void };

/** No broker's queue is shorter, so a subscription that brings fewer messages has lost none. */
const SAFE_COUNT = 100;

/**
 * Subscribes the client to each filter in turn, and completes when their retained messages have come. A broker sends
 * those all at once and drops what its queue cannot hold, so it emits the ones that the client missed. Only the first
 * filter must be granted.
 */
export function subscribeInFull(client: MqttClient, filters: string[], broker: Broker): Observable<Message> {
  const subscribe = (topicFilter: string, position: number): Observable<Message> => {
    const heard = new Set<string>();
    const isNew = ({ topic }: Message): boolean => !heard.has(topic) && !!heard.add(topic);
    const hearing = inboxOf(client).subscribe(isNew);
    // At QoS 0, which most brokers do not queue.
    return subscribeAndDrain(client, topicFilter, 0).pipe(
      concatMap(() => (heard.size < SAFE_COUNT ? [] : byInstalments(topicFilter, broker))),
      filter(isNew),
      tap({ finalize: () => hearing.unsubscribe() }),
      catchError((error) => (position === 0 ? Promise.reject(error) : [])),
    );
  };
  return from(filters).pipe(concatMap(subscribe));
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
  let [count, countBefore] = [0, 0];
  return withBroker(url, quiet, session, (client, connected) => {
    countBefore = count;
    const drain = () => (countBefore > 0 ? roundTrip(client) : subscribeAndDrain(client, topicFilter, 1));
    return inboxOf(client).pipe(takeUntil(connected.pipe(concatMap(drain))));
  }).pipe(
    filter(({ retained }) => retained),
    tap(() => count++),
    repeat({ delay: () => (count > countBefore ? [0] : []) }),
    takeUntil(failed.pipe(tap(onDoubt))),
  );
}

/** Emits once the subscription's retained messages have come. */
function subscribeAndDrain(client: MqttClient, topicFilter: string, qos: 0 | 1): Observable<unknown> {
  return from(client.subscribeAsync(topicFilter, { qos })).pipe(concatMap(() => roundTrip(client)));
}

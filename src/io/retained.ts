import type { MqttClient } from "mqtt";
import {
  concat,
  defer,
  EMPTY,
  filter,
  ignoreElements,
  type Observable,
  of,
  repeat,
  Subject,
  switchMap,
  takeUntil,
  tap,
} from "rxjs";
import { type BrokerOptions, inboxOf, type Message, roundTrip, withBroker } from "./broker.js";

/** No broker's queue is shorter, so a subscription that brings fewer messages has lost none. */
const SAFE_COUNT = 100;

/**
 * Subscribes the client to a filter, and completes when its retained messages have come. A broker sends those all at
 * once and drops what its queue cannot hold, so it emits the ones that the client missed. `onDoubt` hears if it could
 * not look for them.
 */
export function subscribeInFull(
  client: MqttClient,
  topicFilter: string,
  url: string,
  options: BrokerOptions,
  onDoubt: () => void,
): Observable<Message> {
  return defer(() => {
    const heard = new Set<string>();
    const isNew = ({ topic }: Message): boolean => !heard.has(topic) && !!heard.add(topic);
    const listening = inboxOf(client).subscribe(isNew);
    // At QoS 0, which most brokers do not queue.
    const subscribing = concat(client.subscribeAsync(topicFilter, { qos: 0 }), roundTrip(client));
    const missed = defer(() => (heard.size < SAFE_COUNT ? EMPTY : byInstalments(topicFilter, url, options, onDoubt)));
    return concat(subscribing.pipe(ignoreElements()), missed.pipe(filter(isNew))).pipe(
      tap({ finalize: () => listening.unsubscribe() }),
    );
  });
}

/**
 * Mosquitto drops packets at any QoS once a thousand wait to be written. But it holds a QoS 1 message that is in
 * flight until that is acknowledged, and sends it again when its session is resumed. So all are put in flight at once,
 * and the session is resumed until it brings nothing more.
 */
function byInstalments(
  topicFilter: string,
  url: string,
  options: BrokerOptions,
  onDoubt: () => void,
): Observable<Message> {
  const session = {
    clientId: `kube-progress-${crypto.randomUUID().slice(0, 8)}`,
    clean: false,
    properties: { sessionExpiryInterval: 60, receiveMaximum: 65_535 },
  };
  const failed = new Subject<void>();
  let [subscribed, more] = [false, false];
  const begin = async (client: MqttClient): Promise<void> => {
    if (!subscribed) await client.subscribeAsync(topicFilter, { qos: 1 });
    subscribed = true;
  };
  const quiet = { ...options, onWarning: undefined, onOutage: () => failed.next() };
  return withBroker(url, quiet, session, (client, connected) => {
    more = false;
    const drained = connected.pipe(
      switchMap(() => begin(client)),
      switchMap(() => roundTrip(client)),
    );
    return inboxOf(client).pipe(takeUntil(drained));
  }).pipe(
    filter(({ retained }) => retained),
    tap(() => {
      more = true;
    }),
    repeat({ delay: () => (more ? of(0) : EMPTY) }),
    takeUntil(failed.pipe(tap(onDoubt))),
  );
}

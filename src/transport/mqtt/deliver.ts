import type { MqttClient } from "mqtt";
import { concat, first, ignoreElements, merge, type Observable, repeat, switchMap, takeUntil, tap, timer } from "rxjs";
import { parseJson } from "../../core/text.js";
import { inboxOf, isTooLarge, parseBrokerUrl, roundTrip, textOf, withBroker } from "../../io/broker.js";
import { ALIVE, type Envelope, envelopeSchema, HEARTBEAT_MS, kindOf, LOST, type TopicOptions } from "./protocol.js";
import { payloadOf } from "./shorten.js";

export interface DeliveryOptions extends TopicOptions {
  /** The least time between two reports. Large ones are spaced further, to about 1 MB a second. Default: 500. */
  intervalMs?: number;
  /** How long to keep trying to deliver the final report. Default: 15,000. */
  finalTimeoutMs?: number;
  /** When the broker deletes the run. Default: a week. */
  expirySeconds?: number;
}

const WEEK_SECONDS = 7 * 24 * 3600;
/** MQTT 5's reason code for a topic that the client has no right to. */
const NOT_AUTHORIZED = 0x87;
const BYTES_A_MS = 1000;
/** The size of the copy that an attempt keeps under its own topic. */
const COPY_BYTES = 16_384;

/** When to say `alive` on a new connection. The second is soon, as a reader may not trust one so close to a will. */
const heartbeats: Observable<unknown> = concat([0], timer(2500, HEARTBEAT_MS));

/**
 * Sends one attempt's envelopes, over one connection after another. Completes when the final one is acknowledged or
 * given up, or a later attempt has taken over the id. Here `topic` is the run's own, with its id.
 */
export function deliver(
  envelopes: Observable<Envelope>,
  url: string,
  options: DeliveryOptions & { topic: string; startedAt: string },
): Observable<never> {
  const { topic, startedAt, intervalMs = 500, finalTimeoutMs = 15_000, expirySeconds = WEEK_SECONDS } = options;
  const { address } = parseBrokerUrl(url);
  /** No other attempt writes here. */
  const ownTopic = `${topic}/attempts/${Date.parse(startedAt)}`;
  const userProperties = { startedAt, expirySeconds: String(expirySeconds) };
  const properties = { messageExpiryInterval: expirySeconds, userProperties };
  const retained = { qos: 1, retain: true, properties } as const;
  const final = envelopes.pipe(first(({ ended }) => ended));
  /** The largest packet that the broker is known to take. */
  let limit = Number.POSITIVE_INFINITY;
  /** How many reports in a row the broker has not acknowledged. */
  let unanswered = 0;

  const warned = new Set<string>();
  const warnOnce = (message: string, kind = message): void => {
    if (!warned.has(kind)) options.onWarning?.({ message });
    warned.add(kind);
  };

  /** Gives the payload's size. Not every broker announces its limit: some refuse the packet, and some only hang up. */
  const publishReport = async (client: MqttClient, envelope: Envelope): Promise<number> => {
    const itsLimit = `the broker's limit of ${limit} bytes a packet`;
    const { payload, isShortened } = payloadOf(envelope, limit - topic.length, `to fit ${itsLimit}`);
    if (isShortened) warnOnce(`reports are over ${itsLimit}, so they are published shortened`, "limit");
    const halve = (): void => {
      limit = Math.min(limit, payload.length >> 1);
    };
    const onError = (error: Error): unknown => isTooLarge(error) && halve();
    client.on("error", onError);
    if (++unanswered > 3 && payload.length > COPY_BYTES) halve();
    await client.publishAsync(`${topic}/report`, payload, retained);
    client.off("error", onError);
    unanswered = 0;
    return payload.length;
  };

  const over = (client: MqttClient, maxPacketBytes = limit): Observable<unknown> => {
    limit = Math.min(limit, maxPacketBytes);
    // A broker may grant the right to write `report` and no other. The verdict must still arrive.
    const publishOwn = (leaf: string, payload: string) =>
      client.publishAsync(ownTopic + leaf, payload, retained).catch((error) => {
        if (error.code === NOT_AUTHORIZED)
          warnOnce(`the broker refuses ${topic}/attempts/#, so a quiet run may be taken for dead`);
      });

    const subscribed = client.subscribeAsync(`${topic}/report`, { qos: 0, nl: true }).catch(() => {});
    const superseded = inboxOf(client).pipe(
      switchMap(({ payload }) => {
        const rival = envelopeSchema.safeParse(parseJson(textOf(payload))).data;
        return rival && Date.parse(rival.startedAt) > Date.parse(startedAt) && kindOf(rival) === "real" ? [rival] : [];
      }),
      tap((it) => warnOnce(`a later attempt, begun at ${it.startedAt}, has this id, so this one is not published`)),
    );

    // The newest envelope is sent, and when that is done there is a pause, which the final one cuts short.
    let sent: Envelope | undefined;
    let pauseMs = intervalMs;
    const sending = envelopes.pipe(
      first((envelope) => envelope !== sent),
      switchMap(async (envelope) => {
        pauseMs = Math.max(intervalMs, (await publishReport(client, envelope)) / BYTES_A_MS);
        if (!sent || envelope.ended || kindOf(envelope) !== kindOf(sent)) {
          const room = Math.min(COPY_BYTES, limit) - topic.length;
          await publishOwn("", payloadOf(envelope, room, "because the whole one was overwritten").payload);
        }
        sent = envelope;
        if (envelope.ended) await publishOwn("/publisher", "");
      }),
      repeat({ delay: () => (sent?.ended ? [] : merge(timer(pauseMs), final)) }),
    );
    // The heart beats for as long as envelopes are sent, but never after the final one has cleared its topic.
    const beating = heartbeats.pipe(switchMap(() => (sent?.ended ? [] : publishOwn("/publisher", ALIVE))));
    const ready = concat(subscribed, roundTrip(client)).pipe(ignoreElements());
    return concat(ready, sending.pipe(takeUntil(beating.pipe(ignoreElements())))).pipe(takeUntil(superseded));
  };

  // Under one client id, the broker sends a broken connection's will before the next one's heartbeat.
  const will = { topic: `${ownTopic}/publisher`, payload: LOST, ...retained };
  const session = { clientId: `kube-progress-${crypto.randomUUID().slice(0, 8)}`, will };
  const givenUp = final.pipe(
    switchMap(() => timer(finalTimeoutMs)),
    tap(() => warnOnce(`the final report did not reach the broker at ${address}`)),
  );
  return withBroker(url, options, session, (client, connected) =>
    connected.pipe(switchMap(({ properties }) => over(client, properties?.maximumPacketSize))),
  ).pipe(takeUntil(givenUp), ignoreElements());
}

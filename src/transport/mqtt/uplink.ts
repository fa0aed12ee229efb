import type { IClientOptions, MqttClient } from "mqtt";
import {
  concat,
  defer,
  filter,
  first,
  ignoreElements,
  map,
  merge,
  type Observable,
  repeat,
  startWith,
  switchMap,
  takeUntil,
  takeWhile,
  tap,
  timer,
} from "rxjs";
import { fits, parseJson } from "../../core/text.js";
import { inboxOf, isTooLarge, roundTrip, textOf } from "../../io/broker.js";
import { factsOf } from "../../report/run-summary.js";
import { ALIVE, type Envelope, envelopeSchema, HEARTBEAT_MS, kindOf, LOST, type Sender } from "./protocol.js";
import { shorten } from "./shorten.js";

export interface UplinkOptions {
  /** `TOPIC/ID`. */
  topic: string;
  startedAt: string;
  intervalMs: number;
  expirySeconds: number;
  warn(message: string): void;
}

/** MQTT 5's reason code for a topic that the client has no right to. */
const NOT_AUTHORIZED = 0x87;
const BYTES_A_MS = 1000;
/** The size of the copy that an attempt keeps under its own topic. */
const COPY_BYTES = 16_384;
/** What a packet holds besides the topic, the title and the report. */
const OVERHEAD_BYTES = 250;

/** When to say `alive` on a new connection. The second is soon, as a reader may not trust one so close to a will. */
const heartbeats: Observable<unknown> = timer(2500, HEARTBEAT_MS).pipe(startWith(0));

/** Sends one attempt's reports, over one connection after another. */
export class Uplink {
  /** The largest packet that the broker is known to take. */
  #limit = Number.POSITIVE_INFINITY;
  readonly #warned = new Set<string>();
  /** How many reports in a row the broker has not acknowledged. */
  #unanswered = 0;

  constructor(
    private readonly envelopes: Observable<Envelope>,
    private readonly options: UplinkOptions,
  ) {}

  /** For all connections. Under one client id, the broker sends a broken one's will before the next one's heartbeat. */
  get session(): IClientOptions {
    const will = { topic: `${this.options.topic}/${this.#ownLeaf}/publisher`, payload: LOST, ...this.#retained };
    return { clientId: `kube-progress-${crypto.randomUUID().slice(0, 8)}`, will };
  }

  /** Where under the run's topic no other attempt writes. */
  get #ownLeaf(): string {
    return `attempts/${Date.parse(this.options.startedAt)}`;
  }

  /** How every message is published. */
  get #retained(): { qos: 1; retain: true; properties: { messageExpiryInterval: number } } {
    const { startedAt, expirySeconds } = this.options;
    const userProperties = { startedAt, expirySeconds: String(expirySeconds) } satisfies Sender;
    const properties = { messageExpiryInterval: expirySeconds, userProperties };
    return { qos: 1, retain: true, properties };
  }

  /** Completes when the final report is acknowledged, or a later attempt has taken over the id. */
  over(client: MqttClient, maxPacketBytes: number | undefined): Observable<unknown> {
    const { topic, startedAt, intervalMs, warn } = this.options;
    this.#limit = Math.min(this.#limit, maxPacketBytes ?? this.#limit);
    const publish = (leaf: string, payload: string) => client.publishAsync(`${topic}/${leaf}`, payload, this.#retained);
    // A broker may grant the right to write `report` and no other. The verdict must still arrive.
    const publishOwn = (leaf: string, payload: string) =>
      publish(this.#ownLeaf + leaf, payload).catch((error) => {
        if (error.code === NOT_AUTHORIZED)
          this.#warnOnce(`the broker refuses ${topic}/attempts/#, so a quiet run may be taken for dead`);
      });

    const listening = concat(
      defer(() => client.subscribeAsync(`${topic}/report`, { qos: 0, nl: true }).catch(() => {})),
      roundTrip(client),
    );
    const superseded = inboxOf(client).pipe(
      map(({ payload }) => envelopeSchema.safeParse(parseJson(textOf(payload))).data),
      filter((it) => it !== undefined),
      filter((it) => Date.parse(it.startedAt) > Date.parse(startedAt) && kindOf(it) === "real"),
      tap((it) => warn(`a later attempt, begun at ${it.startedAt}, has this id, so this one is not published`)),
    );
    const beating = heartbeats.pipe(
      switchMap(() => publishOwn("/publisher", ALIVE)),
      ignoreElements(),
    );

    let copied: ReturnType<typeof kindOf> | undefined;
    const sent = oneAtATime(this.envelopes, intervalMs, async (envelope) => {
      const payload = this.#payloadOf(envelope);
      await this.#learningLimit(client, payload, () => publish("report", payload));
      const kind = kindOf(envelope);
      if (envelope.ended || kind !== copied) {
        const copy = this.#fitted(envelope, Math.min(COPY_BYTES, this.#limit), "because the whole one was overwritten");
        await publishOwn("", copy);
      }
      copied = kind;
      return payload.length / BYTES_A_MS;
    });
    return concat(
      listening.pipe(ignoreElements()),
      merge(beating, sent).pipe(takeWhile((it) => !it.ended, true)),
      defer(() => publishOwn("/publisher", "")),
    ).pipe(takeUntil(superseded));
  }

  #payloadOf(envelope: Envelope): string {
    const limit = `the broker's limit of ${this.#limit} bytes a packet`;
    return this.#fitted(envelope, this.#limit, `to fit ${limit}`, () =>
      this.#warnOnce(`reports are over ${limit}, so they are published shortened`, "limit"),
    );
  }

  #warnOnce(message: string, kind = message): void {
    if (!this.#warned.has(kind)) this.options.warn(message);
    this.#warned.add(kind);
  }

  #fitted(envelope: Envelope, packetBytes: number, why: string, onShortened?: () => void): string {
    const room = packetBytes - OVERHEAD_BYTES - this.options.topic.length;
    const whole = JSON.stringify(envelope);
    if (fits(whole, room)) return whole;
    onShortened?.();
    // Where room is short, the report's own failures matter more than a list's account of them.
    const all = factsOf(envelope.report);
    const facts = fits(JSON.stringify(all), room / 4) ? all : { dryRun: all.dryRun };
    const wrapping = new TextEncoder().encode(JSON.stringify({ ...envelope, facts, report: 0 })).length;
    return JSON.stringify({ ...envelope, facts, report: shorten(envelope.report, room - wrapping, why) });
  }

  /** Not every broker announces its limit. Some refuse the packet, and some only hang up. */
  async #learningLimit(client: MqttClient, payload: string, send: () => Promise<unknown>): Promise<void> {
    const halve = (): void => {
      this.#limit = Math.min(this.#limit, payload.length >> 1);
    };
    const onError = (error: Error): unknown => isTooLarge(error) && halve();
    client.on("error", onError);
    if (++this.#unanswered > 3 && payload.length > COPY_BYTES) halve();
    await send();
    client.off("error", onError);
    this.#unanswered = 0;
  }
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

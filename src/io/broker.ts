import type { IClientOptions, IConnackPacket, IPublishPacket, MqttClient, Packet } from "mqtt";
import { defer, first, fromEvent, ignoreElements, merge, Observable, retry, switchMap, tap, timer } from "rxjs";
import { attempt } from "../core/attempt.js";
import { InputError } from "../core/limits.js";
import { messageOf, type WarningOptions } from "../core/warning.js";

/** How to reach an MQTT 5 broker. Credentials may also be in its URL, and are never printed. */
export interface BrokerOptions extends WarningOptions {
  username?: string;
  password?: string;
  /** PEM: the authorities to trust, and a client certificate with its key. */
  ca?: string;
  cert?: string;
  key?: string;
}

const RECONNECT_MS = 1000;
/** MQTT 5's reason code for a packet over the limit. */
const TOO_LARGE = 0x95;
const CONNECTION: IClientOptions = { protocolVersion: 5, reconnectPeriod: 0, connectTimeout: 5000, keepalive: 15 };
const PROTOCOLS = ["mqtt", "mqtts", "ws", "wss"] as const;

/** Throws an {@link InputError} that does not repeat the URL, which may hold a password. */
export function parseBrokerUrl(text: string): { address: string; options: IClientOptions } {
  const url = attempt(() => new URL(text));
  const protocol = PROTOCOLS.find((it) => `${it}:` === url?.protocol);
  const login = url && attempt(() => [url.username, url.password].map((it) => decodeURIComponent(it) || undefined));
  // A stray "@" means that a password had a character that ended the host early.
  if (!protocol || !login || !url.hostname || (url.pathname + url.search + url.hash).includes("@"))
    throw new InputError(
      "the broker's URL must be like mqtt://host:1883 or mqtts://user:password@host, with special characters percent-encoded",
    );
  const [username, password] = login;
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const [port, path] = [Number(url.port) || undefined, url.pathname + url.search];
  const options = { protocol, host, hostname: host, port, path, username, password };
  return { address: `${protocol}://${url.host}`, options };
}

type Work<Value> = (client: MqttClient, connected: Observable<IConnackPacket>) => Observable<Value>;

/**
 * Does some work over a connection, and begins it again on a new one whenever either fails. Each kind of failure is
 * told once for each outage. Completes, with a clean disconnect, when the work does.
 */
export function withBroker<Value>(
  url: string,
  { onWarning, onOutage, username, password, ca, cert, key }: BrokerOptions & { onOutage?(reason: string): void },
  session: IClientOptions,
  work: Work<Value>,
): Observable<Value> {
  return defer(() => {
    const { address, options } = parseBrokerUrl(url);
    const credentials = { username: options.username ?? username, password: options.password ?? password };
    const settings = { ...options, ...credentials, ca, cert, key, ...session, ...CONNECTION };
    const told = new Set<string>();
    const complain = (error: unknown): Observable<unknown> => {
      const cause = messageOf(error);
      onOutage?.(`the broker at ${address} is out of reach: ${cause}`);
      if (!told.has(cause) && !isTooLarge(error))
        onWarning?.({ message: `the broker at ${address} is out of reach, and will be tried again: ${cause}` });
      told.add(cause);
      return timer(RECONNECT_MS);
    };
    return defer(() => import("mqtt")).pipe(
      switchMap(({ default: mqtt }) =>
        defer(() => workOver(mqtt.connect(settings), work)).pipe(retry({ delay: complain })),
      ),
      tap(() => told.clear()),
    );
  });
}

/** Errors if the connection fails before the work is done. */
function workOver<Value>(client: MqttClient, work: Work<Value>): Observable<Value> {
  return new Observable((subscriber) => {
    let finished = false;
    const end = (error?: unknown): void => (finished ? subscriber.complete() : subscriber.error(error));
    client.on("error", end);
    client.on("close", () => end(new Error("the connection closed")));
    client.on("disconnect", ({ reasonCode: code }) => {
      if (code === TOO_LARGE) client.emit("error", Object.assign(new Error("too large"), { code }));
    });
    subscriber.add(() => client.end(true));
    const complete = (): void => {
      finished = true;
      client.end(false, end);
    };
    const connected = fromEvent<IConnackPacket>(client, "connect").pipe(first());
    return work(client, connected).subscribe({ next: (value) => subscriber.next(value), error: end, complete });
  });
}

/** Whether the broker refused a packet for its size. Mosquitto says so with a code that an acknowledgement cannot have. */
export function isTooLarge(error: unknown): boolean {
  return (error as { code?: unknown }).code === TOO_LARGE || messageOf(error).includes("Invalid puback reason code");
}

/**
 * Emits once the broker has sent all that earlier requests called for, a subscription's retained messages included.
 * It asks again and again, because a broker that is dropping packets drops the answer too.
 */
export function roundTrip(client: MqttClient): Observable<unknown> {
  const pings = timer(0, 250).pipe(
    tap(() => client.sendPing()),
    ignoreElements(),
  );
  return merge(fromEvent<Packet>(client, "packetreceive"), pings).pipe(first(({ cmd }) => cmd === "pingresp"));
}

export interface Message {
  topic: string;
  payload: Uint8Array;
  retained: boolean;
  /** MQTT 5 user properties. */
  properties: Record<string, string | string[]>;
  /** Until the broker deletes it. */
  secondsLeft?: number;
}

export const textOf = (payload: Uint8Array): string => new TextDecoder().decode(payload);

export function inboxOf(client: MqttClient): Observable<Message> {
  return fromEvent(client, "message", (topic: string, payload: Uint8Array, packet: IPublishPacket) => {
    const { userProperties: properties = {}, messageExpiryInterval: secondsLeft } = packet.properties ?? {};
    return { topic, payload, retained: packet.retain, properties, secondsLeft };
  });
}

/** Subscribes at QoS 1, on every connection. `onListening` hears each time that the subscription is made. */
export function messagesOf(
  url: string,
  topics: readonly string[],
  options: BrokerOptions & { onListening?: () => void },
  session: IClientOptions,
): Observable<Message> {
  return withBroker(url, options, session, (client, connected) => {
    const subscribe = () => client.subscribeAsync([...topics], { qos: 1 }).then(() => options.onListening?.());
    // A kept session's messages arrive straight after the connection does, so the inbox comes first.
    return merge(inboxOf(client), connected.pipe(switchMap(subscribe), ignoreElements()));
  });
}

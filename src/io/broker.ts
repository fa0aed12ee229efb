import type { IClientOptions, IConnackPacket, MqttClient, OnMessageCallback, OnPacketCallback } from "mqtt";
import { catchError, defer, EMPTY, Observable, repeat, switchMap, take, timer } from "rxjs";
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
const PROTOCOLS = ["mqtt", "mqtts", "ws", "wss"] as const;

/** Throws an {@link InputError} that does not repeat the URL, which may hold a password. */
export function parseBrokerUrl(text: string): { address: string; options: IClientOptions } {
  try {
    const url = new URL(text);
    const protocol = PROTOCOLS.find((it) => `${it}:` === url.protocol);
    // A stray "@" means that a password had a character that ended the host early.
    if (protocol && url.hostname && !(url.pathname + url.search + url.hash).includes("@")) {
      const [username, password] = [url.username, url.password].map((it) => decodeURIComponent(it) || undefined);
      const host = url.hostname.replace(/^\[|\]$/g, "");
      const options = {
        protocol,
        host,
        hostname: host,
        port: Number(url.port) || undefined,
        path: url.pathname + url.search,
        username,
        password,
      };
      return { address: `${protocol}://${url.host}`, options };
    }
  } catch {
    // Told below.
  }
  throw new InputError(
    "the broker's URL must be like mqtt://host:1883 or mqtts://user:password@host, with special characters percent-encoded",
  );
}

/**
 * Does some work over a connection, and begins it again on a new one whenever either fails. Each kind of failure is
 * told once for each outage. Completes, with a clean disconnect, when the work does.
 */
export function withBroker<Value>(
  url: string,
  { onWarning, onOutage, username, password, ca, cert, key }: BrokerOptions & { onOutage?(reason: string): void },
  session: IClientOptions,
  work: (client: MqttClient, connected: Observable<IConnackPacket>) => Observable<Value>,
): Observable<Value> {
  return defer(() => {
    const { address, options } = parseBrokerUrl(url);
    const credentials = { username: options.username ?? username, password: options.password ?? password };
    const settings: IClientOptions = {
      ...options,
      ...credentials,
      ca,
      cert,
      key,
      ...session,
      protocolVersion: 5,
      reconnectPeriod: 0,
      connectTimeout: 5000,
      keepalive: 15,
    };
    const told = new Set<string>();
    let finished = false;

    const attempt = (connect: (settings: IClientOptions) => MqttClient): Observable<Value> =>
      new Observable<Value>((subscriber) => {
        const client = connect(settings);
        client.on("error", (error) => subscriber.error(error));
        client.on("close", () =>
          finished ? subscriber.complete() : subscriber.error(new Error("the connection closed")),
        );
        client.on("disconnect", ({ reasonCode }) => {
          if (reasonCode === TOO_LARGE)
            client.emit("error", Object.assign(new Error("too large"), { code: reasonCode }));
        });
        const connected = new Observable<IConnackPacket>(
          (it) => void client.once("connect", (ack) => it.next(ack)),
        ).pipe(take(1));
        subscriber.add(() => client.end(true));
        return work(client, connected).subscribe({
          next(value) {
            told.clear();
            subscriber.next(value);
          },
          error: (error) => subscriber.error(error),
          complete() {
            finished = true;
            client.end(false, () => subscriber.complete());
          },
        });
      });

    const complain = (error: unknown): Observable<never> => {
      const cause = messageOf(error);
      onOutage?.(`the broker at ${address} is out of reach: ${cause}`);
      if (!finished && !told.has(cause) && !isTooLarge(error))
        onWarning?.({ message: `the broker at ${address} is out of reach, and will be tried again: ${cause}` });
      told.add(cause);
      return EMPTY;
    };

    return defer(() => import("mqtt")).pipe(
      switchMap(({ default: mqtt }) =>
        attempt(mqtt.connect).pipe(
          catchError(complain),
          repeat({ delay: () => (finished ? EMPTY : timer(RECONNECT_MS)) }),
        ),
      ),
    );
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
  return new Observable((subscriber) => {
    const listener: OnPacketCallback = ({ cmd }) => cmd === "pingresp" && subscriber.next(undefined);
    client.on("packetreceive", listener);
    subscriber.add(timer(0, 250).subscribe(() => client.sendPing()));
    return () => client.off("packetreceive", listener);
  }).pipe(take(1));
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
  return new Observable((subscriber) => {
    const listener: OnMessageCallback = (topic, payload, { retain, properties }) => {
      const { userProperties = {}, messageExpiryInterval } = properties ?? {};
      subscriber.next({
        topic,
        payload,
        retained: retain,
        properties: userProperties,
        secondsLeft: messageExpiryInterval,
      });
    };
    client.on("message", listener);
    return () => client.off("message", listener);
  });
}

/** Subscribes at QoS 1, on every connection. `onLink` hears when the subscription is made, and when it is lost. */
export function messagesOf(
  url: string,
  topics: readonly string[],
  options: BrokerOptions,
  session: IClientOptions,
  onLink: (up: boolean) => void,
): Observable<Message> {
  return withBroker(
    url,
    options,
    session,
    (client, connected) =>
      new Observable<Message>((subscriber) => {
        // A kept session's messages arrive straight after the connection does, so this comes first.
        subscriber.add(inboxOf(client).subscribe((message) => subscriber.next(message)));
        subscriber.add(() => onLink(false));
        return connected
          .pipe(switchMap(() => client.subscribeAsync([...topics], { qos: 1 })))
          .subscribe({ next: () => onLink(true), error: (error) => subscriber.error(error) });
      }),
  );
}

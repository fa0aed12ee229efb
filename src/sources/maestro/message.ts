import { unreadable } from "../../core/issue.js";
import type { Limits } from "../../core/limits.js";
import { parseObject } from "../../io/log/json.js";
import { BUNDLE_TOPIC, isBundleEvent, readBundleEvent } from "./bundle-protocol.js";
import { RESOURCE_TOPIC, readContent, readStatus } from "./resource-protocol.js";
import type { Signal } from "./signal.js";

/** An MQTT message from Maestro's server or agent. */
export interface MaestroMessage {
  topic: string;
  /** JSON, as text, bytes, or parsed. */
  payload: string | Uint8Array | object;
  /** MQTT 5 user properties, where a CloudEvent in binary mode has its attributes. */
  properties?: Record<string, string | string[]>;
  /** When it arrived, in RFC 3339. Default: the time in the message. */
  time?: string;
}

/** Nothing for a message that is not about any work. Throws if it is malformed or past a limit. */
export function readMessage({ topic, payload, properties = {} }: MaestroMessage, limits: Limits): Signal | undefined {
  const [, consumer = "", id = "", leaf] = RESOURCE_TOPIC.exec(topic.slice(-600)) ?? [];
  const text = payload instanceof Uint8Array ? new TextDecoder().decode(payload) : payload;
  const body = typeof text === "string" ? parseObject(text, limits) : (text as Record<string, unknown>);
  if (isBundleEvent(properties["ce-type"])) {
    const attributes = Object.entries(properties).map(([name, value]) => [name.replace(/^ce-/, ""), value]);
    return readBundleEvent(Object.fromEntries(attributes), body);
  }
  if (body && isBundleEvent(body.type)) return readBundleEvent(body, body.data);
  // An empty payload only clears a retained message.
  if (text === "") return undefined;
  if (leaf) return (leaf === "content" ? readContent : readStatus)(consumer, id, body);
  if (BUNDLE_TOPIC.test(topic) && !("ce-type" in properties) && !body?.specversion) {
    throw unreadable("a bundle came without its MQTT 5 properties, which say what it is about");
  }
  return undefined;
}

import { filter, map, pipe } from "rxjs";
import { detach } from "../../core/text.js";
import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import type { LogFormat } from "../capture/log-format.js";
import { isBundleEvent } from "./bundle-protocol.js";
import type { MaestroMessage } from "./message.js";
import { toSteps } from "./to-steps.js";

const TOPIC = /^(\S{0,600}\/(?:content|status|sourceevents|agentevents))(?: |$)/;
const PAYLOAD = /"resourceGenerationID"|events \{/;

/** The output of `mosquitto_sub -v`, or CloudEvents in their structured form. */
export const maestroFormat: LogFormat = {
  name: "maestro",
  recognises: ({ text, json }) => (json ? isBundleEvent(json.type) : PAYLOAD.test(text) && TOPIC.test(text)),
  toSteps: (options) =>
    pipe(
      map(messageOf),
      filter((message) => message !== undefined),
      toSteps({ ...options, consumer: options.only }),
    ),
};

function messageOf(entry: Entry): (MaestroMessage & { line: number }) | undefined {
  const { text, json, line } = entry;
  const [head = "", topic = ""] = json ? [] : (TOPIC.exec(text) ?? []);
  if (!json && !topic) return undefined;
  const payload = json ?? text.slice(head.length);
  // An id that is cut from the topic must not keep the line's whole chunk alive.
  return { topic: detach(topic), payload: payload === "(null)" ? "" : payload, line, time: timeOfEntry(entry) };
}

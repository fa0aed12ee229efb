import { filter, map, pipe } from "rxjs";
import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import type { LogFormat } from "../capture/log-format.js";
import { objectsIn } from "./states.js";
import { type Input, toSteps } from "./to-steps.js";

const MENTION = /"apiVersion": ?"(?:koupleless\.io|serverless\.alipay\.com)\//;

/** The output of `kubectl get --watch -o json`, with or without `--output-watch-events`. */
export const kouplelessFormat: LogFormat = {
  name: "koupleless",
  // Every line of a JSON log is offered, so the cheapest checks come first.
  recognises: ({ json, text }) =>
    !!(json?.apiVersion || json?.object || json?.items) && MENTION.test(text) && objectsIn(json).length > 0,
  toSteps: (options) =>
    pipe(
      filter(({ json, text }: Entry) => json !== undefined || text.startsWith("{")),
      map(inputOf),
      toSteps({ ...options, name: options.only }),
    ),
};

function inputOf(entry: Entry): Input {
  const { json: document, line } = entry;
  return { document, line, time: timeOfEntry(entry), complaint: document ? undefined : "an object is not valid JSON" };
}

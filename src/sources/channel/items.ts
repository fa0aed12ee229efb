import { filter, groupBy, mergeMap, type OperatorFunction, pipe } from "rxjs";
import { checked } from "../../core/issue.js";
import { parseJson } from "../../core/text.js";
import { messageOf } from "../../core/warning.js";
import type { Chunk } from "../../io/log/bytes.js";
import { type ApplierEvent, applierEventSchema } from "../../mapping/event.js";
import { isGoRecord, readGoRecord } from "../../tools/cli-utils/go-json.js";
import { isKptRecord, readKptRecord } from "../../tools/kpt/json.js";
import { decodeApplierLog } from "../log/decode.js";
import { cleanError } from "../log/error-text.js";
import type { DecodeOptions } from "../log/options.js";

const isChunk = (item: unknown): item is Chunk => typeof item === "string" || item instanceof Uint8Array;

/** Reads a channel's items: typed events, Go-shaped or kpt JSON objects, or the chunks of a log. */
export function toApplierEvents(
  options: DecodeOptions,
  readChunks: OperatorFunction<Chunk, ApplierEvent> = decodeApplierLog(options),
): OperatorFunction<unknown, ApplierEvent> {
  const readObjects = mergeMap((item: unknown, i): ApplierEvent[] => {
    const complain = (issue: string): void =>
      options.onWarning?.({ message: `unreadable event: ${issue}`, line: i + 1 });
    const events = checked(() => readObject(item), complain) ?? [{ type: "malformed" }];
    for (const event of events) cleanError(event, options.maxMessageBytes);
    return events;
  });
  return pipe(
    groupBy(isChunk),
    mergeMap((items) => (items.key ? items.pipe(filter(isChunk), readChunks) : items.pipe(readObjects))),
  );
}

/** Throws a ZodError if the item is malformed. */
function readObject(item: unknown): ApplierEvent[] {
  let record = Object(item) as Record<string, unknown>;
  if (record.error instanceof Error || typeof record.error === "string")
    record = { ...record, error: serverMessageOf(record.error) };
  if (isGoRecord(record)) return readGoRecord(record);
  // kpt's error record has the same `type` as a typed error event, but none of these keys.
  const typed = "identifier" in record || "time" in record || "fatal" in record || "timedOut" in record;
  return !typed && isKptRecord(record) ? readKptRecord(record) : [applierEventSchema.parse(record)];
}

/** How `@kubernetes/client-node` words a refusal. The body is JSON, or a JSON string that holds JSON. */
const API_EXCEPTION = /HTTP-Code: (\d+)\nMessage: .*\nBody: (.*)\nHeaders: .*/;

/** The text of an error. Of a Kubernetes client's, only the server's message is kept, without its body or headers. */
export function serverMessageOf(error: unknown): string {
  const parse = (it: unknown): unknown => (typeof it === "string" ? parseJson(it) : it);
  return messageOf(error).replace(API_EXCEPTION, (_, code: string, body: string) => {
    const { message } = Object(parse(parse(body)));
    return typeof message === "string" && message ? message : `the server answered with status ${code}`;
  });
}

import { type OperatorFunction, pipe } from "rxjs";
import type { Limits } from "../../core/limits.js";
import { transform } from "../../core/transform.js";
import { type Chunk, decodeText } from "./bytes.js";
import { frameJson } from "./json.js";
import { splitLines } from "./lines.js";
import { type Entry, unwrap } from "./prefix.js";

/** Splits a log into lines, takes their prefixes off, and parses the JSON among them. */
export function toEntries(options: Limits): OperatorFunction<Chunk, Entry> {
  return pipe(
    decodeText(),
    transform((emit, subscription) => {
      const json = frameJson(emit, options);
      const lines = splitLines((line, number) => json.next(unwrap(line, number)), subscription, options);
      return {
        next: lines.next,
        end(broken) {
          lines.end(broken);
          json.end(broken);
        },
      };
    }),
  );
}

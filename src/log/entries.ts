import type { OperatorFunction } from "rxjs";
import type { Limits } from "../core/limits.js";
import { transform } from "../core/transform.js";
import { frameJson } from "./json.js";
import { type Entry, unwrap } from "./prefix.js";

/** Numbers lines, takes their prefixes off, and parses the JSON among them. */
export function toEntries(options: Limits): OperatorFunction<string, Entry> {
  return transform((emit) => {
    const json = frameJson(emit, options);
    let count = 0;
    return { next: (line) => json.next(unwrap(line, ++count)), end: json.end };
  });
}

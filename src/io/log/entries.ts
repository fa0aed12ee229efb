import { type OperatorFunction, pipe } from "rxjs";
import type { Limits } from "../../core/limits.js";
import { transform } from "../../core/transform.js";
import { type Chunk, decodeText } from "./bytes.js";
import { frameJson } from "./json.js";
import { splitLines } from "./lines.js";
import { type Entry, textOf, unwrap } from "./prefix.js";

/** Joins the splitting of a log to its reader, so that most lines of a CI log, being nobody's, never become entries. */
export interface Skimming {
  /** Set by the reader. Gives the cues of all the lines that can change its state, or nothing while any line can. */
  cues?(): RegExp | undefined;
}

/** Splits a log into lines, takes their prefixes off, and parses the JSON among them. */
export function toEntries(options: Limits, skimming: Skimming = {}): OperatorFunction<Chunk, Entry> {
  return pipe(
    decodeText(),
    transform((emit, subscription) => {
      const json = frameJson(emit, options);
      let cues: RegExp | undefined;
      // The last of a stretch of skipped lines is still passed on: it may end the log, or explain the next line.
      let skipped: string | undefined;
      let count = 0;

      const passSkipped = (): void => {
        if (skipped !== undefined) json.next(unwrap(skipped, count));
        skipped = undefined;
      };
      const onLine = (line: string, number: number): void => {
        if (cues && !cues.test(textOf(line))) {
          skipped = line;
        } else {
          passSkipped();
          json.next(unwrap(line, number));
          cues = json.isBusy() ? undefined : skimming.cues?.();
        }
        count = number;
      };
      const lines = splitLines(onLine, subscription, options);
      return {
        next: lines.next,
        end(broken) {
          lines.end(broken);
          passSkipped();
          json.end(broken);
        },
      };
    }),
  );
}

import { type OperatorFunction, pipe, tap } from "rxjs";
import { InputError, type Limits } from "../../core/limits.js";
import { transform } from "../../core/transform.js";
import { BINARY_CONTROLS, type Chunk, decode, decodeText } from "./bytes.js";
import { frameJson } from "./json.js";
import { type LineOptions, splitLines } from "./lines.js";
import { type Entry, textOf, unwrap } from "./prefix.js";

export type Cues = Pick<RegExp, "test">;

/** Lets a log's reader say which lines it needs, so that other programs' lines, which fill a CI log, cost little. */
export interface Skimming {
  /** Set by the reader. Gives the cues of all the lines that can change its state, or nothing while any line can. */
  cues?(): Cues | undefined;
}

/** Splits a log into lines, takes their prefixes off, and parses the JSON among them. */
export function toEntries(options: Limits, skimming: Skimming = {}): OperatorFunction<Chunk, Entry> {
  return pipe(decodeText(), splitEntries(options, skimming));
}

/** The same for a running command's output, which is UTF-8, and of which nothing is refused. */
export function toLiveEntries(
  options: LineOptions & Required<Pick<LineOptions, "onUnreadable">>,
  skimming: Skimming = {},
): OperatorFunction<Uint8Array, Entry> {
  return pipe(
    transform<Uint8Array, string>((emit) => decode("utf-8", emit)),
    tap((text) => {
      if (text.includes("\ufffd") && text.search(BINARY_CONTROLS) >= 0) options.onUnreadable("it holds binary data");
    }),
    splitEntries(options, skimming),
  );
}

function splitEntries(options: LineOptions, skimming: Skimming): OperatorFunction<string, Entry> {
  return transform((emit, subscription) => {
    const json = frameJson(emit, options);
    let cues: Cues | undefined;
    // The last of a stretch of skipped lines is still passed on: it may end the log, or explain the next line.
    let skipped: string | undefined;
    let count = 0;

    const pass = (line: string, number: number): void => {
      try {
        json.next(unwrap(line, number));
      } catch (error) {
        if (!options.onUnreadable || !(error instanceof InputError)) throw error;
        options.onUnreadable(error.message);
      }
    };
    const passSkipped = (): void => {
      if (skipped !== undefined) pass(skipped, count);
      skipped = undefined;
    };
    const onLine = (line: string, number: number): void => {
      if (cues && !cues.test(textOf(line))) {
        skipped = line;
      } else {
        passSkipped();
        pass(line, number);
        cues = json.isBusy() ? undefined : skimming.cues?.();
      }
      count = number;
    };
    const lines = splitLines(onLine, subscription, options);
    return {
      next(text) {
        // A command has two streams, and the other may have changed what the reader needs.
        cues &&= skimming.cues?.();
        lines.next(text);
        // What a command prints next may come on its other stream, and must not overtake this line.
        if (options.onUnreadable) passSkipped();
      },
      end(broken) {
        lines.end(broken);
        passSkipped();
        json.end(broken);
      },
    };
  });
}

import { type OperatorFunction, pipe, type Subscription, tap } from "rxjs";
import { DEFAULT_LIMITS, InputError, type Limits } from "../../core/limits.js";
import { LineBuffer } from "../../core/line-buffer.js";
import { fits } from "../../core/text.js";
import { type Transformer, transform } from "../../core/transform.js";
import { BINARY_CONTROLS, type Chunk, decode, decodeText } from "./bytes.js";
import { frameJson } from "./json.js";
import { type Entry, textOf, unwrap } from "./prefix.js";

export type Cues = Pick<RegExp, "test">;

/** Lets a log's reader say which lines it needs, so that other programs' lines, which fill a CI log, cost little. */
export interface Skimming {
  /** Set by the reader. Gives the cues of all the lines that can change its state, or nothing while any line can. */
  cues?(): Cues | undefined;
}

export interface LineOptions extends Limits {
  link?: Skimming;
}

/** Where it is given, nothing is refused. It hears of what is passed over, and reading resumes at the next line. */
type OnUnreadable = (complaint: string) => void;

/** Splits a log into lines, takes their prefixes off, and parses the JSON among them. */
export function toEntries(options: LineOptions): OperatorFunction<Chunk, Entry> {
  return pipe(decodeText(), splitEntries(options));
}

/** The same for a running command's output, which is UTF-8, and of which nothing is refused. */
export function toLiveEntries(options: LineOptions, onUnreadable: OnUnreadable): OperatorFunction<Uint8Array, Entry> {
  return pipe(
    transform<Uint8Array, string>((emit) => decode("utf-8", emit)),
    tap((text) => {
      if (text.includes("\ufffd") && text.search(BINARY_CONTROLS) >= 0) onUnreadable("it holds binary data");
    }),
    splitEntries(options, onUnreadable),
  );
}

function splitEntries(options: LineOptions, onUnreadable?: OnUnreadable): OperatorFunction<string, Entry> {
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
        if (!onUnreadable || !(error instanceof InputError)) throw error;
        onUnreadable(error.message);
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
        cues = json.isBusy() ? undefined : options.link?.cues?.();
      }
      count = number;
    };
    const lines = splitLines(onLine, subscription, options, onUnreadable);
    return {
      next(text) {
        // A command has two streams, and the other may have changed what the reader needs.
        cues &&= options.link?.cues?.();
        lines.next(text);
        // What a command prints next may come on its other stream, and must not overtake this line.
        if (onUnreadable) passSkipped();
      },
      end(broken) {
        lines.end(broken);
        passSkipped();
        json.end(broken);
      },
    };
  });
}

export function toLines(options: Limits): OperatorFunction<Chunk, string> {
  return pipe(
    decodeText(),
    transform((emit, subscription) => splitLines(emit, subscription, options)),
  );
}

/** Splits text at LF, CRLF and CR, and numbers the lines from 1. The last needs no ending. */
function splitLines(
  emit: (line: string, number: number) => void,
  subscription: Subscription,
  { maxLineBytes: limit = DEFAULT_LIMITS.maxLineBytes }: Limits,
  onUnreadable?: OnUnreadable,
): Transformer<string> {
  const buffer = new LineBuffer();
  /** The number of the line that is being read, and of the last one that was too long. */
  let [number, overlong] = [1, 0];
  let afterCarriageReturn = false;

  const tooLong = (): void => {
    if (number === overlong) return;
    const complaint = `line ${number} is longer than ${limit} bytes`;
    if (!onUnreadable) throw new InputError(complaint, "maxLineBytes");
    overlong = number;
    onUnreadable(complaint);
  };
  const emitEach = (lines: string): void => {
    // Twice as fast as `split`.
    for (let from = 0; from < lines.length && !subscription.closed; number++) {
      const line = lines.slice(from, lines.indexOf("\n", from));
      from += line.length + 1;
      if (!fits(line, limit)) tooLong();
      if (number !== overlong) emit(line, number);
    }
  };
  const next = (chunk: string): void => {
    if (chunk === "") return;
    const text = afterCarriageReturn && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
    afterCarriageReturn = chunk.endsWith("\r");
    const lines = text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
    // Only the first line is joined to what came before it, so that the rest need not be copied.
    const first = lines.indexOf("\n") + 1;
    for (const part of [lines.slice(0, first), lines.slice(first)]) emitEach(buffer.take(part));
    if (buffer.unfinished.length <= limit) return;
    buffer.unfinished = "";
    tooLong();
  };
  return {
    next,
    end(broken) {
      if (buffer.unfinished !== "" && !broken) next("\n");
    },
  };
}

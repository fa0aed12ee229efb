import type { OperatorFunction } from "rxjs";
import { DEFAULT_LIMITS, InputError, type Limits } from "../../core/limits.js";
import { countdown } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import { frameJson } from "./json.js";
import { type Entry, unwrap } from "./prefix.js";

export interface LiveOutputOptions extends Limits {
  /** Hears of output that had to be passed over. */
  onUnreadable(complaint: string): void;
  /** Gets a line that has been left unfinished for a moment, such as a question. */
  onUnfinished(text: string): void;
}

const PAUSE_MS = 300;
const MAX_SHOWN = 2000;
const CONTROL = /[\x00-\x06\x0e-\x1a\x1c-\x1f]/;

export function isQuestion(unfinished: string): boolean {
  return /[:?>\])#$] ?$/.test(unfinished);
}

/**
 * Splits a running command's output into entries. Unlike a log's reader it never refuses: what is too long, too deep
 * or binary is passed over, in bounded memory, and reading resumes at the next line.
 */
export function toLiveEntries(options: LiveOutputOptions): OperatorFunction<Uint8Array, Entry> {
  const { maxLineBytes = DEFAULT_LIMITS.maxLineBytes, onUnreadable, onUnfinished } = options;
  return transform((emit, subscription) => {
    const decoder = new TextDecoder();
    const json = frameJson(emit, options);
    /** The line so far, or `undefined` once it is too long. */
    let line: string | undefined = "";
    let shown = 0;
    let count = 0;

    const append = (text: string): void => {
      if (line === undefined) return;
      line = line.length + text.length > maxLineBytes ? undefined : line + text;
      if (line === undefined) onUnreadable(`a line is longer than ${maxLineBytes} bytes`);
    };
    const finish = (): void => {
      const text = line;
      [line, shown] = ["", 0];
      count++;
      try {
        if (text?.includes("\ufffd") && CONTROL.test(text)) onUnreadable("it holds binary data");
        else if (text !== undefined) json.next(unwrap(text, count));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        onUnreadable(error.message);
      }
    };
    const show = (): void => {
      // Half of a JSON record is no question, and cannot be redacted.
      if (!line || line.length > MAX_SHOWN || (/^\s*[{["]./.test(line) && /[{"]/.test(line)) || CONTROL.test(line))
        return;
      onUnfinished(line.slice(shown));
      shown = line.length;
      // The terminal echoes the answer and its newline, so the command's next output continues the question's line.
      if (isQuestion(line)) [line, shown] = ["", 0];
    };
    const awaitPause = countdown(PAUSE_MS, show, subscription);

    let afterCarriageReturn = false;
    return {
      next(bytes) {
        const text = decoder.decode(bytes, { stream: true });
        const pieces = text.slice(afterCarriageReturn && text.startsWith("\n") ? 1 : 0).split(/\r\n?|\n/);
        afterCarriageReturn = text.endsWith("\r");
        for (const [i, piece] of pieces.entries()) {
          if (i > 0) finish();
          append(piece);
        }
        awaitPause(!!line);
      },
      end(broken) {
        awaitPause(false);
        if (line) finish();
        json.end(broken);
      },
    };
  });
}

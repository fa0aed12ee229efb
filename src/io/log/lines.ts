import { type OperatorFunction, pipe, type Subscription } from "rxjs";
import { DEFAULT_LIMITS, InputError, type Limits } from "../../core/limits.js";
import { LineBuffer } from "../../core/line-buffer.js";
import { fits } from "../../core/text.js";
import { type Transformer, transform } from "../../core/transform.js";
import { type Chunk, decodeText } from "./bytes.js";

export interface LineOptions extends Limits {
  /** If given, nothing is refused. It hears of what is passed over, and reading resumes at the next line. */
  onUnreadable?(complaint: string): void;
}

export function toLines(options: Limits): OperatorFunction<Chunk, string> {
  return pipe(
    decodeText(),
    transform((emit, subscription) => splitLines(emit, subscription, options)),
  );
}

/** Splits text at LF, CRLF and CR, and numbers the lines from 1. The last needs no ending. */
export function splitLines(
  emit: (line: string, number: number) => void,
  subscription: Subscription,
  { maxLineBytes: limit = DEFAULT_LIMITS.maxLineBytes, onUnreadable }: LineOptions,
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
  const next = (chunk: string): void => {
    if (chunk === "") return;
    const text = afterCarriageReturn && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
    afterCarriageReturn = chunk.endsWith("\r");
    const lines = buffer.take(text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text);
    // Twice as fast as `split`.
    for (let from = 0; from < lines.length && !subscription.closed; number++) {
      const line = lines.slice(from, lines.indexOf("\n", from));
      from += line.length + 1;
      if (!fits(line, limit)) tooLong();
      if (number !== overlong) emit(line, number);
    }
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

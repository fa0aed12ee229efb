import { type OperatorFunction, of, pipe, type Subscription } from "rxjs";
import { collect } from "../../core/channel.js";
import { DEFAULT_LIMITS, InputError, type Limits } from "../../core/limits.js";
import { fits } from "../../core/text.js";
import { type Transformer, transform } from "../../core/transform.js";
import { type Chunk, decodeText } from "./bytes.js";

/** Input is binary if its first characters hold more control characters than any log would. */
const SAMPLE = 8192;
const MAX_CONTROLS = 256;
const CONTROLS = /[\x00-\x06\x0e-\x1a\x1c-\x1f]/g;

export function toLines(options: Limits): OperatorFunction<Chunk, string> {
  return pipe(
    decodeText(),
    transform((emit, subscription) => splitLines(emit, subscription, options)),
  );
}

export interface LineOptions extends Limits {
  /** If given, nothing is refused. It hears of what is passed over, and reading resumes at the next line. */
  onUnreadable?(complaint: string): void;
}

/** Splits text at LF, CRLF and CR, and numbers the lines from 1. The last needs no ending. */
export function splitLines(
  emit: (line: string, number: number) => void,
  subscription: Subscription,
  options: LineOptions,
): Transformer<string> {
  const { onUnreadable } = options;
  const limit = options.maxLineBytes ?? DEFAULT_LIMITS.maxLineBytes;
  const checkBinary = onUnreadable
    ? (text: string) => isBinary(text) && onUnreadable("it holds binary data")
    : binaryCheck();
  /** Whether the rest of a line that is too long is being passed over. */
  let skipping = false;
  let partial = "";
  let count = 0;
  let afterCarriageReturn = false;

  const tooLong = (): void => {
    const complaint = `line ${count + 1} is longer than ${limit} bytes`;
    [partial, skipping] = ["", true];
    if (!onUnreadable) throw new InputError(complaint, "maxLineBytes");
    onUnreadable(complaint);
  };
  const finish = (tail: string): void => {
    const line = partial + tail;
    if (!fits(line, limit)) tooLong();
    partial = "";
    count++;
    if (skipping) skipping = false;
    else emit(line, count);
  };

  return {
    next(chunk) {
      if (chunk === "") return;
      checkBinary(chunk);
      const text = chunk.includes("\r") ? chunk.replace(/\r\n?/g, "\n") : chunk;
      let from = afterCarriageReturn && chunk.startsWith("\n") ? 1 : 0;
      afterCarriageReturn = chunk.endsWith("\r");
      for (let to = text.indexOf("\n", from); to >= 0 && !subscription.closed; to = text.indexOf("\n", from)) {
        finish(text.slice(from, to));
        from = to + 1;
      }
      if (!skipping) partial += text.slice(from);
      if (partial.length > limit) tooLong();
    },
    end(broken) {
      if (partial !== "" && !broken) finish("");
    },
  };
}

function isBinary(text: string): boolean {
  return text.includes("\ufffd") && text.search(CONTROLS) >= 0;
}

function binaryCheck(): (text: string) => void {
  let sampled = 0;
  let controls = 0;
  return (text) => {
    if (sampled >= SAMPLE) return;
    controls += text.slice(0, SAMPLE - sampled).match(CONTROLS)?.length ?? 0;
    sampled += text.length;
    if (controls > MAX_CONTROLS) throw new InputError("the input is binary data, not a log");
  };
}

export function readText(content: Chunk, limits: Limits): string {
  return collect(of(content).pipe(toLines(limits))).join("\n");
}

import { writeSync } from "node:fs";
import { isatty } from "node:tty";
import { styleText } from "node:util";

export type Colour = "red" | "green" | "yellow" | "cyan" | "dim" | "bold";
export type Paint = (colour: Colour | Colour[], text: string) => string;

export interface Terminal {
  isTTY: boolean;
  out(text: string): void;
  err(line: string): void;
  flush(): void;
  paint: Paint;
  /** Aborts when standard output can take no more: quietly if its reader has left, as `head` does. */
  closed: AbortSignal;
}

const BATCH = 64 * 1024;

/** Writes synchronously, so that a slow reader holds the replay back instead of filling memory. */
export function openTerminal(): Terminal {
  const isTTY = isatty(1);
  const { NO_COLOR, TERM } = process.env;
  const colours = isTTY && !NO_COLOR && TERM !== "dumb";
  const closing = new AbortController();
  let batch = "";

  const flush = (): void => {
    const text = batch;
    batch = "";
    try {
      if (!closing.signal.aborted) writeAll(1, text);
    } catch (error) {
      closing.abort(error);
    }
  };

  return {
    isTTY,
    flush,
    closed: closing.signal,
    paint: (colour, text) => (colours ? styleText(colour, text, { validateStream: false }) : text),
    out(text) {
      if (batch === "") queueMicrotask(flush);
      batch += text;
      if (batch.length >= BATCH) flush();
    },
    err(line) {
      flush();
      try {
        writeAll(2, `${line}\n`);
      } catch {
        // There is nowhere left to say so.
      }
    },
  };
}

export function writeAll(fd: number, text: string): void {
  const bytes = Buffer.from(text);
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (error) {
      // Another process may have made a shared pipe non-blocking.
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
    }
  }
}

import { isatty } from "node:tty";
import { styleText } from "node:util";
import { writeAll } from "./system.js";

export type Colour = "red" | "green" | "yellow" | "cyan" | "dim" | "bold";
export type Paint = (colour: Colour | Colour[], text: string) => string;

export interface Terminal {
  /** Whether standard output is a terminal that can be redrawn. */
  isTTY: boolean;
  size(): { columns: number; rows: number };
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
  const isTTY = isatty(1) && process.env.TERM !== "dumb";
  const colours = isTTY && !process.env.NO_COLOR;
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
    size: () => ({ columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 }),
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

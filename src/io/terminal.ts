import { fstatSync, type Stats } from "node:fs";
import { isatty } from "node:tty";
import { styleText } from "node:util";
import { type Observable, Subject } from "rxjs";
import { writeAll } from "./system.js";
import { WriteQueue } from "./write-queue.js";

export type Colour = "red" | "green" | "yellow" | "cyan" | "dim" | "bold";
export type Paint = (colour: Colour | Colour[], text: string) => string;

export interface Terminal {
  /** Whether standard output is a terminal that can be redrawn. */
  isTTY: boolean;
  size(): { columns: number; rows: number };
  out(text: string): void;
  /** `end`: what follows the line. Default: a newline. */
  err(line: string, end?: string): void;
  flush(): void;
  paint: Paint;
  /** Aborts when standard output can take no more: quietly if its reader has left, as `head` does. */
  closed: AbortSignal;
  /** From now on, queues what a reader is not ready for, in place of waiting for it. */
  stopBlocking(): void;
  /** Whether so much is queued that a view should skip ahead, and when that ends. */
  isBehind(): boolean;
  caughtUp: Observable<void>;
}

const BATCH = 64 * 1024;

const MAX_QUEUED = 16 * 1024 * 1024;

/** At first it writes synchronously, so that a slow reader holds the replay back instead of filling memory. */
export function openTerminal(): Terminal {
  const isTTY = isatty(1) && process.env.TERM !== "dumb";
  const colours = isTTY && !process.env.NO_COLOR;
  const closing = new AbortController();
  let batch = "";

  const caughtUp = new Subject<void>();
  let queues: Record<number, WriteQueue | undefined> = {};
  let dropped = 0;

  // Once standard error fails, there is nowhere left to say so.
  const onError = (fd: number, error: unknown): void => void (fd === 1 && closing.abort(error));
  const write = (fd: number, text: string): void => {
    try {
      const queue = queues[fd];
      if (queue) queue.push(fd, text);
      else writeAll(fd, text);
    } catch (error) {
      onError(fd, error);
    }
  };
  const flush = (): void => {
    const text = batch;
    batch = "";
    if (text && !closing.signal.aborted) write(1, text);
  };
  const isFull = (fd: number): boolean => (queues[fd]?.size ?? 0) > MAX_QUEUED;
  const onDrain = (): void => {
    const count = isFull(2) ? 0 : dropped;
    dropped -= count;
    if (count > 0) write(2, `warning: ${count} lines were left out, since standard error was not being read\n`);
    caughtUp.next();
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
    err(line, end = "\n") {
      flush();
      if (isFull(2)) dropped++;
      else write(2, line + end);
    },
    caughtUp,
    isBehind: () => isFull(1),
    stopBlocking() {
      // A file never stalls. Two streams with one reader share a queue, which keeps them in order.
      const [out, err] = [fstatSync(1), fstatSync(2)];
      const queueFor = (stats: Stats) => (stats.isFile() ? undefined : new WriteQueue(onError, onDrain));
      const first = queueFor(out);
      queues = { 1: first, 2: out.dev === err.dev && out.ino === err.ino ? first : queueFor(err) };
    },
  };
}

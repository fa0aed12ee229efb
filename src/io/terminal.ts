import { spawnSync } from "node:child_process";
import { fstatSync } from "node:fs";
import { Writable } from "node:stream";
import { isatty } from "node:tty";
import { styleText } from "node:util";
import { firstValueFrom, Subject } from "rxjs";
import { isSameFile, writeAll, writeInBackground } from "./system.js";

export type Colour = "red" | "green" | "yellow" | "cyan" | "dim" | "bold";
export type Paint = (colour: Colour | Colour[], text: string) => string;

type Descriptor = 1 | 2;

const BATCH = 64 * 1024;
const MAX_QUEUED = 16 * 1024 * 1024;
const NEWLINE = 10;

/**
 * This process's standard output and error. At first they are written synchronously, so that a slow reader holds a
 * replay back instead of filling memory.
 */
export class Terminal {
  /** Emits when all that was queued for a slow reader has been written. */
  readonly caughtUp = new Subject<void>();
  /** Emits just before a wrapped command's output is written where the view is. */
  readonly intruding = new Subject<void>();
  readonly #closing = new AbortController();
  /** Aborts when standard output can take no more: quietly if its reader has left, as `head` does. */
  readonly closed = this.#closing.signal;
  /** Where the view goes. */
  #view: Descriptor = 1;
  #batch = "";
  #queues: Partial<Record<Descriptor, Writable>> = {};
  /** Whether both streams lead to one place. */
  #joined = false;
  /** While a wrapped command runs: the terminal's modes at its start. */
  #lent: { modes: string } | undefined;
  /** While the command has left a line unfinished: our own text, which waits for the end of that line. */
  #waiting: [Descriptor, string][] | undefined;

  /** Whether the view is on a terminal that can be redrawn. A pipe from the command to `tee` would write there too. */
  get isTTY(): boolean {
    return isatty(this.#view) && process.env.TERM !== "dumb" && (this.#view === 1 || !fstatSync(1).isFIFO());
  }

  /** Whether standard output is a wrapped command's, so that the user reads what its tools print. */
  get showsCommand(): boolean {
    return this.#view === 2;
  }

  /** Whether a wrapped command is running. */
  get isLent(): boolean {
    return this.#lent !== undefined;
  }

  readonly paint: Paint = (colour, text) =>
    this.isTTY && !process.env.NO_COLOR ? styleText(colour, text, { validateStream: false }) : text;

  size(): { columns: number; rows: number } {
    const { columns, rows } = this.#view === 1 ? process.stdout : process.stderr;
    return { columns: columns || 80, rows: rows || 24 };
  }

  /** Adds to the view. */
  out(text: string): void {
    if (this.#batch === "") queueMicrotask(() => this.flush());
    this.#batch += text;
    if (this.#batch.length >= BATCH) this.flush();
  }

  readonly err = (line: string): void => {
    this.flush();
    this.#say(2, `${line}\n`);
  };

  flush(): void {
    const text = this.#batch;
    this.#batch = "";
    if (text) this.#say(this.#view, text);
  }

  /** Whether so much is queued that a view should skip ahead. */
  isBehind(): boolean {
    return !!this.#queues[this.#view]?.writableNeedDrain;
  }

  /**
   * Shares the streams with a command that is about to be wrapped. From now on, what a reader is not ready for is
   * queued, so that signals and servers are still heard. With `keepsStdout`, the view moves to standard error.
   */
  lend(keepsStdout: boolean): void {
    this.#joined = isSameFile(fstatSync(1), fstatSync(2));
    // Two streams with one reader share a queue, which keeps them in order.
    const first = this.#queueFor(1);
    this.#queues = { 1: first, 2: this.#joined ? first : this.#queueFor(2) };
    this.#view = keepsStdout ? 2 : 1;
    this.#lent = { modes: this.#modes() };
  }

  /** To be called once the command has ended. */
  takeBack(): void {
    this.#lent = undefined;
    if (this.#waiting) this.pass(2, Buffer.from("\n"));
  }

  /** Writes the command's own output. */
  pass(fd: Descriptor, bytes: Uint8Array): void {
    if (fd === this.#view || this.#joined) this.intruding.next();
    this.flush();
    this.#write(fd, bytes);
    if (fd === 1 && !this.#joined) return;
    const waiting = this.#waiting;
    this.#waiting = bytes.at(-1) === NEWLINE ? undefined : (waiting ?? []);
    if (!this.#waiting) for (const [fd, text] of waiting ?? []) this.#write(fd, text);
  }

  /** Given while the reader of the command's output is behind, and settles once it has caught up. */
  congestion(): Promise<unknown> | undefined {
    const queues = this.showsCommand ? [this.#queues[1], this.#queues[2]] : [this.#queues[2]];
    return queues.some((it) => it?.writableNeedDrain) ? firstValueFrom(this.caughtUp) : undefined;
  }

  /**
   * Whether the command may be asking something or editing: it has left a line unfinished, or has changed the terminal's
   * modes, as for a passphrase.
   */
  isInUse(): boolean {
    return !!this.#lent && (!!this.#waiting || this.#modes() !== this.#lent.modes);
  }

  #modes(): string {
    if (!isatty(this.#view)) return "";
    const { stdout, signal } = spawnSync("stty", ["-g"], { stdio: [this.#view, "pipe", "ignore"] });
    // Ctrl-C ends `stty` too, and its silence is no change of modes.
    return signal && this.#lent ? this.#lent.modes : `${stdout}`;
  }

  /** A stream that never blocks the process, however slow its reader is. A file never stalls, and needs none. */
  #queueFor(fd: Descriptor): Writable | undefined {
    if (fstatSync(fd).isFile()) return undefined;
    const writev: Writable["_writev"] = async (chunks, done) => {
      const bytes = Buffer.concat(chunks.map(({ chunk }) => chunk));
      // Once standard error fails, there is nowhere left to say so.
      await writeInBackground(fd, bytes).catch((error) => fd === 1 && this.#closing.abort(error));
      done();
    };
    return new Writable({ writev, highWaterMark: MAX_QUEUED }).on("drain", () => this.caughtUp.next());
  }

  #say(fd: Descriptor, text: string): void {
    if (this.#waiting && (fd === 2 || this.#joined)) this.#waiting.push([fd, text]);
    else this.#write(fd, text);
  }

  #write(fd: Descriptor, text: string | Uint8Array): void {
    if (fd === 1 && this.closed.aborted) return;
    try {
      const queue = this.#queues[fd];
      if (queue) queue.write(text);
      else writeAll(fd, text);
    } catch (error) {
      if (fd === 1) this.#closing.abort(error);
    }
  }
}

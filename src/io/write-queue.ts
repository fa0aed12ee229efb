import { write } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** Writes all the bytes. `process.stdout` would change the mode of a shared pipe, and hold up signals while that is full. */
export async function writeInBackground(fd: number, bytes: Buffer): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    try {
      done += (await promisify(write)(fd, bytes, done)).bytesWritten;
    } catch (error) {
      // Another process may have made a shared pipe non-blocking.
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      await sleep(2);
    }
  }
}

/** Writes to file descriptors in order, and never blocks the process, however slow their reader is. */
export class WriteQueue {
  /** The bytes that are waiting. */
  size = 0;
  #waiting: { fd: number; parts: Uint8Array[] }[] = [];
  #busy = false;

  constructor(
    private readonly onError: (fd: number, error: unknown) => void,
    private readonly onDrain: () => void,
  ) {}

  push(fd: number, text: string | Uint8Array): void {
    const bytes = typeof text === "string" ? Buffer.from(text) : text;
    const last = this.#waiting.at(-1);
    if (last?.fd === fd) last.parts.push(bytes);
    else this.#waiting.push({ fd, parts: [bytes] });
    this.size += bytes.length;
    if (!this.#busy) this.#drain();
  }

  async #drain(): Promise<void> {
    this.#busy = true;
    while (this.#waiting.length > 0) {
      for (const { fd, parts } of this.#waiting.splice(0)) {
        const bytes = Buffer.concat(parts);
        await writeInBackground(fd, bytes).catch((error) => this.onError(fd, error));
        this.size -= bytes.length;
      }
    }
    this.#busy = false;
    this.onDrain();
  }
}

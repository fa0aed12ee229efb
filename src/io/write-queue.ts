import { write } from "node:fs";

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
    if (!this.#busy) this.#next();
  }

  #next(): void {
    const batch = this.#waiting.shift();
    this.#busy = batch !== undefined;
    if (batch) this.#write(batch.fd, Buffer.concat(batch.parts));
    else this.onDrain();
  }

  #write(fd: number, bytes: Buffer): void {
    write(fd, bytes, (error, written) => {
      // Another process may have made a shared pipe non-blocking.
      if (error?.code === "EAGAIN") return void setTimeout(() => this.#write(fd, bytes), 2);
      this.size -= error ? bytes.length : written;
      if (error) this.onError(fd, error);
      if (!error && written < bytes.length) this.#write(fd, bytes.subarray(written));
      else this.#next();
    });
  }
}

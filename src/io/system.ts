import { accessSync, constants, type Stats, statSync, write, writeSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { getSystemErrorMap, promisify } from "node:util";
import { attempt } from "../core/attempt.js";
import { messageOf } from "../core/warning.js";

/** "no such file or directory", without the code and the path that Node puts around it. */
export function describeSystemError(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}

/** Returns once all of the text is with the operating system. */
export function writeAll(fd: number, text: string | Uint8Array): void {
  const bytes = typeof text === "string" ? Buffer.from(text) : text;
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

/** The same without blocking. `process.stdout` would change the mode of a shared pipe, and hold up signals while that is full. */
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

/** Whether both are one file or pipe that exists. Each is given by its path, or by what `stat` says of it. */
export function isSameFile(a: string | Stats, b: string | Stats): boolean {
  const [first, second] = [a, b].map((it) => (typeof it === "string" ? attempt(() => statSync(it)) : it));
  return !!first && first.dev === second?.dev && first.ino === second.ino;
}

/** The file that a shell would run for this name or path, if there is one. */
export function findProgram(
  name: string,
  { cwd = ".", env = process.env }: { cwd?: string; env?: NodeJS.ProcessEnv },
): string | undefined {
  const folders = name.includes("/") ? [""] : (env.PATH ?? "").split(delimiter);
  const isProgram = (path: string): boolean => {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  };
  return folders.map((it) => resolve(cwd, it, name)).find((path) => attempt(() => isProgram(path)));
}

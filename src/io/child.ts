import { type StdioOptions, spawn } from "node:child_process";
import { closeSync, statSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { defer, finalize, forkJoin, map, Observable, toArray } from "rxjs";
import { InputError } from "../core/limits.js";
import { startGuard } from "./guard.js";
import type { Pipe } from "./pipe.js";
import { isInGroup } from "./processes.js";
import { describeSystemError } from "./system.js";

/** How a command ended: with a code, or by a signal. */
export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Child {
  stdout: Observable<Uint8Array>;
  stderr: Observable<Uint8Array>;
  /** Given if it was started with a pipe for input. */
  stdin: Writable | null;
  /** Settles once its output has ended. Rejects if it could not be started. */
  exit: Promise<Exit>;
  /**
   * Signals it and all that it started. They are killed at a second call, or if they outlast the grace period. That
   * period does not end while a `spared` program is among them.
   */
  stop(signal: NodeJS.Signals): void;
}

export interface ChildOptions {
  /** Default: this process's. */
  cwd?: string;
  /** Default: this process's. */
  env?: NodeJS.ProcessEnv;
}

const GRACE_MS = 10_000;
/** How long what it started may keep its output open after it has exited. */
const LINGER_MS = 500;
const HAS_GROUPS = process.platform !== "win32";

/**
 * Starts a program with no shell, in a process group of its own, which is killed if this process dies first. What
 * the program leaves running when it exits by itself lives on. `openPipes` gives those for its output, in place of Node's own.
 */
export function startChild(
  [program = "", ...args]: readonly string[],
  { cwd, env }: ChildOptions,
  stdin: "inherit" | "ignore" | "pipe",
  spared: readonly string[] = [],
  openPipes: () => Pipe[] = () => [],
): Child {
  if (cwd) checkFolder(cwd);
  const pipes = openPipes();
  const [out, err] = pipes;
  const stdio = [stdin, out?.fd ?? "pipe", err?.fd ?? "pipe"] satisfies StdioOptions;
  const child = spawn(program, args, { cwd, env, detached: HAS_GROUPS, stdio });
  const { pid } = child;
  for (const { fd } of pipes) closeSync(fd);
  const [stdout, stderr] = [out?.source ?? (child.stdout as Readable), err?.source ?? (child.stderr as Readable)];
  const drained = Promise.all(pipes.map(({ source }) => new Promise((resolve) => source.on("close", resolve))));
  const guard = pid && HAS_GROUPS ? startGuard(pid) : undefined;
  const timers: NodeJS.Timeout[] = [];
  let over = !pid;
  let stopping = false;

  const kill = (signal: NodeJS.Signals): void => {
    try {
      if (pid && !over) process.kill(HAS_GROUPS ? -pid : pid, signal);
    } catch {
      // It has gone already.
    }
  };
  const afterSpared = (ms: number, action: () => void): void => {
    timers.push(
      setTimeout(() => (stopping && pid && isInGroup(pid, spared) ? afterSpared(LINGER_MS, action) : action()), ms),
    );
  };
  const abandonOutput = (): void => {
    if (stopping) kill("SIGKILL");
    for (const stream of [stdout, stderr]) {
      if (!stopping && !stream.destroyed && HAS_GROUPS) discard(stream);
      stream.destroy();
    }
  };

  const exit = new Promise<Exit>((resolve, reject) => {
    child.on("error", (error) =>
      reject(new InputError(`cannot run ${program.split(/\s-/)[0]}: ${describeFailure(error, program)}`)),
    );
    child.on("exit", () => afterSpared(LINGER_MS, () => setImmediate(abandonOutput)));
    child.on("close", async (code, signal) => {
      await drained;
      if (stopping && pid && !isInGroup(pid, spared)) kill("SIGKILL");
      over = true;
      guard?.kill("SIGKILL");
      for (const timer of timers) clearTimeout(timer);
      resolve({ code, signal });
    });
  });
  // Whoever cares awaits it, but perhaps only after the output.
  exit.catch(() => {});

  const read = (stream: typeof stdout): Observable<Uint8Array> =>
    new Observable((subscriber) => {
      stream.on("data", (chunk) => subscriber.next(chunk)).on("close", () => subscriber.complete());
      if (!pid) subscriber.complete();
    });

  return {
    stdin: child.stdin,
    stdout: read(stdout),
    stderr: read(stderr),
    exit,
    stop(signal) {
      if (over) return;
      kill(stopping ? "SIGKILL" : signal);
      if (!stopping) afterSpared(GRACE_MS, () => kill("SIGKILL"));
      stopping = true;
    },
  };
}

/** Runs a program to its end, with no input. Unsubscribing kills it. */
export function outputOf(
  command: readonly string[],
  options: ChildOptions,
): Observable<{ exit: Exit; stdout: string; stderr: string }> {
  const textOf = (stream: Observable<Uint8Array>): Observable<string> =>
    stream.pipe(
      toArray(),
      map((chunks) => Buffer.concat(chunks).toString()),
    );
  return defer(() => {
    const { exit, stdout, stderr, stop } = startChild(command, options, "ignore");
    return forkJoin({ exit, stdout: textOf(stdout), stderr: textOf(stderr) }).pipe(finalize(() => stop("SIGKILL")));
  });
}

/** A background job would die of SIGPIPE at its next write if nobody read its output. */
function discard(stream: Readable): void {
  spawn("/bin/sh", ["-c", "exec cat"], { detached: true, stdio: [stream, "ignore", "ignore"] })
    .on("error", () => {})
    .unref();
}

function describeFailure(error: NodeJS.ErrnoException, program: string): string {
  if (error.code !== "ENOENT") return describeSystemError(error);
  return /\s/.test(program)
    ? "no such program; give the program and each of its arguments separately, or use sh -c"
    : "no such program; is it installed, and on the PATH?";
}

/** `spawn` blames the program for a bad working folder. */
function checkFolder(cwd: string): void {
  try {
    if (statSync(cwd).isDirectory()) return;
  } catch (error) {
    throw new InputError(`cannot run in the folder ${cwd} (cwd): ${describeSystemError(error)}`);
  }
  throw new InputError(`cannot run in ${cwd} (cwd): it is not a folder`);
}

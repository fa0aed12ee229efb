/** Runs the user's command as it would run bare: in our process group, on our terminal, and able to outlive us. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, statSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep, setImmediate as turn } from "node:timers/promises";
import { fromEvent, type Observable, takeUntil } from "rxjs";
import { InputError } from "../core/limits.js";
import { type ChildOptions, cannotRun, type Exit, IS_POSIX, LINGER_MS } from "./child.js";
import { openPipes } from "./pipe.js";
import { familyOf, ignores, signalEach, statusOf, Witness } from "./processes.js";
import { describeSystemError, findProgram } from "./system.js";

export type OutputName = "stdout" | "stderr";

/** The place where a command's output is shown. */
export interface Outlet {
  /** Given while the reader is behind. The command is held up until it settles, as it would be by a full pipe. */
  congestion?(): Promise<unknown> | undefined;
  /** The descriptors that get what is still written once this process no longer reads. */
  afterwards: Record<OutputName, number | "ignore">;
}

export interface CommandOptions extends ChildOptions {
  /** Gives it a pipe for its input, in place of ours. */
  piped?: boolean;
  /** Starts it with SIGHUP ignored. */
  nohup?: boolean;
  /** Text that is in the environment of all that it starts, and of nothing else. */
  mark?: string;
  outlet: Outlet;
}

/** Its output is live, so subscribe at once. */
export interface RunningCommand extends Record<OutputName, Observable<Uint8Array>> {
  stdin: Writable | null;
  /** Settles once it has exited, its output has ended, and all that was signalled with it has gone too. */
  exit: Promise<Exit>;
  /** Signals it and all that it started. */
  signal(signal: NodeJS.Signals): void;
  /** The same for a signal that this process has received, unless that went to the command too, as Ctrl-C does. */
  forward(signal: NodeJS.Signals): void;
}

const POLL_MS = 100;

/** Starts a program with no shell. Rejects with an {@link InputError} if it cannot be started. */
export async function startCommand(words: readonly string[], options: CommandOptions): Promise<RunningCommand> {
  const { cwd, env, outlet } = options;
  if (cwd) checkFolder(cwd);
  // A program that is not found is started directly, for the system's own error.
  const nohup = options.nohup && findProgram(words[0] ?? "", options) ? findProgram("nohup", {}) : undefined;
  const [program = "", ...args] = nohup ? [nohup, ...words] : words;
  const pipes = openPipes();
  const marks = { environment: options.mark, pipes: pipes.map(({ fd }) => fstatSync(fd)) };
  const [out, err] = pipes;
  const input = options.piped ? "pipe" : "inherit";
  const child = spawn(program, args, { cwd, env, stdio: [input, out?.fd ?? "pipe", err?.fd ?? "pipe"] });
  const [stdout, stderr] = [out?.source ?? child.stdout, err?.source ?? child.stderr] as [Readable, Readable];
  const spares = [out?.spare ?? stdout, err?.spare ?? stderr];
  const keeper = child.pid && IS_POSIX ? startPipeKeeper(spares, outlet) : undefined;
  for (const fd of pipes.flatMap((it) => [it.fd, it.spare])) closeSync(fd);
  await once(child, "spawn").catch((error) => Promise.reject(cannotRun(program, error)));

  const witness = new Witness();
  const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
  const read = (stream: Readable): Observable<Uint8Array> => {
    // Once the command has exited, what is left in the pipe must be read before the output is given up.
    stream.on("data", () => {
      const congestion = isRunning() ? outlet.congestion?.() : undefined;
      if (congestion) stream.pause();
      congestion?.then(() => stream.resume());
    });
    child.on("exit", () => stream.resume());
    stream.resume();
    return fromEvent<Uint8Array>(stream, "data").pipe(takeUntil(fromEvent(stream, "close")));
  };

  /** The processes that were signalled, and have not been seen to end. */
  let signalled: number[] = [];
  const signal = (name: NodeJS.Signals): void => {
    const own = isRunning() && child.pid ? [child.pid] : [];
    signalled = familyOf([...own, ...signalled], marks);
    if (signalled.length > 0) signalEach(signalled, name);
    else child.kill(name);
  };
  const closed = Promise.all([stdout, stderr].map((it) => new Promise((resolve) => it.on("close", resolve))));
  const exit = once(child, "exit").then(async ([code, signal]): Promise<Exit> => {
    // A shell's background jobs ignore SIGINT, and now there is no script left to end them.
    const ignoring = signalled.length > 0 ? familyOf(signalled).filter((it) => ignores(statusOf(it), "SIGINT")) : [];
    signalEach(ignoring, "SIGTERM");
    while (signalled.length > 0) {
      signalled = familyOf(signalled);
      if (signalled.length > 0) await sleep(POLL_MS);
    }
    await Promise.race([closed, sleep(LINGER_MS, undefined, { ref: false }).then(turn)]);
    for (const stream of [stdout, stderr]) stream.destroy();
    keeper?.end();
    witness.dismiss();
    return { code, signal };
  });
  const forward = (name: NodeJS.Signals): Promise<void> => witness.ifSentToUsAlone(name, () => signal(name));
  return { stdin: child.stdin, stdout: read(stdout), stderr: read(stderr), exit, signal, forward };
}

/**
 * A command whose output has no reader dies of SIGPIPE at its next write. So a shell holds the pipes too, and passes on
 * what comes once its own input ends: when this process dies, or leaves a background job behind. `cat` exits with 1 if
 * a socket has nothing to read yet.
 */
function startPipeKeeper(sources: (number | Readable)[], { afterwards }: Outlet): Writable | null | undefined {
  const script = `pass() { while cat 2>/dev/null; [ $? = 1 ]; do sleep 0.2; done; }
    read _; pass <&3 4<&- & pass <&4 3<&- >&2`;
  const shell = spawn("/bin/sh", ["-c", script], {
    ...{ cwd: "/", env: { PATH: `/usr/bin:/bin:${process.env.PATH}` }, detached: true },
    stdio: ["pipe", afterwards.stdout, afterwards.stderr, ...sources],
  });
  shell.on("error", () => {}).unref();
  return shell.stdin?.on("error", () => {});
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

/** Runs the programs that kube-progress needs for itself, such as a credential plugin. The user's command is in `command.ts`. */
import { spawn } from "node:child_process";
import { Observable } from "rxjs";
import { InputError } from "../core/limits.js";
import { describeSystemError } from "./system.js";

/** How a command ended: with a code, or by a signal. */
export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface ChildOptions {
  /** Default: this process's. */
  cwd?: string;
  /** Default: this process's. */
  env?: NodeJS.ProcessEnv;
}

/** How long a job that a program left in the background may keep its output open after it has exited. */
export const LINGER_MS = 500;
export const IS_POSIX = process.platform !== "win32";

/** Runs a program to its end, with no input and no terminal. Unsubscribing kills it and all that it started. */
export function outputOf(
  [program = "", ...args]: readonly string[],
  { cwd, env }: ChildOptions,
): Observable<{ exit: Exit; stdout: string; stderr: string }> {
  return new Observable((subscriber) => {
    const child = spawn(program, args, { cwd, env, detached: IS_POSIX, stdio: ["ignore", "pipe", "pipe"] });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
      child.on("exit", () => setTimeout(() => child[name].destroy(), LINGER_MS).unref());
    }
    child.on("error", (error) => subscriber.error(cannotRun(program, error)));
    child.on("close", (code, signal) => {
      subscriber.next({ exit: { code, signal }, ...output });
      subscriber.complete();
    });
    return () => {
      const running = child.exitCode === null && child.signalCode === null;
      if (child.pid && running) process.kill(IS_POSIX ? -child.pid : child.pid, "SIGKILL");
    };
  });
}

/** The error for a program that could not be started. */
export function cannotRun(program: string, error: NodeJS.ErrnoException): InputError {
  const advice = /\s/.test(program)
    ? "give the program and each of its arguments separately, or use sh -c"
    : "is it installed, and on the PATH?";
  const why = error.code === "ENOENT" ? `no such program; ${advice}` : describeSystemError(error);
  return new InputError(`cannot run ${program.split(/\s-/)[0]}: ${why}`);
}

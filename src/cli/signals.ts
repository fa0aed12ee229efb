import { isatty } from "node:tty";
import { filter, fromEvent, map, merge, type Observable, share, take } from "rxjs";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** The signals that ask this process to end. While it has a subscriber, they do not end it. */
export const signals: Observable<NodeJS.Signals> = merge(
  ...SIGNALS.map((name) => fromEvent(process, name).pipe(map(() => name))),
).pipe(share());

/**
 * Whether a hang-up is to be ignored. Node forgets that `nohup` started it so, but `nohup` also leaves no standard
 * stream on a terminal, and without one a hang-up is never the user's wish.
 */
export const nohup: boolean = process.platform !== "win32" && ![0, 1, 2].some(isatty);

/** The signals that ask a wrapped command to end. */
export const commandSignals: Observable<NodeJS.Signals> = signals.pipe(filter((it) => it !== "SIGHUP" || !nohup));

/** Ends this process by a signal, once its output is written. A shell stops its own loop only if it sees that. */
export function dieOf(signal: NodeJS.Signals): void {
  process.on("exit", () => process.removeAllListeners(signal).kill(process.pid, signal));
}

/** Aborts at the first signal, so that the final report can be written. A second one ends the process as usual. */
export function interruption(): AbortSignal {
  const abort = new AbortController();
  signals.pipe(take(1)).subscribe(() => abort.abort());
  return abort.signal;
}

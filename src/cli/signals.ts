import { once } from "node:events";
import { isatty } from "node:tty";
import { fromEvent, map, merge, type Observable, share, take } from "rxjs";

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

const abort = new AbortController();
export const interrupted: Promise<unknown> = once(abort.signal, "abort");

/** Aborts at the first signal, so that the final report can be written. A second one ends the process as usual. */
export function interruption(): AbortSignal {
  signals.pipe(take(1)).subscribe(() => abort.abort());
  return abort.signal;
}

import { fromEvent, map, merge, type Observable, share, take } from "rxjs";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** The signals that ask this process to end. While it has a subscriber, they do not end it. */
export const signals: Observable<NodeJS.Signals> = merge(
  ...SIGNALS.map((name) => fromEvent(process, name).pipe(map(() => name))),
).pipe(share());

/** Aborts at the first signal, so that the final report can be written. A second one ends the process as usual. */
export function interruption(): AbortSignal {
  const abort = new AbortController();
  signals.pipe(take(1)).subscribe(() => abort.abort());
  return abort.signal;
}

import { delay, distinctUntilChanged, Observable, repeat, share, switchMap, takeUntil } from "rxjs";

/** A browser opens six connections to a server, for all of its tabs. The rest are left for short requests. */
const MAX_STREAMS = 3;

/** Whether this tab may hold a stream open. The tabs that were opened or focused last may. */
const hasTurn: Observable<boolean> = new Observable<boolean>((subscriber) => {
  const [channel, tab] = [new BroadcastChannel("kube-progress-streams"), Math.random()];
  /** The tabs that have claimed a turn since this one did, and still want it. */
  const ahead = new Set<number>();
  const claim = (): void => {
    ahead.clear();
    channel.postMessage({ tab, wants: true });
    subscriber.next(true);
  };
  const release = (): void => channel.postMessage({ tab, wants: false });
  channel.onmessage = ({ data }) => {
    ahead[data.wants ? "add" : "delete"](data.tab);
    subscriber.next(ahead.size < MAX_STREAMS);
  };
  const listening = new AbortController();
  addEventListener("focus", claim, listening);
  addEventListener("pagehide", release, listening);
  claim();
  return () => {
    listening.abort();
    release();
    channel.close();
  };
}).pipe(distinctUntilChanged());

/** Holds the stream open in this tab's turn. Out of turn, it is opened again and again, until just after a value. */
export function inTurn<Value>(stream: Observable<Value>, stayMs: number, pauseMs: number): Observable<Value> {
  const shared = stream.pipe(share());
  const polled = shared.pipe(takeUntil(shared.pipe(delay(stayMs))), repeat({ delay: pauseMs }));
  return hasTurn.pipe(switchMap((mayHold) => (mayHold ? shared : polled)));
}

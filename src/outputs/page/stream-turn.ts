import { delay, distinctUntilChanged, fromEvent, Observable, repeat, share, switchMap, takeUntil, tap } from "rxjs";

/** A browser opens six connections to a server, for all of its tabs. The rest are left for short requests. */
const MAX_STREAMS = 3;

const [channel, tab] = [new BroadcastChannel("kube-progress-streams"), Math.random()];
const release = (): void => channel.postMessage({ tab, wants: false });
addEventListener("pagehide", release);

/** Claims a turn, and says whether this tab still has it. The tabs that claimed last do. */
const turn = new Observable<boolean>((subscriber) => {
  /** The tabs that have claimed a turn since this one did, and still want it. */
  const ahead = new Set<number>();
  channel.onmessage = ({ data }) => {
    ahead[data.wants ? "add" : "delete"](data.tab);
    subscriber.next(ahead.size < MAX_STREAMS);
  };
  channel.postMessage({ tab, wants: true });
  subscriber.next(true);
});

const focus = fromEvent(window, "focus");
/** A tab claims a turn when it is opened, and again each time that it is focused. */
const hasTurn = turn.pipe(takeUntil(focus), repeat(), distinctUntilChanged(), tap({ finalize: release }));

/** Holds the stream open in this tab's turn. Out of turn, it is opened again and again, until just after a value. */
export function inTurn<Value>(stream: Observable<Value>, stayMs: number, pauseMs: number): Observable<Value> {
  const shared = stream.pipe(share());
  const polled = shared.pipe(takeUntil(shared.pipe(delay(stayMs))), repeat({ delay: pauseMs }));
  return hasTurn.pipe(switchMap((mayHold) => (mayHold ? shared : polled)));
}

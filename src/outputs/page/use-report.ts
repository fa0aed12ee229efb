import { useEffect, useState } from "preact/hooks";
import { asyncScheduler, defer, map, merge, type Observable, retry, takeLast, takeWhile, throttleTime } from "rxjs";
import type { RunClock } from "../../report/clock.js";
import type { RunSummary } from "../../report/run-summary.js";
import type { ProgressReport } from "../../report/schema.js";
import { type FollowOptions, followRun } from "../../transport/client/follow-run.js";
import { API, POLL_MS } from "./listing.js";
import { inTurn } from "./stream-turn.js";

const DRAW_MS = 200;

interface Followed {
  report?: ProgressReport;
  clock?: RunClock;
  notes?: string[];
  /** Whether the server has said that this report is the final one. */
  ended?: boolean;
}

/** Follows a run to its end, and again whenever a later list contradicts that: one given up for dead can come back. */
export function useReport(run: RunSummary, token: string | undefined): Followed & { connected: boolean } {
  const [followed, setFollowed] = useState<Followed>({});
  const [connected, setConnected] = useState(true);
  const [round, setRound] = useState(0);
  useEffect(() => {
    const stream = defer(() => follow(run.id, { token, onConnection: setConnected })).pipe(retry({ delay: POLL_MS }));
    // A tab with no turn stays only long enough to hear whether its report is the final one.
    const following = inTurn(stream, DRAW_MS, POLL_MS)
      .pipe(takeWhile(({ ended }) => !ended, true))
      .subscribe(setFollowed);
    return () => following.unsubscribe();
  }, [run.id, token, round]);

  // Each list that arrives has a new `run` object, so this is checked once for each.
  useEffect(() => {
    const { ended, report } = followed;
    const agrees = run.ended && run.outcome === report?.outcome && run.counts.completed === report.counts.completed;
    if (ended && !agrees) setRound(round + 1);
  }, [run]);
  return { ...followed, connected };
}

function follow(id: string, options: FollowOptions): Observable<Followed> {
  let clock: RunClock | undefined;
  let notes: string[] | undefined;
  const reports = followRun(`${API}/runs/${id}`, {
    ...options,
    retries: Number.POSITIVE_INFINITY,
    onClock(time, speed) {
      clock = { time, speed, readAt: performance.now() };
    },
    onNotes(given) {
      notes = given;
    },
  });
  // The final report is not throttled, since the server may be about to stop.
  const final = reports.pipe(
    takeLast(1),
    map((report) => ({ report, notes, ended: true })),
  );
  const live = reports.pipe(
    throttleTime(DRAW_MS, asyncScheduler, { leading: true, trailing: true }),
    map((report) => ({ report, clock })),
  );
  return merge(final, live);
}

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { asyncScheduler, defer, map, merge, type Observable, retry, takeLast, takeWhile, throttleTime } from "rxjs";
import { type RunClock, timeNow } from "../../report/clock.js";
import { ABANDONED, NOTHING_YET } from "../../report/remote.js";
import { isFinal, type RunSummary, runSummaryOf } from "../../report/run-summary.js";
import type { ProgressReport } from "../../report/schema.js";
import { type FollowOptions, followRun } from "../../transport/client/follow-run.js";
import { API, type Listing, POLL_MS } from "./listing.js";
import { ReportView } from "./report-view.js";
import { inTurn } from "./stream-turn.js";
import { Verdict } from "./verdict.js";

const DRAW_MS = 200;
/** If a report's last time is this much earlier than its run's start, it is of an old log that is being replayed. */
const LIVE_WITHIN_MS = 60_000;

const DISCONNECTED = "The connection for this run's reports was lost. Reconnecting…";
const UNHEARD = "The run's publisher is out of touch. This is the last that was heard. Waiting for it to come back…";

interface Props {
  run: RunSummary;
  listing: Listing;
  token: string | undefined;
  onEnd(run: RunSummary): void;
}

/** Follows a run on the server. */
export function RunView({ run, token, listing: { notice, single }, onEnd }: Props): JSX.Element {
  const starting = !run.ended && run.counts.total === 0;
  const { report = starting ? NOTHING_YET : undefined, clock, notes, ended, connected } = useReport(run, token);
  const final = ended ? report : undefined;
  useEffect(() => {
    const unheard = final?.warnings?.[0] === ABANDONED || undefined;
    if (final) onEnd({ ...run, ...runSummaryOf(run, final, true), unheard });
  }, [final]);
  // When its one run has ended, nothing more can come from a server, so it is not missed.
  const isLost = !connected && !(single && run.ended);
  const problem = notice ?? (isLost ? DISCONNECTED : undefined) ?? (run.unheard && !run.ended ? UNHEARD : undefined);
  // A broker that has crashed may have only an earlier report than the one that gave the verdict.
  if (!report || (isFinal(run) && report.outcome !== run.outcome)) {
    const figures = report ? "waiting for its final report…" : "loading the report…";
    return <Verdict title={run.title} run={run} problem={problem} figures={figures} />;
  }
  // Reports that came through a broker have no clock.
  const timeAfter = (last: number): number =>
    clock ? timeNow(clock) : last > Date.parse(run.startedAt) - LIVE_WITHIN_MS ? Date.now() : last;
  return <ReportView title={run.title} report={report} notes={notes} timeAfter={timeAfter} problem={problem} />;
}

interface Followed {
  report?: ProgressReport;
  clock?: RunClock;
  notes?: string[];
  /** Whether the server has said that this report is the final one. */
  ended?: boolean;
}

/** Follows a run to its end, and again whenever a later list contradicts that: one given up for dead can come back. */
function useReport(run: RunSummary, token: string | undefined): Followed & { connected: boolean } {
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
  const beside: Followed = {};
  const reports = followRun(`${API}/runs/${id}`, {
    ...options,
    retries: Number.POSITIVE_INFINITY,
    onClock: (time, speed) => Object.assign(beside, { clock: { time, speed, readAt: performance.now() } }),
    onNotes: (notes) => Object.assign(beside, { notes }),
  });
  const shown = (ended: boolean) => map((report: ProgressReport) => ({ ...beside, report, ended }));
  const live = reports.pipe(throttleTime(DRAW_MS, asyncScheduler, { leading: true, trailing: true }), shown(false));
  // The final report is not throttled, since the server may be about to stop.
  return merge(reports.pipe(takeLast(1), shown(true)), live);
}

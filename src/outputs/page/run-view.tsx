import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { timeNow } from "../../report/clock.js";
import { ABANDONED, NOTHING_YET } from "../../report/remote.js";
import { isFinal, type RunSummary, runSummaryOf } from "../../report/run-summary.js";
import type { Listing } from "./listing.js";
import { ReportView } from "./report-view.js";
import { useReport } from "./use-report.js";
import { Verdict } from "./verdict.js";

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

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { timeNow } from "../../report/clock.js";
import { ABANDONED, NOTHING_YET } from "../../report/remote.js";
import { isFinal, type RunSummary, runSummaryOf } from "../../report/run-summary.js";
import { ReportView } from "./report-view.js";
import { useReport } from "./use-report.js";
import { Verdict } from "./verdict.js";

/** If a report's last time is this much earlier than its run's start, it is of an old log that is being replayed. */
const LIVE_WITHIN_MS = 60_000;

const DISCONNECTED = "The connection for this run's reports was lost. Reconnecting…";
const UNHEARD = "The run's publisher is out of touch. This is the last that was heard. Waiting for it to come back…";

interface Props {
  run: RunSummary;
  token: string | undefined;
  /** Why the list is not current, if it is not. */
  notice: string | undefined;
  /** Whether nothing more can come, so that the server is not missed. */
  settled: boolean;
  onEnd(run: RunSummary): void;
}

/** Follows a run on the server. */
export function RunView({ run, token, notice, settled, onEnd }: Props): JSX.Element {
  const starting = !run.ended && run.counts.total === 0;
  const { report = starting ? NOTHING_YET : undefined, clock, notes, ended, connected } = useReport(run, token);
  const final = ended ? report : undefined;
  useEffect(() => {
    const unheard = final?.warnings?.[0] === ABANDONED || undefined;
    if (final) onEnd({ ...run, ...runSummaryOf(run, final, true), unheard });
  }, [final]);
  const problem =
    notice ?? (connected || settled ? undefined : DISCONNECTED) ?? (run.unheard && !run.ended ? UNHEARD : undefined);
  const wall = useNow(report?.outcome === "Running" && !problem);
  const alert = problem && (
    <p class="offline" role="alert">
      {problem}
    </p>
  );
  // A broker that has crashed may have only an earlier report than the one that gave the verdict.
  if (!report || (isFinal(run) && report.outcome !== run.outcome))
    return (
      <>
        {alert}
        <Verdict
          title={run.title}
          run={run}
          stale={!!problem}
          figures={report ? "waiting for its final report…" : "loading the report…"}
        />
      </>
    );
  // Reports that came through a broker have no clock.
  const timeAfter = (last: number): number =>
    clock ? timeNow(clock) : last > Date.parse(run.startedAt) - LIVE_WITHIN_MS ? wall : last;
  return (
    <ReportView title={run.title} report={report} notes={notes} timeAfter={timeAfter} stale={!!problem}>
      {alert}
    </ReportView>
  );
}

/** The wall clock, ticking each second while asked to. */
function useNow(ticking: boolean): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const clock = ticking ? setInterval(() => tick(Date.now()), 1000) : undefined;
    return () => clearInterval(clock);
  }, [ticking]);
  return Date.now();
}

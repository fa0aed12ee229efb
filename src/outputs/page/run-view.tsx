import type { JSX } from "preact";
import { timeNow } from "../../report/clock.js";
import { NOTHING_YET } from "../../report/remote.js";
import type { RunSummary } from "../../report/run.js";
import { ReportView } from "./report-view.js";
import { SERVER_AWAY, useNow, useReport } from "./server.js";
import { outcomeLabel, Verdict } from "./verdict.js";

/** A report whose times end longer than this before its run began is a replay, and the wall clock is not its clock. */
const LIVE_WITHIN_MS = 60_000;

interface Props {
  run: RunSummary;
  token: string | undefined;
  /** Why the list is not current, if it is not. */
  notice: string | undefined;
}

/** Follows a run on the server. */
export function RunView({ run, token, notice }: Props): JSX.Element {
  const starting = !run.ended && run.counts.total === 0;
  const { report = starting ? NOTHING_YET : undefined, clock, connected } = useReport(run, token);
  const problem = notice ?? (connected ? undefined : SERVER_AWAY);
  const wall = useNow(report?.outcome === "Running" && !problem);
  const alert = problem && (
    <p class="offline" role="alert">
      {problem}
    </p>
  );
  if (!report)
    return (
      <>
        {alert}
        <Verdict title={run.title} label={outcomeLabel(run.outcome, !!problem)} figures="loading the report…" />
      </>
    );
  // Reports that came through a broker have no clock.
  const timeAfter = (last: number): number =>
    clock ? timeNow(clock) : last > Date.parse(run.startedAt) - LIVE_WITHIN_MS ? wall : last;
  return (
    <ReportView title={run.title} report={report} timeAfter={timeAfter} stale={!!problem}>
      {alert}
    </ReportView>
  );
}

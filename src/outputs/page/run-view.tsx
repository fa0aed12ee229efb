import type { JSX } from "preact";
import { timeNow } from "../../report/clock.js";
import { NOTHING_YET } from "../../report/remote.js";
import type { RunSummary } from "../../report/run.js";
import { ReportView } from "./report-view.js";
import { useNow, useReport } from "./server.js";

/** A report whose times end longer than this before its run began is a replay, and the wall clock is not its clock. */
const LIVE_WITHIN_MS = 60_000;

/** Follows a run on the server. */
export function RunView({ run, token }: { run: RunSummary; token: string | undefined }): JSX.Element {
  const { report = NOTHING_YET, clock, connected } = useReport(run, token);
  const wall = useNow(report.outcome === "Running");
  // Reports that came through a broker have no clock.
  const timeAfter = (last: number): number =>
    clock ? timeNow(clock) : last > Date.parse(run.startedAt) - LIVE_WITHIN_MS ? wall : last;
  return (
    <ReportView title={run.title} report={report} timeAfter={timeAfter}>
      {!connected && (
        <p class="offline" role="alert">
          The connection is lost. This is the last that was heard. Reconnecting…
        </p>
      )}
    </ReportView>
  );
}

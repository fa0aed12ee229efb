import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { NOTHING_YET } from "../../report/remote.js";
import type { RunSummary } from "../../report/run.js";
import { summarize } from "../../report/summary.js";
import { finishedCount, formatDuration } from "../../report/words.js";
import { Bar, PARTS } from "./bar.js";
import { Awaited, Causes, Slowest } from "./panels.js";
import { useNow, useReport } from "./server.js";
import { Timeline } from "./timeline.js";

/** A report whose times begin longer than this before its run did is a replay, and the wall clock is not its clock. */
const LIVE_WITHIN_MS = 60_000;

export function RunView({ run, token }: { run: RunSummary; token: string | undefined }): JSX.Element {
  const { report = NOTHING_YET, connected } = useReport(run, token);
  const { outcome, counts, planned } = report;
  const summary = useMemo(() => summarize(report), [report]);
  const running = outcome === "Running";
  const wall = useNow(running);
  const span =
    summary.startedAt === undefined
      ? undefined
      : { start: Date.parse(summary.startedAt), duration: summary.durationMs ?? 0 };
  const live = running && span !== undefined && span.start > Date.parse(run.startedAt) - LIVE_WITHIN_MS;
  const now = span && Math.max(span.start + span.duration, live ? wall : 0);

  return (
    <>
      {!connected && (
        <p class="offline" role="alert">
          The connection is lost. This is the last that was heard. Reconnecting…
        </p>
      )}
      <header class={`card verdict ${outcome}`}>
        <div class="headline">
          <div>
            <h1>{run.title}</h1>
            <p class="outcome" role="status">
              {outcome}
            </p>
          </div>
          <p class="figures">
            <strong>{finishedCount(counts).toLocaleString()}</strong> of {counts.total.toLocaleString()}
            {running && !planned && "+"} finished
            {span && now && now > span.start && <span class="elapsed">{formatDuration(now - span.start)}</span>}
          </p>
        </div>
        <Bar counts={counts} />
        <ul class="legend">
          {PARTS.filter((part) => counts[part] > 0).map((part) => (
            <li key={part} class={part}>
              {counts[part].toLocaleString()} {part}
            </li>
          ))}
        </ul>
      </header>
      <div class="panels">
        <Causes summary={summary} />
        <Awaited report={report} now={now} />
        <Slowest summary={summary} />
      </div>
      <Timeline report={report} start={span?.start} now={now} />
    </>
  );
}

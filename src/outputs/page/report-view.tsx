import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { plural } from "../../core/text.js";
import { headlineOf } from "../../report/headline.js";
import { countsOf } from "../../report/operation.js";
import type { Counts, ProgressReport } from "../../report/schema.js";
import { type Summary, summarize } from "../../report/summary.js";
import { formatDuration } from "../../report/words.js";
import { Bar } from "./bar.js";
import { Awaited, Findings, Slowest } from "./panels.js";
import { Timeline } from "./timeline.js";
import { timingOf } from "./timing.js";
import { outcomeLabel, Verdict } from "./verdict.js";

interface Props {
  title: string;
  report: ProgressReport;
  /** The time now in a live run, given the last in its report. */
  timeAfter?: (last: number) => number;
  /** Whether news of the run has stopped coming. Its clock then stands still. */
  stale?: boolean;
  /** Shown above the verdict. */
  children?: ComponentChildren;
}

/** One report, whether it is followed on a server or was saved in a file. */
export function ReportView({ title, report, timeAfter, stale = false, children }: Props): JSX.Element {
  const summary = useMemo(() => summarize(report), [report]);
  const { outcome, unfinished } = summary;
  const running = outcome === "Running";
  const timing = timingOf(report, summary, running && !stale ? timeAfter : undefined);
  const elapsed = timing ? timing.now - timing.start : 0;

  return (
    <>
      <div class={running ? "overview live" : "overview"}>
        {children}
        <Verdict
          title={title}
          label={outcomeLabel(outcome, stale)}
          figures={`${stale && running ? "when last heard: " : ""}${headlineOf(summary)}`}
          elapsed={elapsed > 0 ? formatDuration(elapsed) : undefined}
        >
          <Bar counts={running || summary.shortened ? report.counts : finalCounts(summary)} />
          {outcome === "Incomplete" && summary.causes.length === 0 && (
            <p class="why">
              {unfinished.length > 0 && !summary.shortened
                ? `The run stopped with ${plural(unfinished.length, "object")} unfinished.`
                : "The input does not show a whole run."}{" "}
              No failure stands, but success is not known.
            </p>
          )}
        </Verdict>
        <div class="panels">
          <Findings summary={summary} />
          {running && <Awaited report={report} now={timing?.now} />}
          {timing && <Slowest timing={timing} />}
        </div>
      </div>
      <Timeline report={report} timing={timing} />
    </>
  );
}

/** By object, so that neither a failure that a retry cleared nor an interruption is drawn as a failure. */
function finalCounts({ objects }: Summary): Counts {
  return countsOf(
    objects.map(({ operation: it }) => (it.reason === "Interrupted" ? { ...it, status: "Canceled" } : it)),
  );
}

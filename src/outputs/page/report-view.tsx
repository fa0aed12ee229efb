import type { ComponentChildren, JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { plural } from "../../core/text.js";
import { headlineOf, placeOf } from "../../report/headline.js";
import { notesOf } from "../../report/notes.js";
import type { ProgressReport } from "../../report/schema.js";
import { summarize } from "../../report/summary.js";
import { formatDuration } from "../../report/words.js";
import { Bar, objectShares, operationShares } from "./bar.js";
import { Awaited, Findings, Slowest } from "./panels.js";
import { stageLabeller } from "./stages.js";
import { Timeline } from "./timeline.js";
import { timingOf } from "./timing.js";
import { Verdict } from "./verdict.js";

interface Props {
  title: string;
  report: ProgressReport;
  /** The closing notes that the terminal printed. Default: those that follow from the report. */
  notes?: readonly string[];
  /** The time now in a live run, given the last in its report. */
  timeAfter?: (last: number) => number;
  /** Whether news of the run has stopped coming. Its clock then stands still. */
  stale?: boolean;
  /** Shown above the verdict. */
  children?: ComponentChildren;
}

/** One report, whether it is followed on a server or was saved in a file. */
export function ReportView({ title, report, notes, timeAfter, stale = false, children }: Props): JSX.Element {
  const summary = useMemo(() => summarize(report), [report]);
  const shares = useMemo(
    () => (summary.shortened ? operationShares({ ...report, unchecked: summary.unchecked }) : objectShares(summary)),
    [summary],
  );
  const labelOf = useMemo(() => stageLabeller(report.operations), [report]);
  const { outcome, unfinished } = summary;
  const running = outcome === "Running";
  const lastHeard = useRef(0);
  const clock = stale ? () => lastHeard.current : timeAfter;
  const timing = timingOf(report, summary, labelOf, running ? clock : undefined);
  lastHeard.current = timing?.now ?? 0;
  const elapsed = timing ? timing.now - timing.start : 0;

  return (
    <>
      <div class={running ? "overview live" : "overview"}>
        {children}
        <Verdict
          title={title}
          run={summary}
          origin={report.run}
          stale={stale}
          figures={`${stale && running ? "when last heard: " : ""}${[headlineOf(summary), placeOf(summary)].filter(Boolean).join(",")}`}
          elapsed={elapsed > 0 ? formatDuration(elapsed) : undefined}
        >
          <Bar shares={shares} />
          {outcome === "Incomplete" && summary.causes.length === 0 && (
            <p class="why">
              {unfinished.length > 0 && !summary.shortened
                ? `The run stopped with ${plural(unfinished.length, "object")} unfinished.`
                : "The input does not show a whole run."}{" "}
              No failure stands, but success is not known.
            </p>
          )}
          {!running &&
            (notes ?? notesOf(report, summary)).map((note) => (
              <p key={note} class="why" role="note">
                <strong>Note:</strong> {note}
              </p>
            ))}
        </Verdict>
        <div class={summary.unchecked ? "panels unchecked" : "panels"}>
          <Findings summary={summary} />
          {running && <Awaited report={report} summary={summary} now={timing?.now} />}
          {timing && <Slowest timing={timing} />}
        </div>
      </div>
      <Timeline report={report} summary={summary} labelOf={labelOf} timing={timing} />
    </>
  );
}

import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { plural } from "../../core/text.js";
import { headlineOf, placeOf } from "../../report/headline.js";
import { notesOf } from "../../report/notes.js";
import type { ProgressReport } from "../../report/schema.js";
import { type Summary, summarize } from "../../report/summary.js";
import { formatDuration } from "../../report/words.js";
import { Bar, objectShares, operationShares } from "./bar.js";
import { Panels } from "./panels.js";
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
  /** Why news of the run has stopped coming, if it has. Its clock then stands still. */
  problem?: string;
}

/** One report, whether it is followed on a server or was saved in a file. */
export function ReportView({ title, report, notes, timeAfter, problem }: Props): JSX.Element {
  const summary = useMemo(() => summarize(report), [report]);
  const { outcome, causes, shortened, unchecked } = summary;
  const labelOf = useMemo(() => stageLabeller(report.operations), [report]);
  const [running, stale] = [outcome === "Running", !!problem];
  useTicks(running && !stale && !!timeAfter);
  const lastHeard = useRef(0);
  const clock = stale ? () => lastHeard.current : timeAfter;
  const timing = timingOf(report, summary, labelOf, running ? clock : undefined);
  lastHeard.current = timing?.now ?? 0;
  const counts = [headlineOf(summary), placeOf(summary)].filter(Boolean).join(",");
  const figures = stale && running ? `when last heard: ${counts}` : counts;
  const elapsed = timing && formatDuration(timing.now - timing.start);

  return (
    <>
      <div class={running ? "overview live" : "overview"}>
        <Verdict title={title} run={summary} origin={report.run} problem={problem} figures={figures} elapsed={elapsed}>
          <Bar shares={shortened ? operationShares({ ...report, unchecked }) : objectShares(summary)} />
          {outcome === "Incomplete" && causes.length === 0 && <p class="why">{whyIncomplete(summary)}</p>}
          {!running &&
            (notes ?? notesOf(report, summary)).map((note) => (
              <p key={note} class="why" role="note">
                <strong>Note:</strong> {note}
              </p>
            ))}
        </Verdict>
        <Panels report={report} summary={summary} timing={timing} />
      </div>
      <Timeline report={report} summary={summary} labelOf={labelOf} timing={timing} />
    </>
  );
}

function whyIncomplete({ unfinished: { length }, shortened }: Summary): string {
  const stopped = length > 0 && !shortened && `The run stopped with ${plural(length, "object")} unfinished.`;
  return `${stopped || "The input does not show a whole run."} No failure stands, but success is not known.`;
}

/** Draws the component again each second, while asked to. */
function useTicks(ticking: boolean): void {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = ticking ? setInterval(() => tick((count) => count + 1), 1000) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
}

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { plural } from "../../core/text.js";
import type { ProgressReport } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import type { Timed } from "../../report/times.js";
import { navigate, useAddress } from "./address.js";
import { Axis, Details, ObjectLane, StageLane } from "./lane-views.js";
import { type Lane, lanesOf } from "./lanes.js";
import { Message } from "./message.js";
import { objectRows } from "./rows.js";
import { busyTimes, type Scale, scaleOf } from "./scale.js";
import { errorsFound, matcherOf } from "./search.js";
import type { StageLabeller } from "./stages.js";
import type { Timing } from "./timing.js";

const STATUSES = ["Progressing", "Failed", "Pending", "Completed", "Canceled"] as const;
const OVERSCAN = 8;

interface Props {
  report: ProgressReport;
  summary: Summary;
  labelOf: StageLabeller;
  timing: Timing | undefined;
}

export function Timeline({ report, summary, labelOf, timing }: Props): JSX.Element {
  const { find, only } = useAddress();
  const rows = useMemo(() => objectRows(report.operations), [report]);
  const found = useMemo(() => rows.filter(matcherOf({ find, only }, summary, labelOf)), [rows, find, only]);
  const lanes = useMemo(() => lanesOf(report.operations, found, labelOf), [found]);
  const errors = errorsFound({ find, only }, summary);
  const busy = useMemo(() => busyTimes(report.operations), [report]);
  const scale = timing && timing.now > timing.start ? scaleOf(busy, timing.start, timing.now) : undefined;
  return (
    <section class={summary.unchecked ? "card timeline unchecked" : "card timeline"}>
      <div class="controls">
        <h2>
          Timeline
          <span class="count">
            {(find || only) && `${found.length} of `}
            {plural(rows.length, "row")}
          </span>
        </h2>
        <input
          type="search"
          aria-label="Search objects"
          placeholder="Name, state or cause"
          value={find}
          onInput={(event) => navigate({ find: event.currentTarget.value })}
        />
        <select aria-label="Status" value={only} onChange={(event) => navigate({ only: event.currentTarget.value })}>
          <option value="">Any status</option>
          {STATUSES.map((status) => (
            <option key={status}>{status}</option>
          ))}
        </select>
      </div>
      {errors.length > 0 && (
        <ul class="errors" aria-label="Errors that name no object">
          {errors.map(({ message }) => (
            <li key={message} class="item failed">
              <Message text={message} />
            </li>
          ))}
        </ul>
      )}
      {timing && scale && <Axis scale={scale} start={timing.start} />}
      {lanes.length > 0 ? (
        // Another filter is another list, which starts at its top.
        <Lanes key={`${only}/${find}`} lanes={lanes} summary={summary} times={timing?.stages} scale={scale} />
      ) : (
        <p class="empty">No objects{rows.length > 0 && " match"}.</p>
      )}
    </section>
  );
}

/** Only the lanes in view exist, so that a large run costs no more to draw than a small one. */
function Lanes({ lanes, summary, times, scale }: { lanes: Lane[]; summary: Summary; times?: Timed[]; scale?: Scale }) {
  const list = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, laneHeight: 32 });
  const [selectedId, select] = useState<string>();
  const measure = (): void => {
    const element = list.current;
    if (element)
      setView({
        top: element.scrollTop,
        laneHeight: Number.parseFloat(getComputedStyle(element).getPropertyValue("--lane")),
      });
  };
  useLayoutEffect(() => {
    measure();
    const observer = new ResizeObserver(measure);
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, []);

  const { top, laneHeight } = view;
  const selected = useMemo(() => lanes.findIndex((lane) => idOf(lane) === selectedId), [lanes, selectedId]);
  const room = Math.ceil(innerHeight / laneHeight) + 2 * OVERSCAN;
  // A live list can shrink to less than has been scrolled past.
  const first = Math.max(0, Math.min(Math.floor(top / laneHeight) - OVERSCAN, lanes.length - room));
  const shown = lanes.slice(first, first + room);

  // Brings a newly selected lane into view, and its details below the list.
  useLayoutEffect(() => {
    const element = list.current;
    if (!element || selected < 0) return;
    element.scrollTop = Math.max(
      (selected + 1) * laneHeight - element.clientHeight,
      Math.min(element.scrollTop, selected * laneHeight),
    );
    element.nextElementSibling?.scrollIntoView({ block: "nearest" });
  }, [selectedId]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: lanes.length, Home: -lanes.length }[
      event.key
    ];
    if (!step) return;
    event.preventDefault();
    select(idOf(lanes[Math.max(0, Math.min(lanes.length - 1, selected + step))]));
  };
  const detailed = lanes[selected];

  return (
    <>
      <div
        ref={list}
        class="lanes"
        role="listbox"
        aria-label="Objects"
        tabIndex={0}
        aria-activedescendant={detailed && `lane-${selected}`}
        onScroll={measure}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: `${lanes.length * laneHeight}px`, paddingTop: `${first * laneHeight}px` }}>
          {shown.map((lane, i) => (
            <div
              key={first + i}
              id={`lane-${first + i}`}
              class={"stages" in lane ? "lane stage" : "lane"}
              role="option"
              tabIndex={-1}
              aria-selected={first + i === selected}
              aria-posinset={first + i + 1}
              aria-setsize={lanes.length}
              onPointerUp={() => select(idOf(lane))}
            >
              {"stages" in lane ? (
                <StageLane row={lane} times={times} scale={scale} />
              ) : (
                <ObjectLane row={lane} scale={scale} />
              )}
            </div>
          ))}
        </div>
      </div>
      {detailed && "current" in detailed && <Details row={detailed} summary={summary} />}
    </>
  );
}

function idOf(lane: Lane | undefined): string {
  return (lane && ("stages" in lane ? `stage ${lane.stages[0]}` : lane.operations[0]?.id)) ?? "";
}

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { ObjectRow } from "../../report/rows.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { formatDuration, nameOf, stateOf, taskOf } from "../../report/words.js";
import { type Filter, type Lane, lanesOf, toneOf } from "./lanes.js";

const STATUSES = ["Progressing", "Failed", "Pending", "Completed", "Canceled"] as const;
const OVERSCAN = 8;

/** The times that the timeline spans. A log may have none. */
interface Axis {
  start: number | undefined;
  now: number | undefined;
}

export function Timeline({ report, ...axis }: { report: ProgressReport } & Axis): JSX.Element {
  const [filter, setFilter] = useState<Filter>({ search: "", status: "" });
  const lanes = useMemo(() => lanesOf(report.operations, filter), [report, filter]);
  const length = (axis.now ?? 0) - (axis.start ?? 0);
  return (
    <section class="card timeline">
      <div class="controls">
        <h2>Timeline</h2>
        <input
          type="search"
          aria-label="Search objects"
          placeholder="Search"
          onInput={(event) => setFilter({ ...filter, search: event.currentTarget.value })}
        />
        <select
          aria-label="Status"
          onChange={(event) => setFilter({ ...filter, status: event.currentTarget.value as Filter["status"] })}
        >
          <option value="">Any status</option>
          {STATUSES.map((status) => (
            <option key={status}>{status}</option>
          ))}
        </select>
      </div>
      {length > 0 && (
        <div class="lane axis" aria-hidden="true">
          <span class="track">
            {[0, 1, 2, 3, 4].map((quarter) => (
              <span key={quarter}>{formatDuration((length * quarter) / 4)}</span>
            ))}
          </span>
        </div>
      )}
      {lanes.length > 0 ? (
        <Lanes lanes={lanes} axis={axis} />
      ) : (
        <p class="empty">No objects{report.counts.total > 0 && " match"}.</p>
      )}
    </section>
  );
}

/** Only the lanes in view exist, so that a large run costs no more to draw than a small one. */
function Lanes({ lanes, axis }: { lanes: Lane[]; axis: Axis }) {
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
    const observer = new ResizeObserver(measure);
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, []);

  const { top, laneHeight } = view;
  const selected = useMemo(() => lanes.findIndex((lane) => idOf(lane) === selectedId), [lanes, selectedId]);
  const first = Math.max(0, Math.floor(top / laneHeight) - OVERSCAN);
  const shown = lanes.slice(first, first + Math.ceil(innerHeight / laneHeight) + 2 * OVERSCAN);

  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: lanes.length, Home: -lanes.length }[
      event.key
    ];
    const element = list.current;
    if (!step || !element) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(lanes.length - 1, selected + step));
    select(idOf(lanes[index]));
    element.scrollTop = Math.max(
      (index + 1) * laneHeight - element.clientHeight,
      Math.min(element.scrollTop, index * laneHeight),
    );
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
              class={"stage" in lane ? "lane stage" : "lane"}
              role="option"
              tabIndex={-1}
              aria-selected={first + i === selected}
              aria-posinset={first + i + 1}
              aria-setsize={lanes.length}
              onPointerUp={() => select(idOf(lane))}
            >
              {"stage" in lane ? <StageLane {...lane} axis={axis} /> : <ObjectLane row={lane} axis={axis} />}
            </div>
          ))}
        </div>
      </div>
      {detailed && "current" in detailed && <Details row={detailed} />}
    </>
  );
}

function idOf(lane: Lane | undefined): string {
  return (lane && ("stage" in lane ? lane.stage : lane.operations[0]?.id)) ?? "";
}

function Span({ from, to, axis: { start, now }, tone }: { from?: string; to?: string; axis: Axis; tone: string }) {
  if (!from || !start || !now || now === start) return null;
  const percent = (time: number): number => (100 * (time - start)) / (now - start);
  const left = percent(Date.parse(from));
  return (
    <i
      class={tone}
      style={{ left: `min(${left}%, 100% - 4px)`, width: `${percent(to ? Date.parse(to) : now) - left}%` }}
    />
  );
}

function StageLane({ stage, from, to, axis }: Exclude<Lane, ObjectRow> & { axis: Axis }) {
  return (
    <>
      <span class="name">{stage}</span>
      <span class="track">
        <Span from={from} to={to} axis={axis} tone="extent" />
      </span>
    </>
  );
}

function ObjectLane({ row: { operations, current }, axis }: { row: ObjectRow; axis: Axis }) {
  return (
    <>
      <span class="name">{nameOf(current, true)}</span>
      <span class={`state ${toneOf(current)}`}>{stateOf(current)}</span>
      <span class="note">{current.message}</span>
      <span class="track">
        {operations.map((it) => (
          <Span
            key={it.id}
            from={it.startedAt ?? it.finishedAt}
            to={it.finishedAt}
            axis={axis}
            tone={`${toneOf(it)} ${it.category}-span`}
          />
        ))}
      </span>
    </>
  );
}

function Details({ row: { operations, current } }: { row: ObjectRow }) {
  const took = ({ startedAt, finishedAt }: Operation): string =>
    startedAt && finishedAt ? `, after ${formatDuration(Date.parse(finishedAt) - Date.parse(startedAt))}` : "";
  return (
    <div class="details" aria-live="polite">
      <strong>{nameOf(current)}</strong>
      {operations.map((it) => (
        <div key={it.id}>
          <span class={`state ${toneOf(it)}`}>{`${taskOf(it)}: ${stateOf(it)}${took(it)}`}</span>
          {it.message && <p class="message">{it.message}</p>}
        </div>
      ))}
    </div>
  );
}

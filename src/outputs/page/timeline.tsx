import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { plural } from "../../core/text.js";
import { boundTo, useAddress } from "./address.js";
import { Axis, Details, ObjectLane, StageLane } from "./lane-views.js";
import { type Lane, lanesOf, objectRows, search } from "./lanes.js";
import { Item, type ViewProps } from "./panels.js";
import type { StageLabeller } from "./stages.js";

const STATUSES = ["Progressing", "Failed", "Pending", "Completed", "Canceled"] as const;
const OVERSCAN = 8;
const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

export function Timeline({ report, summary, labelOf, timing }: ViewProps & { labelOf: StageLabeller }): JSX.Element {
  const address = useAddress();
  const { find, only } = address;
  const rows = useMemo(() => objectRows(report.operations), [report]);
  const { found, errors } = useMemo(() => search(address, rows, summary, labelOf), [rows, find, only]);
  const lanes = useMemo(() => lanesOf(report.operations, found, labelOf), [found]);
  return (
    <section class={summary.unchecked ? "card timeline unchecked" : "card timeline"}>
      <div class="controls">
        <h2>Timeline</h2>
        <span class="count">
          {(find || only) && `${found.length} of `}
          {plural(rows.length, "row")}
        </span>
        <input type="search" aria-label="Search objects" placeholder="Name, state or cause" {...boundTo("find")} />
        <select aria-label="Status" {...boundTo("only")}>
          <option value="">Any status</option>
          {STATUSES.map((status) => (
            <option key={status}>{status}</option>
          ))}
        </select>
      </div>
      {errors.length > 0 && (
        <ul class="errors" aria-label="Errors that name no object">
          {errors.map(({ message }) => (
            <Item key={message} tone="failed" message={message} />
          ))}
        </ul>
      )}
      {timing && <Axis timing={timing} />}
      {lanes.length > 0 ? (
        // Another filter is another list, which starts at its top.
        <Lanes key={`${only}/${find}`} lanes={lanes} summary={summary} timing={timing} />
      ) : (
        <p class="empty">No objects{rows.length > 0 && " match"}.</p>
      )}
    </section>
  );
}

/** Only the lanes in view exist, so that a large run costs no more to draw than a small one. */
function Lanes({ lanes, summary, timing }: Omit<ViewProps, "report"> & { lanes: Lane[] }) {
  const list = useRef<HTMLDivElement>(null);
  const [{ top, laneHeight }, setView] = useState({ top: 0, laneHeight: 32 });
  const [selectedId, select] = useState<string>();
  const measure = (): void => {
    if (!list.current) return;
    const laneHeight = Number.parseFloat(getComputedStyle(list.current).getPropertyValue("--lane"));
    setView({ top: list.current.scrollTop, laneHeight });
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, []);

  const selected = useMemo(() => lanes.findIndex(({ id }) => id === selectedId), [lanes, selectedId]);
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
    const step = { Home: -lanes.length, End: lanes.length }[event.key] ?? STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    select(lanes[Math.max(0, Math.min(lanes.length - 1, selected + step))]?.id);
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
              onPointerUp={() => select(lane.id)}
            >
              {"stages" in lane ? <StageLane row={lane} timing={timing} /> : <ObjectLane row={lane} timing={timing} />}
            </div>
          ))}
        </div>
      </div>
      {detailed && "current" in detailed && <Details row={detailed} summary={summary} />}
    </>
  );
}

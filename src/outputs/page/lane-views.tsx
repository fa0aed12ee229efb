import type { JSX } from "preact";
import type { RootCause } from "../../report/root-cause.js";
import type { Operation } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { detailOf, formatDuration, nameOf, stateOf, taskOf, withNames } from "../../report/words.js";
import { colourClassOf, type ObjectRow, type StageRow } from "./lanes.js";
import { Command, Evidence, Message } from "./message.js";
import type { Timing } from "./timing.js";

/** The letters at a name's end that are never cut. Generated names mostly differ there. */
const TAIL = 18;

function Track({ timing, spans }: { timing?: Timing; spans: { from?: string; to?: string; tone: string }[] }) {
  if (!timing) return null;
  const bar = (from: number, to: number, tone: string): JSX.Element => {
    const left = timing.percent(from);
    return <i class={tone} style={{ left: `min(${left}%, 100% - 4px)`, width: `${timing.percent(to) - left}%` }} />;
  };
  return (
    <span class="track">
      {timing.gaps.map(([from, to]) => bar(from, to, "gap"))}
      {spans.map(({ from, to, tone }) => from && bar(Date.parse(from), to ? Date.parse(to) : timing.now, tone))}
    </span>
  );
}

export function Axis({ timing: { start, now, gaps } }: { timing: Timing }): JSX.Element {
  const length = now - start;
  const idle = gaps.reduce((sum, [from, to]) => sum + to - from, 0);
  const labels =
    idle > 0
      ? ["0s", `${formatDuration(idle)} idle, drawn short`, formatDuration(length)]
      : [0, 1, 2, 3, 4].map((quarter) => formatDuration((length * quarter) / 4));
  return (
    <div class="lane axis" aria-hidden="true">
      <span class="track">
        {labels.map((label, i) => (
          <span key={i}>{label}</span>
        ))}
      </span>
    </div>
  );
}

export function StageLane({ row, timing }: { row: StageRow; timing?: Timing }): JSX.Element {
  const timed = (stage: string): string => {
    const time = timing?.stages.find(({ name }) => name === stage);
    return time ? `${stage} (${formatDuration(time.durationMs)})` : stage;
  };
  const label = row.stages.map(timed).join(" → ") || "outside any stage";
  return (
    <>
      <span class="name" title={label}>
        <span>{label}</span>
      </span>
      <Track timing={timing} spans={[{ ...row, tone: "extent" }]} />
    </>
  );
}

export function ObjectLane({ row, timing }: { row: ObjectRow; timing?: Timing }): JSX.Element {
  const { operations, current, depth = 0 } = row;
  const name = nameOf(current, true);
  const isRetried = current.clearedBy && current.reason !== "RolledBack";
  const spans = operations.map((it) => ({
    from: it.startedAt ?? it.finishedAt,
    to: it.finishedAt,
    tone: `${colourClassOf(it)} ${it.category}-span`,
  }));
  return (
    <>
      <span class={depth > 0 ? "name owned" : "name"} style={{ "--depth": depth }} title={name}>
        <span>{name.slice(0, -TAIL)}</span>
        <span class="tail">{name.slice(-TAIL)}</span>
      </span>
      <span class={`state ${colourClassOf(current)}`}>{isRetried ? "retried" : stateOf(current)}</span>
      <span class="note">{detailOf(current)}</span>
      <Track timing={timing} spans={spans} />
    </>
  );
}

export function Details({ row: { operations, current }, summary }: { row: ObjectRow; summary: Summary }): JSX.Element {
  const isAboutRow = ({ operation }: RootCause): boolean => operations.some(({ id }) => id === operation?.id);
  const look = [...summary.causes, ...summary.stuck].find((it) => it.look && isAboutRow(it))?.look;
  const took = ({ startedAt, finishedAt }: Operation): string =>
    startedAt && finishedAt ? `, after ${formatDuration(Date.parse(finishedAt) - Date.parse(startedAt))}` : "";
  return (
    <div class="details" aria-live="polite">
      <strong>{nameOf(current)}</strong>
      {operations.map((it) => (
        <div key={it.id}>
          <p class={`state ${colourClassOf(it)}`}>
            {`${taskOf(it)}: ${stateOf(it)}${took(it)}${it.clearedBy ? "; a later attempt made up for it" : ""}`}
          </p>
          <Message text={withNames(it.message ?? "")} />
          {it.cause && <Message text={detailOf(it)} />}
          <Evidence cause={it.cause} />
        </div>
      ))}
      {look && <Command label="Look" text={look} />}
    </div>
  );
}

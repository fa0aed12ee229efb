import type { JSX } from "preact";
import type { Operation } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import type { Timed } from "../../report/times.js";
import { detailOf, formatDuration, nameOf, stateOf, taskOf, withNames } from "../../report/words.js";
import { colourClassOf, type OwnedRow, type StageRow } from "./lanes.js";
import { Command, Evidence, Message } from "./message.js";
import type { ObjectRow } from "./rows.js";
import type { Scale } from "./scale.js";

/** The letters at a name's end that are never cut. Generated names mostly differ there. */
const TAIL = 18;

function Track({ scale, spans }: { scale?: Scale; spans: { from?: string; to?: string; tone: string }[] }) {
  if (!scale) return null;
  const bar = (from: number, to: number, tone: string): JSX.Element => {
    const left = scale.percent(from);
    return <i class={tone} style={{ left: `min(${left}%, 100% - 4px)`, width: `${scale.percent(to) - left}%` }} />;
  };
  return (
    <span class="track">
      {scale.gaps.map(([from, to]) => bar(from, to, "gap"))}
      {spans.map(({ from, to, tone }) => from && bar(Date.parse(from), to ? Date.parse(to) : scale.now, tone))}
    </span>
  );
}

export function Axis({ scale, start }: { scale: Scale; start: number }): JSX.Element {
  const length = scale.now - start;
  const idle = scale.gaps.reduce((sum, [from, to]) => sum + to - from, 0);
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

export function StageLane({ row, times, scale }: { row: StageRow; times?: Timed[]; scale?: Scale }): JSX.Element {
  const timed = (stage: string): string => {
    const time = times?.find(({ name }) => name === stage);
    return time ? `${stage} (${formatDuration(time.durationMs)})` : stage;
  };
  const label = row.stages.map(timed).join(" → ") || "outside any stage";
  return (
    <>
      <span class="name" title={label}>
        <span>{label}</span>
      </span>
      <Track scale={scale} spans={[{ ...row, tone: "extent" }]} />
    </>
  );
}

export function ObjectLane({ row, scale }: { row: OwnedRow; scale?: Scale }): JSX.Element {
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
      <Track scale={scale} spans={spans} />
    </>
  );
}

export function Details({ row: { operations, current }, summary }: { row: ObjectRow; summary: Summary }): JSX.Element {
  const { look } =
    [...summary.causes, ...summary.stuck].find(
      (it) => it.look && operations.some(({ id }) => id === it.operation?.id),
    ) ?? {};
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

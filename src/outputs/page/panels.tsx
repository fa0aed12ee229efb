import type { ComponentChildren, JSX } from "preact";
import { isAwaited } from "../../report/operation.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import type { Cause, Digest } from "../../report/summary.js";
import { formatDuration, nameOf, stateOf, taskOf } from "../words.js";
import { toneOf } from "./lanes.js";

/** The timeline has the rest. */
const LISTED = 5;

function Panel({ title, total, children }: { title: string; total: number; children: ComponentChildren }) {
  if (total === 0) return null;
  return (
    <section class="card">
      <h2>{title}</h2>
      <ul>{children}</ul>
      {total > LISTED && <p class="more">and {(total - LISTED).toLocaleString()} more</p>}
    </section>
  );
}

function Item({ operation, aside, blocked = [] }: { operation: Operation; aside: string; blocked?: Operation[] }) {
  const names = blocked.slice(0, LISTED).map((it) => nameOf(it, true));
  return (
    <li class={`item ${toneOf(operation)}`}>
      <strong>{nameOf(operation, true)}</strong>
      <span class="state">{aside}</span>
      {operation.message && <p class="message">{operation.message}</p>}
      {blocked.length > 0 && (
        <p class="blocked">
          blocked {names.join(", ")}
          {blocked.length > LISTED && ` and ${blocked.length - LISTED} more`}
        </p>
      )}
    </li>
  );
}

export function Causes({ report: { errors }, digest }: { report: ProgressReport; digest: Digest }): JSX.Element {
  const unfinished = [...digest.interrupted, ...digest.neverRan].map((operation) => ({ operation, blocked: [] }));
  const item = ({ operation, blocked }: Cause) => (
    <Item
      key={operation.id}
      operation={operation}
      blocked={blocked}
      aside={`${taskOf(operation)} ${stateOf(operation)}`}
    />
  );
  return (
    <>
      <Panel title="Root causes" total={errors.length + digest.causes.length}>
        {errors.slice(0, LISTED).map((error) => (
          <li key={error} class="item failed">
            <p class="message">{error}</p>
          </li>
        ))}
        {digest.causes.slice(0, Math.max(0, LISTED - errors.length)).map(item)}
      </Panel>
      <Panel title="Unfinished" total={unfinished.length}>
        {unfinished.slice(0, LISTED).map(item)}
      </Panel>
      <Panel title="Warnings" total={digest.warnings.length}>
        {digest.warnings.slice(0, LISTED).map(item)}
      </Panel>
    </>
  );
}

export function Awaited({ report, now }: { report: ProgressReport; now: number | undefined }): JSX.Element {
  const awaited = report.operations.filter(isAwaited);
  const waited = (it: Operation): string =>
    now && it.startedAt ? formatDuration(now - Date.parse(it.startedAt)) : stateOf(it);
  return (
    <Panel title="Waiting for" total={awaited.length}>
      {awaited.slice(0, LISTED).map((it) => (
        <Item key={it.id} operation={it} aside={waited(it)} />
      ))}
    </Panel>
  );
}

export function Slowest({ digest: { slowest, slowestStages, span } }: { digest: Digest }): JSX.Element {
  const times = [
    ...slowest.map(({ operation, duration }) => ({ name: nameOf(operation, true), duration })),
    ...slowestStages.slice(0, 2).map(({ name, duration }) => ({ name: `Stage ${name}`, duration })),
  ];
  return (
    <Panel title="Where the time went" total={times.length}>
      {times.map(({ name, duration }, i) => (
        <li key={i} class="time">
          <span>{name}</span>
          <span class="state">{formatDuration(duration)}</span>
          <i style={{ width: `${(100 * duration) / (span?.duration ?? duration)}%` }} />
        </li>
      ))}
    </Panel>
  );
}

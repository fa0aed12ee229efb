import type { ComponentChildren, JSX } from "preact";
import { isAwaited } from "../../report/operation.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { detailOf, formatDuration, nameOf, someOf, stateOf, taskOf } from "../../report/words.js";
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

function Item({ operation, aside }: { operation: Operation; aside: string }) {
  return (
    <li class={`item ${toneOf(operation)}`}>
      <strong>{nameOf(operation, true)}</strong>
      <span class="state">{aside}</span>
      {detailOf(operation) && <p class="message">{detailOf(operation)}</p>}
    </li>
  );
}

export function Causes({ summary: { causes, unfinished, warnings } }: { summary: Summary }): JSX.Element {
  return (
    <>
      <Panel title="Root causes" total={causes.length}>
        {causes.slice(0, LISTED).map(({ title, message, operation, blocked }) => (
          <li key={operation?.id ?? message} class="item failed">
            {operation && <strong>{title}</strong>}
            {message && <p class="message">{message}</p>}
            {blocked.length > 0 && <p class="blocked">blocked {someOf(blocked, LISTED)}</p>}
          </li>
        ))}
      </Panel>
      <Panel title="Unfinished" total={unfinished.length}>
        {unfinished.slice(0, LISTED).map(({ operation, state }) => (
          <Item key={operation.id} operation={operation} aside={`${taskOf(operation)} ${state}`} />
        ))}
      </Panel>
      <Panel title="Warnings" total={warnings.length}>
        {warnings.slice(0, LISTED).map((warning) => (
          <li key={warning} class="item warning">
            <p class="message">{warning}</p>
          </li>
        ))}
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

export function Slowest({ summary: { slowest, stages, durationMs: whole } }: { summary: Summary }): JSX.Element {
  const longest = stages.filter((it) => it.durationMs > 0).sort((a, b) => b.durationMs - a.durationMs);
  const times = [...slowest, ...longest.slice(0, 2).map((it) => ({ ...it, name: `Stage ${it.name}` }))];
  return (
    <Panel title="Where the time went" total={times.length}>
      {times.map(({ name, durationMs }, i) => (
        <li key={i} class="time">
          <span>{name}</span>
          <span class="state">{formatDuration(durationMs)}</span>
          <i style={{ width: `${(100 * durationMs) / (whole ?? durationMs)}%` }} />
        </li>
      ))}
    </Panel>
  );
}

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { changesOf, listedWarningsOf } from "../../report/headline.js";
import { awaitedIn } from "../../report/operation.js";
import type { RootCause } from "../../report/root-cause.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { LEAST_SHOWN_MS, slowestOf, type Timed } from "../../report/times.js";
import { detailOf, formatDuration, nameOf, stateOf, stoppedAs } from "../../report/words.js";
import { colourClassOf } from "./lanes.js";
import { Command, Evidence, Message } from "./message.js";
import type { Timing } from "./timing.js";

const LISTED = 5;
/** How many more each press shows. Thousands at once would stall the page. */
const MORE = 100;

interface PanelProps<Item> {
  title: string;
  items: readonly Item[];
  children: (item: Item) => JSX.Element;
  /** What to say if there are no items. Without it, the panel is left out. */
  none?: string;
  wide?: boolean;
}

/** The first few items, and a button for more of them if there are any. */
function useFirst<Item>(items: readonly Item[]): [shown: Item[], more: JSX.Element | false] {
  const [limit, setLimit] = useState(LISTED);
  const hidden = items.length - limit;
  const more = hidden > 0 && (
    <button type="button" class="more" onClick={() => setLimit(limit + MORE)}>
      Show {hidden > MORE ? `${MORE} of ${hidden.toLocaleString()}` : hidden} more
    </button>
  );
  return [items.slice(0, limit), more];
}

function Panel<Item>({ title, items, children, none, wide }: PanelProps<Item>) {
  const [shown, more] = useFirst(items);
  if (items.length === 0 && !none) return null;
  return (
    <section class={wide ? "card wide" : "card"} aria-label={title}>
      <h2>{title}</h2>
      {items.length > 0 ? <ul>{shown.map(children)}</ul> : <p class="more">{none}</p>}
      {more}
    </section>
  );
}

function Item({ operation, aside, summary }: { operation: Operation; aside: string; summary: Summary }) {
  const stuck = summary.stuck.find((it) => it.operation?.id === operation.id);
  return (
    <li class={`item ${colourClassOf(operation)}${stuck ? " cause" : ""}`}>
      <strong>{nameOf(operation, true)}</strong>
      <span class="state">{aside}</span>
      <Message text={detailOf(operation)} />
      {stuck && <Account cause={stuck} />}
    </li>
  );
}

/** What follows a cause's message: the evidence, what went out, and what to do. */
function Account({ cause: { operation, since, change, look, undo, blocked } }: { cause: RootCause }) {
  return (
    <>
      <Evidence cause={operation?.cause} />
      {since && <p class="place">since {new Date(since).toLocaleString()}</p>}
      {change && <p class="change">{change}</p>}
      {look && <Command label="Look" text={look} />}
      {undo && <Command label="Undo" text={undo} />}
      {blocked.length > 0 && <Blocked names={blocked} />}
    </>
  );
}

function Blocked({ names }: { names: readonly string[] }) {
  const [shown, more] = useFirst(names);
  return (
    <p class="blocked">
      blocked {shown.join(", ")} {more}
    </p>
  );
}

/** All that explains the verdict. */
export function Findings({ summary }: { summary: Summary }): JSX.Element {
  const { causes, unfinished, objects } = summary;
  return (
    <>
      <Panel title="Root causes" items={causes} wide>
        {(cause) => (
          <li key={cause.operation?.id ?? cause.message} class="item failed cause">
            {cause.operation && <strong>{cause.title}</strong>}
            <Message text={cause.message} />
            <Account cause={cause} />
          </li>
        )}
      </Panel>
      <Panel title="What went out" items={changesOf(summary)}>
        {({ name, change }) => (
          <li key={name} class="item completed">
            <strong>{name}</strong>
            <p class="change">{change}</p>
          </li>
        )}
      </Panel>
      <Panel title="Unfinished" items={unfinished}>
        {({ operation }) => (
          <Item key={operation.id} operation={operation} aside={stoppedAs(operation)} summary={summary} />
        )}
      </Panel>
      <Panel title="Warnings" items={listedWarningsOf(summary)}>
        {(warning) => (
          <li key={warning} class="item warning">
            <Message text={warning} />
          </li>
        )}
      </Panel>
      <Panel title="Retried" items={objects.filter(({ retried }) => retried)}>
        {({ name, state, operation }) => (
          <li key={operation.id} class="item warning">
            <strong>{name}</strong>
            <span class={`state ${colourClassOf(operation)}`}>{state}</span>
          </li>
        )}
      </Panel>
    </>
  );
}

type AwaitedProps = { report: ProgressReport; summary: Summary; now?: number };

export function Awaited({ report, summary, now = 0 }: AwaitedProps): JSX.Element {
  const waited = (it: Operation): string => {
    const ms = now - Date.parse(it.startedAt ?? "");
    return ms >= LEAST_SHOWN_MS ? formatDuration(ms) : stateOf(it);
  };
  const stuckFirst = awaitedIn(report.operations).sort((a, b) => Number(!a.cause) - Number(!b.cause));
  return (
    <Panel title="Waiting for" items={stuckFirst} none="No object at the moment." wide={summary.stuck.length > 0}>
      {(it) => <Item key={it.id} operation={it} aside={waited(it)} summary={summary} />}
    </Panel>
  );
}

export function Slowest({ timing: { slowest, stages, start, now } }: { timing: Timing }): JSX.Element | null {
  if (now === start) return null;
  const line = ({ name, durationMs }: Timed): JSX.Element => (
    <li key={name} class="time">
      <span>{name}</span>
      <span class="state">{formatDuration(durationMs)}</span>
      <i style={{ width: `${Math.min(100, (100 * durationMs) / (now - start))}%` }} />
    </li>
  );
  const longest = slowestOf(stages, stages.length).map((it) => ({ ...it, name: `Stage ${it.name}` }));
  return (
    <Panel title="Where the time went" items={[...slowest, ...longest]}>
      {line}
    </Panel>
  );
}

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { changesOf, listedWarningsOf } from "../../report/headline.js";
import { awaitedIn } from "../../report/operation.js";
import type { RootCause } from "../../report/root-cause.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { LEAST_SHOWN_MS, slowestOf } from "../../report/times.js";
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

/** It may have any part of a root cause: the message, its evidence, what went out, and what to do. */
interface ItemProps extends Partial<RootCause> {
  tone: string;
  name?: string;
  /** Shown after the name, in the colour of the operation that it is the state of. */
  state?: { text: string; of: Operation };
}

export function Item({ tone, name, state, ...cause }: ItemProps): JSX.Element {
  return (
    <li class={"title" in cause ? `item ${tone} cause` : `item ${tone}`}>
      {name && <strong>{name}</strong>}
      {state && <span class={`state ${colourClassOf(state.of)}`}>{state.text}</span>}
      <Message text={cause.message} />
      <Evidence cause={cause.operation?.cause} />
      {cause.since && <p class="place">since {new Date(cause.since).toLocaleString()}</p>}
      {cause.change && <p class="change">{cause.change}</p>}
      {cause.look && <Command label="Look" text={cause.look} />}
      {cause.undo && <Command label="Undo" text={cause.undo} />}
      {!!cause.blocked?.length && <Blocked names={cause.blocked} />}
    </li>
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

export interface ViewProps {
  report: ProgressReport;
  summary: Summary;
  timing: Timing | undefined;
}

/** All that explains the verdict, what a live run is waiting for, and where the time went. */
export function Panels({ report, summary, timing }: ViewProps): JSX.Element {
  const { outcome, causes, stuck, unfinished, objects, unchecked } = summary;
  const { start = 0, now = 0, slowest = [], stages = [] } = timing ?? {};
  const operationItem = (it: Operation, text: string): JSX.Element => {
    const cause = { ...stuck.find(({ operation }) => operation?.id === it.id), message: detailOf(it) };
    return <Item key={it.id} {...cause} tone={colourClassOf(it)} name={nameOf(it, true)} state={{ text, of: it }} />;
  };
  const waited = (it: Operation): string => {
    const ms = now - Date.parse(it.startedAt ?? "");
    return ms >= LEAST_SHOWN_MS ? formatDuration(ms) : stateOf(it);
  };
  const stuckFirst = awaitedIn(report.operations).sort((a, b) => Number(!a.cause) - Number(!b.cause));
  const longest = slowestOf(stages, stages.length).map((it) => ({ ...it, name: `Stage ${it.name}` }));
  return (
    <div class={unchecked ? "panels unchecked" : "panels"}>
      <Panel title="Root causes" items={causes} wide>
        {(it) => <Item key={it.operation?.id ?? it.message} {...it} tone="failed" name={it.operation && it.title} />}
      </Panel>
      <Panel title="What went out" items={changesOf(summary)}>
        {({ name, change }) => <Item key={name} tone="completed" name={name} change={change} />}
      </Panel>
      <Panel title="Unfinished" items={unfinished}>
        {({ operation }) => operationItem(operation, stoppedAs(operation))}
      </Panel>
      <Panel title="Warnings" items={listedWarningsOf(summary)}>
        {(warning) => <Item key={warning} tone="warning" message={warning} />}
      </Panel>
      <Panel title="Retried" items={objects.filter(({ retried }) => retried)}>
        {({ name, state: text, operation: of }) => <Item key={of.id} tone="warning" name={name} state={{ text, of }} />}
      </Panel>
      {outcome === "Running" && (
        <Panel title="Waiting for" items={stuckFirst} none="No object at the moment." wide={stuck.length > 0}>
          {(it) => operationItem(it, waited(it))}
        </Panel>
      )}
      <Panel title="Where the time went" items={[...slowest, ...longest]}>
        {({ name, durationMs }) => (
          <li key={name} class="time">
            <span>{name}</span>
            <span class="state">{formatDuration(durationMs)}</span>
            <i style={{ width: `${Math.min(100, (100 * durationMs) / (now - start))}%` }} />
          </li>
        )}
      </Panel>
    </div>
  );
}

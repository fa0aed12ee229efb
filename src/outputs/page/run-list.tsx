import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { abridged } from "../../core/text.js";
import type { RunSummary } from "../../report/run-summary.js";
import { OUTCOMES } from "../../report/vocabulary.js";
import { someOf } from "../../report/words.js";
import { boundTo, hrefOf, navigate, useAddress } from "./address.js";
import { Bar, operationShares } from "./bar.js";
import type { Listing } from "./listing.js";
import { Tags, verdictOf } from "./verdict.js";

const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
const TITLE_LENGTH = 64;

interface Props extends Listing {
  shown: string | undefined;
  following: boolean;
  onMore(): void;
}

export function RunList({ runs = [], linked, total = 0, shown, following, onMore, ...state }: Props): JSX.Element {
  const { q, outcome, latest } = useAddress();
  const list = useRef<HTMLUListElement>(null);
  // The list and the linked run arrive in either order, and each may move the open run's entry.
  useEffect(() => {
    list.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [shown, linked?.id, runs.length > 0]);
  const searching = !!(q || outcome || latest);
  const noMatch = runs.length === 0 && (shown || state.notice) && "No run matches.";
  const searchNote = state.fromMemory ? "Only the runs that this page has heard of were searched." : noMatch;
  // The open run is listed even if it is too old for the first page, but not among the results of a search.
  const isUnlisted = linked && linked.id === shown && !runs.some(({ id }) => id === shown);
  const entries = isUnlisted && !searching ? [...runs, linked] : runs;

  return (
    <nav aria-label="Runs">
      <header>
        <span class="brand">kube-progress</span>
        <input type="text" aria-label="Find a run" placeholder="Find a run" {...boundTo("q")} />
        <select aria-label="Outcome" {...boundTo("outcome")}>
          <option value="">Any outcome</option>
          {OUTCOMES.map((it) => (
            <option key={it}>{it}</option>
          ))}
        </select>
        <label>
          <input type="checkbox" checked={following} onChange={() => navigate({}, !following)} /> Follow the newest
        </label>
        <label title="Only the newest real run for each set of labels, or title, and contexts">
          <input type="checkbox" checked={!!latest} onChange={() => navigate({ latest: latest ? "" : "true" })} />{" "}
          Latest of each
        </label>
        {total > runs.length && (
          <p class="meta">
            The {q ? "first" : "newest"} {runs.length} of {total.toLocaleString()}
            <button type="button" onClick={onMore}>
              More
            </button>
          </p>
        )}
        {state.partial && <p class="meta">Some of the broker's runs may be missing from this list.</p>}
        {state.notice && <p class="meta warning">This list is not current.</p>}
        {searching && searchNote && <p class="meta">{searchNote}</p>}
      </header>
      <ul ref={list}>
        {entries.map((run) => (
          <Entry key={run.id} run={run} current={run.id === shown} stale={!!state.notice} />
        ))}
      </ul>
    </nav>
  );
}

function Entry({ run, current, stale }: { run: RunSummary; current: boolean; stale: boolean }): JSX.Element {
  const { id, title, startedAt, dryRun, labels, contexts = [], images = [], stuckOn = [] } = run;
  const place = { run: id, find: "", only: "" };
  const open = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(place, false, "new");
  };
  const { brief, tone } = verdictOf(run, stale);
  return (
    <li>
      <a href={hrefOf(place)} onClick={open} aria-current={current ? "page" : undefined}>
        <strong title={title}>{abridged(title, TITLE_LENGTH)}</strong>
        {id !== title && <span class="meta id">{id}</span>}
        <Tags labels={labels}>
          {dryRun && <span class="tag warning">dry run</span>}
          <Digest class="tag" lines={contexts} text={`on ${someOf(contexts)}`} />
        </Tags>
        <Digest class="images" lines={images} text={images.map((it) => it.replace(/.*\//, "")).join(", ")} />
        <span class="meta">
          <span class={`state ${tone}`}>{brief}</span>
          <time dateTime={startedAt}>{Date.parse(startedAt) ? TIME.format(new Date(startedAt)) : startedAt}</time>
        </span>
        <Bar shares={operationShares(run)} />
        <Digest class="stuck" lines={stuckOn} text={stuckOn.join("; ")} />
      </a>
    </li>
  );
}

/** As much as there is room for. The pointer shows all `lines`. */
function Digest({ lines, text, ...look }: { lines: string[]; text: string; class: string }): JSX.Element | null {
  if (lines.length === 0) return null;
  return (
    <span {...look} title={lines.join("\n")}>
      {text}
    </span>
  );
}

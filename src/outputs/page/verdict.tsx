import type { ComponentChildren, JSX } from "preact";
import { briefVerdictOf, toneOf } from "../../report/headline.js";
import type { Run } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { NOT_CHECKED } from "../../report/vocabulary.js";

type Judged = Pick<Summary, "outcome" | "unchecked"> & { unheard?: true | undefined };

/** Outcomes take the colours of the statuses that are most like them. */
const TONES = { Succeeded: "completed", Failed: "failed", Running: "progressing", Incomplete: "warning" };

/** A verdict stays true when news stops coming, and "Running" does not. */
export function verdictOf(run: Judged, stale: boolean): { word: string; brief: string; tone: string } {
  return (stale || run.unheard) && run.outcome === "Running"
    ? { word: "Unknown", brief: "Unknown", tone: "pending" }
    : { word: run.outcome, brief: briefVerdictOf(run), tone: TONES[toneOf(run)] };
}

interface Props {
  title: string;
  run: Judged;
  origin?: Run | undefined;
  /** Why news of the run has stopped coming, if it has. */
  problem: string | undefined;
  figures: string;
  elapsed?: string;
  children?: ComponentChildren;
}

export function Verdict({ title, run, origin, problem, figures, elapsed, children }: Props): JSX.Element {
  const { word, tone } = verdictOf(run, !!problem);
  return (
    <>
      {problem && <p role="alert">{problem}</p>}
      <header class={`card verdict ${tone}`}>
        <h1>{title}</h1>
        {origin && <Origin run={origin} />}
        <div class="headline">
          <p class="outcome" role="status">
            {word}
          </p>
          <p class="figures">{figures}</p>
          {elapsed && <p class="elapsed">{elapsed}</p>}
        </div>
        {run.unchecked && (
          <p class="caveat warning" role="note">
            {NOT_CHECKED}
          </p>
        )}
        {children}
      </header>
    </>
  );
}

/** A run's labels, after any other tags. */
export function Tags({ labels = {}, children }: { labels?: Run["labels"]; children?: ComponentChildren }): JSX.Element {
  return (
    <span class="tags">
      {children}
      {Object.entries(labels).map(([key, value]) => (
        <span key={key} class="tag" title={`${key}=${value}`}>{`${key}=${value}`}</span>
      ))}
    </span>
  );
}

/** Which run a report is of. Its URL is outside text, and a link only if it leads to a web page. */
function Origin({ run: { labels, commit, url } }: { run: Run }): JSX.Element {
  return (
    <p class="origin">
      <Tags labels={labels} />
      {commit && <code title={commit}>commit {commit.replace(/^([\da-f]{7})[\da-f]+$/, "$1")}</code>}
      {url && /^https?:\/\//i.test(url) ? (
        <a href={url} rel="noreferrer">
          {url}
        </a>
      ) : (
        url && <span>{url}</span>
      )}
    </p>
  );
}

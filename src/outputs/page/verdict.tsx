import type { ComponentChildren, JSX } from "preact";
import { briefVerdictOf, toneOf } from "../../report/headline.js";
import type { Run } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { NOT_CHECKED } from "../../report/vocabulary.js";
import { Origin } from "./tags.js";

type Judged = Pick<Summary, "outcome" | "unchecked"> & { unheard?: true | undefined };

/** A verdict stays true when news stops coming, and "Running" does not. */
export function verdictOf(run: Judged, stale: boolean): { word: string; brief: string; tone: string } {
  return (stale || run.unheard) && run.outcome === "Running"
    ? { word: "Unknown", brief: "Unknown", tone: "Unknown" }
    : { word: run.outcome, brief: briefVerdictOf(run), tone: toneOf(run) };
}

interface Props {
  title: string;
  run: Judged;
  origin?: Run | undefined;
  stale: boolean;
  figures: string;
  elapsed?: string;
  children?: ComponentChildren;
}

export function Verdict({ title, run, origin, stale, figures, elapsed, children }: Props): JSX.Element {
  const { word, tone } = verdictOf(run, stale);
  return (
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
        <p class="caveat" role="note">
          {NOT_CHECKED}
        </p>
      )}
      {children}
    </header>
  );
}

import type { ComponentChildren, JSX } from "preact";
import type { Outcome } from "../../report/schema.js";

/** A verdict stays true when news stops coming, and "Running" does not. */
export function outcomeLabel(outcome: Outcome, stale: boolean): string {
  return stale && outcome === "Running" ? "Unknown" : outcome;
}

interface Props {
  title: string;
  /** From {@link outcomeLabel}. */
  label: string;
  figures: string;
  elapsed?: string;
  children?: ComponentChildren;
}

export function Verdict({ title, label, figures, elapsed, children }: Props): JSX.Element {
  return (
    <header class={`card verdict ${label}`}>
      <h1>{title}</h1>
      <div class="headline">
        <p class="outcome" role="status">
          {label}
        </p>
        <p class="figures">{figures}</p>
        {elapsed && <p class="elapsed">{elapsed}</p>}
      </div>
      {children}
    </header>
  );
}

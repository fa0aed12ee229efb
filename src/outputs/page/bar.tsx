import type { JSX } from "preact";
import type { Counts } from "../../report/schema.js";
import { finishedCount } from "../../report/words.js";

const PARTS = ["completed", "failed", "canceled", "progressing", "pending"] as const;

export function Bar({ counts }: { counts: Counts }): JSX.Element {
  return (
    <div
      class="bar"
      role="progressbar"
      aria-label="Progress"
      aria-valuemax={counts.total}
      aria-valuenow={finishedCount(counts)}
    >
      {PARTS.map((part) => counts[part] > 0 && <span key={part} class={part} style={{ flexGrow: counts[part] }} />)}
    </div>
  );
}

import type { JSX } from "preact";
import { isOnObject } from "../../report/operation.js";
import type { RunSummary } from "../../report/run-summary.js";
import { isAchieved } from "../../report/standing.js";
import type { ObjectSummary, Summary } from "../../report/summary.js";

/** Green is for `completed` alone: seen to be ready or gone, or part of a run that succeeded and is not unchecked. */
const PARTS = ["completed", "applied", "failed", "canceled", "progressing", "pending"] as const;
type Part = (typeof PARTS)[number];
type Shares = Partial<Record<Part, number>>;

export function Bar({ shares }: { shares: Shares }): JSX.Element {
  const total = Object.values(shares).reduce((sum, it) => sum + it, 0);
  const { progressing = 0, pending = 0 } = shares;
  return (
    <div
      class="bar"
      role="progressbar"
      aria-label="Progress"
      aria-valuemax={total}
      aria-valuenow={total - progressing - pending}
    >
      {PARTS.map((part) => !!shares[part] && <span key={part} class={part} style={{ flexGrow: shares[part] }} />)}
    </div>
  );
}

/** One share for each object, as the headline counts them. */
export function objectShares({ outcome, unchecked, objects }: Summary): Shares {
  const shares: Shares = {};
  for (const object of objects.filter(({ operation }) => isOnObject(operation))) {
    const part = outcome === "Succeeded" && !unchecked ? "completed" : partOf(object);
    shares[part] = (shares[part] ?? 0) + 1;
  }
  return shares;
}

function partOf({ operation }: ObjectSummary): Part {
  const { category, status, reason, clearedBy } = operation;
  if (isAchieved(operation)) return category === "track" ? "completed" : "applied";
  if (status === "Pending") return "pending";
  if (status === "Progressing") return "progressing";
  return status === "Failed" && reason !== "Interrupted" && !clearedBy ? "failed" : "canceled";
}

/** For where only the counts are at hand. They are of operations, so they do not say which objects are ready. */
export function operationShares(run: Pick<RunSummary, "unchecked" | "outcome" | "counts" | "planned">): Shares {
  const { outcome, counts, planned, unchecked } = run;
  if (outcome === "Succeeded") return { [unchecked ? "applied" : "completed"]: counts.total || 1 };
  const { total, completed, failed, canceled, progressing, pending } = counts;
  // More work may yet be announced, so the bar must not look full.
  const unknown = outcome === "Running" && !planned ? Math.ceil(total / 4) : 0;
  return { applied: completed, failed, canceled, progressing, pending: pending + unknown };
}

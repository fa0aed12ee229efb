import { InputError } from "../../core/limits.js";
import { newestFirst, type RunSummary } from "../../report/run.js";
import { OUTCOMES } from "../../report/vocabulary.js";

/** The runs that the parameters of `GET /api/runs` ask for, newest first, and how many match in all. */
export function selectRuns(
  runs: RunSummary[],
  { q = "", outcome, id, limit }: Record<string, string | undefined>,
  defaultLimit: number,
): { selected: RunSummary[]; total: number } {
  if (outcome && !OUTCOMES.some((it) => it === outcome))
    throw new InputError(`outcome must be one of ${OUTCOMES.join(", ")}`);
  if (limit !== undefined && !/^\d+$/.test(limit)) throw new InputError("limit must be a whole number");
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = runs.filter(
    (run) =>
      (!id || run.id === id) &&
      (!outcome || run.outcome === outcome) &&
      words.every((word) => `${run.id} ${run.title}`.toLowerCase().includes(word)),
  );
  return { selected: matching.sort(newestFirst).slice(0, Number(limit ?? defaultLimit)), total: matching.length };
}

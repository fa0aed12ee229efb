import { InputError } from "../../core/limits.js";
import { newestFirst, type RunSummary } from "../../report/run.js";
import { OUTCOMES } from "../../report/vocabulary.js";

/** The runs that the parameters of `GET /api/runs` ask for, best match and then newest first, and how many match. */
export function selectRuns(
  runs: RunSummary[],
  { q = "", outcome, id, limit }: Record<string, string | undefined>,
  defaultLimit: number,
): { selected: RunSummary[]; total: number } {
  if (outcome && !OUTCOMES.some((it) => it === outcome))
    throw new InputError(`outcome must be one of ${OUTCOMES.join(", ")}`);
  if (limit !== undefined && !/^\d+$/.test(limit)) throw new InputError("limit must be a whole number");
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const ranks = words.map(rankBy);
  const matching = runs
    .filter((run) => (!id || run.id === id) && (!outcome || run.outcome === outcome))
    .map((run) => ({ run, rank: Math.max(0, ...ranks.map((rank) => rank(run))) }))
    .filter(({ rank }) => Number.isFinite(rank))
    .sort((a, b) => a.rank - b.rank || newestFirst(a.run, b.run));
  return { selected: matching.slice(0, Number(limit ?? defaultLimit)).map(({ run }) => run), total: matching.length };
}

/** How well a run matches a word, from 0 for the best. A part of the id is last, since a random one has "db" by chance. */
function rankBy(word: string): (run: RunSummary) => number {
  const whole = new RegExp(`(?<![a-z\\d])${word.replace(/\W/g, "\\$&")}(?![a-z\\d])`);
  return (run) => {
    const [id, title] = [run.id.toLowerCase(), run.title.toLowerCase()];
    if (id === word || whole.test(title)) return 0;
    if (title.includes(word) || whole.test(id)) return 1;
    return id.includes(word) ? 2 : Number.POSITIVE_INFINITY;
  };
}

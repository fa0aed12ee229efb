import { InputError } from "../../core/limits.js";
import { newestFirst } from "../../report/run.js";
import type { RunSummary } from "../../report/run-summary.js";
import { isSpelling, wordsOf } from "../../report/search.js";
import { OUTCOMES } from "../../report/vocabulary.js";

/** The runs that the parameters of `GET /api/runs` ask for, best match and then newest first, and how many match. */
export function selectRuns(
  runs: RunSummary[],
  { q = "", outcome, id, limit, latest }: Record<string, string | undefined>,
  defaultLimit: number,
): { selected: RunSummary[]; total: number } {
  if (outcome && !OUTCOMES.some((it) => it === outcome))
    throw new InputError(`outcome must be one of ${OUTCOMES.join(", ")}`);
  if (limit !== undefined && !/^\d+$/.test(limit)) throw new InputError("limit must be a whole number");
  if (latest && !/^(?:true|false|1|0)$/.test(latest)) throw new InputError("latest must be empty, true or false");
  const ranks = wordsOf(q).map(rankBy);
  // The latest are chosen first, so that `latest&outcome=Failed` is what is failing now.
  const matching = (/^(?:true|1|)$/.test(latest ?? "false") ? latestOf(runs) : runs)
    .filter((run) => (!id || run.id === id) && (!outcome || run.outcome === outcome))
    .map((run) => ({ run, rank: Math.max(0, ...ranks.map((rank) => rank(run))) }))
    .filter(({ rank }) => Number.isFinite(rank))
    .sort((a, b) => a.rank - b.rank || newestFirst(a.run, b.run));
  return { selected: matching.slice(0, Number(limit ?? defaultLimit)).map(({ run }) => run), total: matching.length };
}

/** The newest real run for each set of labels, or else title, and contexts. */
function latestOf(runs: RunSummary[]): RunSummary[] {
  const seen = new Set<string>();
  return runs.toSorted(newestFirst).filter(({ dryRun, labels = {}, title, contexts = [] }) => {
    const pairs = Object.entries(labels).sort();
    const keyOf = (places: string[]): string => JSON.stringify([pairs.length > 0 ? pairs : title, places.toSorted()]);
    if (dryRun || seen.has(keyOf(contexts))) return false;
    // A run that failed before it reached a cluster has no context, so a newer run in any context replaces it.
    seen.add(keyOf(contexts)).add(keyOf([]));
    return true;
  });
}

/** How well a run matches a word, from 0 for the best. A part of the id is last, since a random one has "db" by chance. */
function rankBy(word: string): (run: RunSummary) => number {
  const whole = new RegExp(`(?<![a-z\\d])${word.replace(/\W/g, "\\$&")}(?![a-z\\d])`);
  const isSpelled = (trouble: string): boolean => {
    const [, Kind = "", name = ""] = /^(\w+) (?:[^\s/]+\/)?([^\s:]+)/.exec(trouble) ?? [];
    return isSpelling(word, { Kind, name });
  };
  return ({ labels = {}, contexts = [], images = [], stuckOn = [], ...run }) => {
    const id = run.id.toLowerCase();
    const names = [run.title, ...Object.entries(labels).map((it) => it.join("=")), ...contexts].join(" ").toLowerCase();
    if (id === word || whole.test(names)) return 0;
    const facts = [names, run.dryRun && "dry run, dry-run", ...images, ...stuckOn].join(" ").toLowerCase();
    if (facts.includes(word) || whole.test(id) || stuckOn.some(isSpelled)) return 1;
    return id.includes(word) || run.commit?.toLowerCase().startsWith(word) ? 2 : Number.POSITIVE_INFINITY;
  };
}

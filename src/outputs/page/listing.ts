import { useEffect, useState } from "preact/hooks";
import { exhaustMap, timer } from "rxjs";
import type { ServerStatus } from "../../report/run.js";
import { isFinal, type RunSummary } from "../../report/run-summary.js";
import { OUTCOMES } from "../../report/vocabulary.js";
import { headerForm } from "../../transport/bearer.js";
import { selectRuns } from "../../transport/server/list.js";
import { shareToken } from "./token.js";

/** Relative to the page, wherever it is mounted. */
export const API = `${location.pathname.replace(/\/?$/, "/")}api`;
export const POLL_MS = 2000;

const SERVER_AWAY = "The server cannot be reached. This is the last that was heard. Reconnecting…";
const MAX_REMEMBERED = 2000;

export interface Listing extends Pick<ServerStatus, "partial" | "single"> {
  runs?: RunSummary[];
  /** How many match in all. */
  total?: number;
  /** The id that was asked for, and its run, whether or not that matches. */
  id?: string;
  linked?: RunSummary;
  /** Why this is not current, if it is not. */
  notice?: string;
  /** Whether the server gave no list, so that only the runs that this page has heard of were searched. */
  fromMemory?: boolean;
  /** Given if the server wants another token than this. */
  refused?: { token: string | undefined };
}

/** The parameters of `GET /api/runs` for the list, and the `id` of a run to look up besides. */
type Query = Record<"q" | "outcome" | "latest" | "limit" | "id", string>;

/** The runs that this page has heard of, by id. They outlast the server: `run --serve` stops with its deploy. */
const remembered = new Map<string, RunSummary>();

/** Returns what is now known of the run. A final verdict stays, though a broker that crashed has only earlier states. */
function remember(run: RunSummary): RunSummary {
  const known = remembered.get(run.id);
  const lead = Date.parse(run.startedAt) - Date.parse(known?.startedAt ?? "");
  const isEarlier = lead === 0 ? !isFinal(run) : lead < 0 && !known?.dryRun;
  const latest = known && isFinal(known) && isEarlier ? known : run;
  remembered.delete(run.id);
  remembered.set(run.id, latest);
  for (const id of remembered.keys()) if (remembered.size > MAX_REMEMBERED) remembered.delete(id);
  return latest;
}

/** The list of runs, and a function that hears how a run's reports ended, which the server may never get to list. */
export function useRuns(query: Query, token: string | undefined): [Listing, (ended: RunSummary) => void] {
  const [answer, setAnswer] = useState<Listing>({});
  useEffect(() => {
    const polling = timer(0, POLL_MS)
      .pipe(exhaustMap(() => load(query, token)))
      .subscribe((news) => {
        if (news.runs && token) shareToken(token);
        for (const run of [...(news.runs ?? []), news.linked]) if (run) remember(run);
        setAnswer(({ single }) => ({ single, ...news }));
      });
    return () => polling.unsubscribe();
  }, [JSON.stringify(query), token]);
  const onEnd = (run: RunSummary): void => {
    remember(run);
    setAnswer((it) => ({ ...it }));
  };
  return [answer.fromMemory ? fromMemory(answer, query) : withVerdicts(answer, query), onEnd];
}

function withVerdicts(answer: Listing, { outcome, id }: Query): Listing {
  const known = remembered.get(id);
  return {
    ...answer,
    runs: answer.runs?.map((it) => remembered.get(it.id) ?? it).filter((it) => !outcome || it.outcome === outcome),
    linked: known && (isFinal(known) || answer.id !== id || answer.linked) ? known : undefined,
  };
}

function fromMemory(answer: Listing, { id, ...search }: Query): Listing {
  const all = [...remembered.values()];
  if (all.length === 0) return answer;
  // The address may hold anything, and only the server says what is wrong with it.
  const outcome = OUTCOMES.find((it) => it === search.outcome);
  const { selected: runs, total } = selectRuns(all, { ...search, outcome }, all.length);
  const listing = { runs, total, id, linked: remembered.get(id), single: answer.single };
  return answer.single && all.every(({ ended }) => ended) ? listing : { ...answer, ...listing };
}

async function load({ id, ...search }: Query, token: string | undefined): Promise<Listing> {
  const headers: HeadersInit = token ? { authorization: `Bearer ${headerForm(token)}` } : {};
  const get = async (path: string, query: Record<string, string> = {}): Promise<Response> => {
    const url = `${API}/${path}?${new URLSearchParams(query)}`;
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(5000) });
    if (!response.ok) throw response;
    return response;
  };
  try {
    const status = async (): Promise<ServerStatus> => (await get("status")).json();
    const before = await status();
    const list = await get("runs", search);
    const runs: RunSummary[] = await list.json();
    const linked = runs.find((it) => it.id === id) ?? (id ? (await (await get("runs", { id })).json())[0] : undefined);
    // Looking for a run can show that the broker hangs.
    const { current, reason, partial, single } = before.current && id && !linked ? await status() : before;
    const notice = current ? undefined : `This is not current: ${reason}.`;
    if (notice && runs.length === 0 && !linked) return { notice, fromMemory: true };
    return { runs, total: Number(list.headers.get("x-total-count")), id, linked, partial, single, notice };
  } catch (error) {
    if (!(error instanceof Response) || error.status >= 500) return { notice: SERVER_AWAY, fromMemory: true };
    if (error.status === 401) return { refused: { token } };
    const { error: reason = error.status } = await error.json().catch(() => ({}));
    return { notice: `The server refuses: ${reason}.`, fromMemory: true };
  }
}

import { useEffect, useRef, useState } from "preact/hooks";
import { exhaustMap, timer } from "rxjs";
import type { RunSummary, ServerStatus } from "../../report/run.js";
import { headerForm } from "../../transport/bearer.js";
import { selectRuns } from "../../transport/server/list.js";
import { shareToken } from "./token-store.js";

/** Relative to the page, wherever it is mounted. */
export const API = `${location.pathname.replace(/\/?$/, "/")}api`;
export const POLL_MS = 2000;

const SERVER_AWAY = "The server cannot be reached. This is the last that was heard. Reconnecting…";

export interface Listing {
  runs?: RunSummary[];
  /** How many match in all. */
  total?: number;
  /** The id that was asked for, and its run, whether or not that matches. */
  id?: string;
  linked?: RunSummary;
  partial?: boolean;
  /** Whether the server was started for one run, and stops after it. */
  single?: boolean;
  /** Why this is not current, if it is not. */
  notice?: string;
  /** Given if the server wants another token than this. */
  refused?: { token: string | undefined };
}

interface Query {
  q: string;
  outcome: string;
  limit: number;
  id: string;
}

/** The list of runs. While the server is away or has lost its runs, the last list is searched in its place. */
export function useRuns(query: Query, token: string | undefined): Listing {
  const { q, outcome, limit, id } = query;
  const [listing, setListing] = useState<Listing>({});
  const last = useRef<Listing>({});
  useEffect(() => {
    const polling = timer(0, POLL_MS)
      .pipe(exhaustMap(() => load(query, token)))
      .subscribe((news) => {
        if (news.runs && token) shareToken(token);
        if (news.runs) last.current = news;
        setListing(news.runs || news.refused ? news : { ...narrowed(last.current, query), ...news });
      });
    return () => polling.unsubscribe();
  }, [q, outcome, limit, id, token]);
  return listing;
}

function narrowed({ runs, linked, single }: Listing, { q, outcome, limit, id }: Query): Listing {
  return {
    runs: runs && selectRuns(runs, { q }, limit).selected.filter((it) => !outcome || it.outcome === outcome),
    id,
    linked: [...(runs ?? []), linked].find((it) => it?.id === id),
    single,
  };
}

/**
 * Brings a listing up to date with a run whose end the page has seen. `run --serve` stops before the next list can be
 * fetched, and the next deploy may then take its port, so the verdict is kept here.
 */
export function withEnded(listing: Listing, ended: RunSummary | undefined): Listing {
  const { runs, linked, id, single, notice } = listing;
  if (!ended || !(single || notice)) return listing;
  const update = (run: RunSummary): RunSummary =>
    run.id === ended.id && run.startedAt === ended.startedAt ? ended : run;
  const updated = runs?.map(update);
  return {
    ...listing,
    runs: updated,
    linked: linked ? update(linked) : id === ended.id ? ended : undefined,
    notice: single && updated?.every((it) => it.ended) ? undefined : notice,
  };
}

async function load({ q, outcome, limit, id }: Query, token: string | undefined): Promise<Listing> {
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
    const list = await get("runs", { q, outcome, limit: String(limit) });
    const runs: RunSummary[] = await list.json();
    const linked = runs.find((it) => it.id === id) ?? (id ? (await (await get("runs", { id })).json())[0] : undefined);
    // Looking for a run can show that the broker hangs.
    const { current, reason, partial, single } = before.current && id && !linked ? await status() : before;
    const notice = current ? undefined : `This is not current: ${reason}.`;
    if (notice && runs.length === 0 && !linked) return { notice };
    return { runs, total: Number(list.headers.get("x-total-count")), id, linked, partial, single, notice };
  } catch (error) {
    if (!(error instanceof Response) || error.status >= 500) return { notice: SERVER_AWAY };
    if (error.status === 401) return { refused: { token } };
    const { error: reason = error.status } = await error.json().catch(() => ({}));
    return { notice: `The server refuses: ${reason}.` };
  }
}

import { useEffect, useState } from "preact/hooks";
import { asyncScheduler, defer, exhaustMap, retry, throttleTime, timer } from "rxjs";
import type { RunClock } from "../../report/clock.js";
import type { RunSummary, ServerStatus } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import { headerForm } from "../../transport/bearer.js";
import { followRun } from "../../transport/client/follow-run.js";

/** Relative to the page, wherever it is mounted. */
const API = `${location.pathname.replace(/\/?$/, "/")}api`;
const POLL_MS = 2000;
const DRAW_MS = 200;

export const SERVER_AWAY = "The server cannot be reached. This is the last that was heard. Reconnecting…";

export interface Listing {
  runs?: RunSummary[];
  /** How many match in all. */
  total?: number;
  /** The id that was asked for, and its run, whether or not that matches. */
  id?: string;
  linked?: RunSummary;
  partial?: boolean;
  /** Why this is not current, if it is not. */
  notice?: string;
  refused?: { token: string | undefined };
}

interface Query {
  q: string;
  outcome: string;
  limit: number;
  id: string;
}

/** The list of runs. While the server is away or has nothing current to say, the last one stays. */
export function useRuns({ q, outcome, limit, id }: Query, token: string | undefined): Listing {
  const [listing, setListing] = useState<Listing>({});
  useEffect(() => {
    const polling = timer(0, POLL_MS)
      .pipe(exhaustMap(() => load({ q, outcome, limit, id }, token)))
      .subscribe((news) =>
        setListing((last) => (news.runs || news.refused ? news : { ...last, ...news, refused: undefined })),
      );
    return () => polling.unsubscribe();
  }, [q, outcome, limit, id, token]);
  return listing;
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
    const { current, reason, partial }: ServerStatus = await (await get("status")).json();
    const list = await get("runs", { q, outcome, limit: String(limit) });
    const runs: RunSummary[] = await list.json();
    const linked = runs.find((it) => it.id === id) ?? (id ? (await (await get("runs", { id })).json())[0] : undefined);
    const notice = current ? undefined : `This is not current: ${reason}.`;
    if (notice && runs.length === 0) return { notice };
    return { runs, total: Number(list.headers.get("x-total-count")), id, linked, partial, notice };
  } catch (error) {
    if (!(error instanceof Response) || error.status >= 500) return { notice: SERVER_AWAY };
    if (error.status === 401) return { refused: { token } };
    const { error: reason = error.status } = await error.json().catch(() => ({}));
    return { notice: `The server refuses: ${reason}.` };
  }
}

export function useReport(
  { id, ended, outcome }: RunSummary,
  token: string | undefined,
): { report?: ProgressReport; clock?: RunClock; connected: boolean } {
  const [report, setReport] = useState<ProgressReport>();
  const [clock, setClock] = useState<RunClock>();
  const [connected, setConnected] = useState(true);
  // A run that was given up for dead can come back, so it is followed anew when its verdict changes.
  useEffect(() => {
    let latest: RunClock | undefined;
    const onClock = (time: number, speed: number): void => {
      latest = { time, speed, readAt: performance.now() };
    };
    const options = { token, retries: Number.POSITIVE_INFINITY, onConnection: setConnected, onClock };
    const following = defer(() => followRun(`${API}/runs/${id}`, options))
      .pipe(retry({ delay: POLL_MS }), throttleTime(DRAW_MS, asyncScheduler, { leading: true, trailing: true }))
      .subscribe((next) => {
        setReport(next);
        setClock(latest);
      });
    return () => following.unsubscribe();
  }, [id, token, ended && outcome]);
  return { report, clock, connected };
}

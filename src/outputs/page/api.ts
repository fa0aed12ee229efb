import { useEffect, useState } from "preact/hooks";
import {
  asyncScheduler,
  defer,
  exhaustMap,
  map,
  merge,
  retry,
  share,
  takeLast,
  takeUntil,
  throttleTime,
  timer,
} from "rxjs";
import type { RunClock } from "../../report/clock.js";
import type { RunSummary, ServerStatus } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import { headerForm } from "../../transport/bearer.js";
import { type FollowOptions, followRun } from "../../transport/client/follow-run.js";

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
  /** Whether the server was started for one run, and stops after it. */
  single?: boolean;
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
    const { current, reason, partial, single }: ServerStatus = await (await get("status")).json();
    const list = await get("runs", { q, outcome, limit: String(limit) });
    const runs: RunSummary[] = await list.json();
    const linked = runs.find((it) => it.id === id) ?? (id ? (await (await get("runs", { id })).json())[0] : undefined);
    const notice = current ? undefined : `This is not current: ${reason}.`;
    if (notice && runs.length === 0) return { notice };
    return { runs, total: Number(list.headers.get("x-total-count")), id, linked, partial, single, notice };
  } catch (error) {
    if (!(error instanceof Response) || error.status >= 500) return { notice: SERVER_AWAY };
    if (error.status === 401) return { refused: { token } };
    const { error: reason = error.status } = await error.json().catch(() => ({}));
    return { notice: `The server refuses: ${reason}.` };
  }
}

interface Followed {
  report?: ProgressReport;
  clock?: RunClock;
  notes?: string[];
  /** Whether the server has said that this report is the final one. */
  ended?: boolean;
}

/** Follows a run to its end, and again whenever a later list contradicts that: one given up for dead can come back. */
export function useReport(run: RunSummary, token: string | undefined): Followed & { connected: boolean } {
  const [followed, setFollowed] = useState<Followed>({});
  const [connected, setConnected] = useState(true);
  const [round, setRound] = useState(0);
  useEffect(() => {
    let clock: RunClock | undefined;
    let notes: string[] | undefined;
    const options: FollowOptions = {
      token,
      retries: Number.POSITIVE_INFINITY,
      onConnection: setConnected,
      onClock(time, speed) {
        clock = { time, speed, readAt: performance.now() };
      },
      onNotes(given) {
        notes = given;
      },
    };
    const reports = defer(() => followRun(`${API}/runs/${run.id}`, options)).pipe(retry({ delay: POLL_MS }), share());
    // The final report is not throttled, since the server may be about to stop.
    const final = reports.pipe(
      takeLast(1),
      map((report) => ({ report, notes, ended: true })),
    );
    const live = reports.pipe(
      throttleTime(DRAW_MS, asyncScheduler, { leading: true, trailing: true }),
      map((report) => ({ report, clock })),
      takeUntil(final),
    );
    const following = merge(live, final).subscribe(setFollowed);
    return () => following.unsubscribe();
  }, [run.id, token, round]);

  // Each list that arrives has a new `run`.
  useEffect(() => {
    const { ended, report } = followed;
    const agrees = run.ended && run.outcome === report?.outcome && run.counts.completed === report.counts.completed;
    if (ended && !agrees) setRound(round + 1);
  }, [run]);
  return { ...followed, connected };
}

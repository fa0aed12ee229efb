import { useEffect, useState } from "preact/hooks";
import { asyncScheduler, catchError, EMPTY, exhaustMap, throttleTime, timer } from "rxjs";
import type { RunClock } from "../../report/clock.js";
import type { RunSummary } from "../../report/run.js";
import type { ProgressReport } from "../../report/schema.js";
import { followRun } from "../../transport/client/follow-run.js";

/** Relative to the page, wherever it is mounted. */
const RUNS = `${location.pathname.replace(/\/?$/, "/")}api/runs`;
const POLL_MS = 2000;
const DRAW_MS = 200;

interface Place {
  run: string | undefined;
  token: string | undefined;
}

/** The fragment names the run. It may bring a token, which is then taken out of the address bar. */
function readPlace(): Place {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    fragment.delete("token");
    history.replaceState(null, "", `${location.pathname}#${fragment}`);
  }
  return { run: fragment.get("run") ?? undefined, token: sessionStorage.getItem("token") ?? undefined };
}

export function useLocation(): Place {
  const [place, setPlace] = useState(readPlace);
  useEffect(() => {
    const update = (): void => setPlace(readPlace());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}

export function saveToken(token: string): void {
  sessionStorage.setItem("token", token);
  dispatchEvent(new Event("hashchange"));
}

interface Runs {
  runs?: RunSummary[];
  problem?: "token";
}

/** The list of runs. While the server is away, the last one stays. */
export function useRuns(token: string | undefined): Runs {
  const [runs, setRuns] = useState<Runs>({});
  useEffect(() => {
    const load = async (): Promise<void> => {
      const response = await fetch(RUNS, {
        headers: token ? { authorization: `Bearer ${token}` } : {},
        signal: AbortSignal.timeout(10_000),
      });
      if (response.ok) setRuns({ runs: await response.json() });
      else if (response.status === 401) setRuns({ problem: "token" });
    };
    const polling = timer(0, POLL_MS)
      .pipe(exhaustMap(() => load().catch(() => {})))
      .subscribe();
    return () => polling.unsubscribe();
  }, [token]);
  return runs;
}

export function useReport(
  { id, ended }: RunSummary,
  token: string | undefined,
): { report?: ProgressReport; clock?: RunClock; connected: boolean } {
  const [report, setReport] = useState<ProgressReport>();
  const [clock, setClock] = useState<RunClock>();
  const [connected, setConnected] = useState(true);
  // A run that was given up for dead can come back, so it is followed anew when `ended` changes.
  useEffect(() => {
    let latest: RunClock | undefined;
    const following = followRun(`${RUNS}/${id}`, {
      token,
      retries: Number.POSITIVE_INFINITY,
      onConnection: setConnected,
      onClock: (time, speed) => {
        latest = { time, speed, readAt: performance.now() };
      },
    })
      .pipe(
        catchError(() => EMPTY),
        throttleTime(DRAW_MS, asyncScheduler, { leading: true, trailing: true }),
      )
      .subscribe((next) => {
        setReport(next);
        setClock(latest);
      });
    return () => following.unsubscribe();
  }, [id, token, ended]);
  return { report, clock, connected };
}

/** The wall clock, ticking each second while asked to. */
export function useNow(ticking: boolean): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const clock = ticking ? setInterval(() => tick(Date.now()), 1000) : undefined;
    return () => clearInterval(clock);
  }, [ticking]);
  return Date.now();
}

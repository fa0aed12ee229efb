import { createParser, type EventSourceMessage } from "eventsource-parser";
import { map, Observable } from "rxjs";
import { messageOf } from "../../core/warning.js";
import { abandon } from "../../engine/verdict/cut-off.js";
import { applyPatch } from "../../report/patches.js";
import { adopt } from "../../report/remote.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { headerForm } from "../bearer.js";
import { readNotes, readPatch, readReport } from "./arrivals.js";

/** Options of {@link followRun}. */
export interface FollowOptions {
  /** Sent as `Authorization: Bearer`. */
  token?: string;
  /** How many failed attempts in a row to retry. The pauses grow from a quarter of a second to five. Default: 30. */
  retries?: number;
  /** A connection that is silent for this long, heartbeats included, is taken for dead. Default: 45,000. */
  silenceMs?: number;
  /** Hears when the connection is made, and when it is lost. */
  onConnection?: (connected: boolean) => void;
  /** Hears the run's own clock before each report of a live run: its time in milliseconds since 1970, and its speed. */
  onClock?: (time: number, speed: number) => void;
  /** Hears the closing notes that the terminal printed, after the final report, if the server has them. */
  onNotes?: (notes: string[]) => void;
  /** Default: the global one. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

const HINTS: Record<number, string> = { 401: ": it needs a valid token", 403: ": it does not allow this host name" };

/** An answer that asking again will not change. */
class Refusal extends Error {}
class NoSuchRun extends Refusal {}

/** How often to ask again for a run that was there before. A server that has just restarted may not know it yet. */
const TRIES_FOR_A_MISSING_RUN = 4;

/**
 * Follows a run on a kube-progress server, by its URL: `…/api/runs/ID`. Starts with the latest report, reconnects when
 * the connection drops, and completes with the run. If the server refuses, or stays away, it errors after a final
 * report that is Incomplete. The result is shared, as by `shareReports`.
 */
export function followRun(url: string | URL, options: FollowOptions = {}): ReportStream {
  const { retries = 30, onConnection, onClock, onNotes } = options;
  const eventsUrl = String(url).replace(/(?:\/events)?\/?(?:(\?)|(?=#)|$)/, (_, query = "") =>
    onClock ? `/events?clock${query && "&"}` : `/events${query}`,
  );
  // RxJS's `retry` and the operators around it would be a tenth of a browser's bundle.
  const reports = new Observable<ProgressReport>((subscriber) => {
    let report: ProgressReport | undefined;
    let [failures, misses] = [0, 0];
    let pause: ReturnType<typeof setTimeout> | undefined;
    const next = (latest: ProgressReport): void => {
      const isNew = latest !== report;
      [report, failures, misses] = [latest, 0, 0];
      if (isNew) subscriber.next(latest);
    };
    const onEvent = ({ event, data }: EventSourceMessage): void => {
      if (event === "report") next(adopt(report, readReport(data)));
      if (event === "patch" && report) {
        const patch = readPatch(data);
        if (patch.length > 0) next(applyPatch(report, patch));
      }
      if (event === "clock") {
        const { time, speed } = JSON.parse(data);
        if (time) onClock?.(Date.parse(time), speed);
      }
      if (event === "end") {
        const notes = readNotes(data);
        if (notes) onNotes?.(notes);
        subscriber.complete();
      }
    };
    const error = (cause: unknown): void => {
      const isRefused =
        cause instanceof NoSuchRun && report ? ++misses > TRIES_FOR_A_MISSING_RUN : cause instanceof Refusal;
      const willRetry = !isRefused && ++failures <= retries;
      if (willRetry) pause = setTimeout(open, Math.min(5000, 125 * 2 ** failures));
      onConnection?.(false);
      if (willRetry) return;
      if (report) next(abandon(report));
      subscriber.error(new Error(`cannot follow the run: ${messageOf(cause)}`, { cause }));
    };
    const open = (): void => subscriber.add(eventsAt(eventsUrl, options).pipe(map(onEvent)).subscribe({ error }));
    open();
    return () => clearTimeout(pause);
  });
  return shareReports(reports);
}

/** One connection's events. It never completes: a connection that closes is an error. */
function eventsAt(url: string, options: FollowOptions): Observable<EventSourceMessage> {
  const { token, silenceMs = 45_000, onConnection, fetch: request = fetch } = options;
  return new Observable((subscriber) => {
    const abort = new AbortController();
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const heard = (): void => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => subscriber.error(new Error("the server has gone silent")), silenceMs);
    };

    const read = async (): Promise<void> => {
      const headers = { accept: "text/event-stream", ...(token && { authorization: `Bearer ${headerForm(token)}` }) };
      const response = await request(url, { headers, signal: abort.signal });
      const { status, body } = response;
      if (status >= 500 || status === 408 || status === 429) throw new Error(`the server answered ${status}`);
      if (status === 404) throw new NoSuchRun("the server answered 404: no such run");
      if (!response.ok) throw new Refusal(`the server answered ${status}${HINTS[status] ?? ""}`);
      if (!body || !response.headers.get("content-type")?.startsWith("text/event-stream"))
        throw new Refusal("the URL is not that of a run");
      onConnection?.(true);
      const parser = createParser({ onEvent: (event) => subscriber.next(event) });
      const reader = body.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk = await reader.read(); !chunk.done && !subscriber.closed; chunk = await reader.read()) {
        heard();
        parser.feed(chunk.value);
      }
      throw new Error("the connection closed");
    };

    heard();
    read().catch((error) => subscriber.error(error));
    return () => {
      clearTimeout(watchdog);
      abort.abort();
    };
  });
}

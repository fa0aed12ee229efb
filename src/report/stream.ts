import { type Observable, ReplaySubject, share } from "rxjs";
import type { ProgressReport, Run } from "./schema.js";

/**
 * Reports that can be subscribed to, or read with `for await`. A subscriber gets each one. A loop that falls behind
 * skips to the newest, holds up nobody, and always gets the final one.
 */
export type ReportStream = Observable<ProgressReport> &
  AsyncIterable<ProgressReport> & {
    /** A live source's run, known before its first report. A server or a broker names the run by it. */
    readonly run?: Run | undefined;
  };

/**
 * Shares one subscription to the source. A late subscriber gets the latest report at once. The source is released
 * when the last reader leaves, as `firstValueFrom` does, and a reader who comes after that subscribes to it anew.
 */
export function shareReports(source: Observable<ProgressReport>): ReportStream {
  return toStream(
    source.pipe(share({ connector: () => new ReplaySubject(1), resetOnComplete: false, resetOnError: false })),
  );
}

/** Lets `for await` read the reports. It changes the Observable that it is given. */
export function toStream(reports: Observable<ProgressReport>): ReportStream {
  return Object.assign(reports, { [Symbol.asyncIterator]: () => latest(reports) });
}

async function* latest(reports: Observable<ProgressReport>): AsyncGenerator<ProgressReport, void> {
  const inbox: { report?: ProgressReport; end?: { error?: unknown }; wake?: () => void } = {};
  const post = (news: typeof inbox): void => Object.assign(inbox, news).wake?.();
  const subscription = reports.subscribe({
    next: (report) => post({ report }),
    complete: () => post({ end: {} }),
    error: (error) => post({ end: { error } }),
  });
  try {
    while (inbox.report || !inbox.end) {
      const { report } = inbox;
      inbox.report = undefined;
      if (report) yield report;
      else await new Promise<void>((wake) => Object.assign(inbox, { wake }));
    }
    if ("error" in inbox.end) throw inbox.end.error;
  } finally {
    subscription.unsubscribe();
  }
}

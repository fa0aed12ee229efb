import { type Observable, ReplaySubject, share } from "rxjs";
import type { ProgressReport } from "./schema.js";

/** Reports that any number of readers can subscribe to, or read with `for await`. */
export type ReportStream = Observable<ProgressReport> & AsyncIterable<ProgressReport>;

/**
 * Shares one subscription to the source. A late subscriber gets the latest report at once. A `for await` reader that
 * falls behind skips to the newest report, holds up nobody, and always gets the final one. The source is released
 * when the last reader leaves.
 */
export function shareReports(source: Observable<ProgressReport>): ReportStream {
  const shared = source.pipe(
    share({ connector: () => new ReplaySubject(1), resetOnComplete: false, resetOnError: false }),
  );
  return Object.assign(shared, { [Symbol.asyncIterator]: () => latest(shared) });
}

async function* latest(reports: Observable<ProgressReport>): AsyncGenerator<ProgressReport, void> {
  const inbox: { report?: ProgressReport; end?: () => void; wake?: () => void } = {};
  const post = (news: typeof inbox): void => Object.assign(inbox, news).wake?.();
  const subscription = reports.subscribe({
    next: (report) => post({ report }),
    complete: () => post({ end: () => {} }),
    error: (error) =>
      post({
        end: () => {
          throw error;
        },
      }),
  });
  try {
    for (;;) {
      const { report, end } = inbox;
      inbox.report = undefined;
      if (report) yield report;
      else if (end) return end();
      else await new Promise<void>((wake) => Object.assign(inbox, { wake }));
    }
  } finally {
    subscription.unsubscribe();
  }
}

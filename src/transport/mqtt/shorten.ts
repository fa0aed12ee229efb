import { fits } from "../../core/text.js";
import { headlineOf } from "../../report/headline.js";
import { isAwaited } from "../../report/operation.js";
import { factsOf } from "../../report/run-summary.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { flawOf } from "../../report/standing.js";
import { summarize } from "../../report/summary.js";
import { NOT_CHECKED } from "../../report/vocabulary.js";
import { clipped } from "../../report/words.js";
import type { Envelope } from "./protocol.js";

/** What a packet holds besides the topic, the title and the report. */
const OVERHEAD_BYTES = 250;

/** The envelope as JSON, for a packet that has so many bytes besides its topic. A shortened report says `why`. */
export function payloadOf(envelope: Envelope, bytes: number, why: string): { payload: string; isShortened: boolean } {
  const room = bytes - OVERHEAD_BYTES;
  const whole = JSON.stringify(envelope);
  if (fits(whole, room)) return { payload: whole, isShortened: false };
  // Where room is short, the report's own failures matter more than a list's account of them.
  const all = factsOf(envelope.report);
  const facts = fits(JSON.stringify(all), room / 4) ? all : { dryRun: all.dryRun };
  const wrapping = new TextEncoder().encode(JSON.stringify({ ...envelope, facts, report: 0 })).length;
  const report = shorten(envelope.report, room - wrapping, why);
  return { payload: JSON.stringify({ ...envelope, facts, report }), isShortened: true };
}

/**
 * The report in at most so many bytes of JSON, or as near to that as it can get. The verdict and the counts stay as
 * they are. Failures are kept first, then what is awaited or was held up. The first warning says `why`.
 */
export function shorten(report: ProgressReport, maxBytes: number, why: string): ProgressReport {
  const uncleared = report.operations.filter((it) => !it.clearedBy);
  const byImportance = new Set([
    ...uncleared.filter((it) => flawOf(it, true) === "Failed"),
    ...uncleared.filter((it) => isAwaited(it) && it.cause),
    ...uncleared.filter((it) => isAwaited(it) || flawOf(it) || it.blockedBy),
  ]);
  const summary = summarize(report);
  const notice = `this report is shortened ${why}. In all: ${headlineOf(summary)}`;
  const caveat = summary.unchecked ? [NOT_CHECKED] : [];
  const others = (report.warnings ?? []).filter((it) => it !== NOT_CHECKED);

  const cut = (count: number, length: number): ProgressReport => {
    const clip = (text: string): string => clipped(text, length);
    const brief = ({ message, cause, ...rest }: Operation): Operation => ({
      ...rest,
      dependsOn: [],
      message: message && clip(message),
      cause: cause && { ...cause, message: clip(cause.message), logs: cause.logs?.slice(-count).map(clip) },
    });
    const kept = new Set([...byImportance].slice(0, count));
    return {
      ...report,
      operations: uncleared.filter((it) => kept.has(it)).map(brief),
      errors: report.errors.slice(0, Math.max(1, count)).map(clip),
      warnings: [notice, ...caveat, ...others.slice(0, count >> 1).map(clip)],
    };
  };

  for (let count = Math.max(byImportance.size, 100); count > 0; count = Math.floor(count * 0.7)) {
    for (const length of [Number.POSITIVE_INFINITY, 300]) {
      const shortened = cut(count, length);
      if (fits(JSON.stringify(shortened), maxBytes)) return shortened;
    }
  }
  const least = cut(0, 100);
  // The verdict must arrive, even where the labels alone are more than a packet holds.
  return !least.run || fits(JSON.stringify(least), maxBytes) ? least : { ...least, run: { ...least.run, labels: {} } };
}

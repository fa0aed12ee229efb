import { concat, defer, EMPTY, identity, type Observable, of, takeUntil } from "rxjs";
import { aborted } from "../../core/channel.js";
import { cutShort, DOUBTS } from "../../engine/model/change.js";
import { toReports } from "../../engine/to-reports.js";
import type { Chunk } from "../../io/log/bytes.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, toStream } from "../../report/stream.js";
import { readForecast } from "../channel/given-forecast.js";
import type { ProgressOptions } from "../channel/to-progress-reports.js";
import type { DecodeOptions } from "../log/options.js";
import { recordingFormat } from "../recording/read.js";
import { pace } from "./pace.js";
import { planFirst, plannedInTheEnd } from "./plan-first.js";
import { type ReadOptions, readLog } from "./read-log.js";

/** Options of {@link replayLog}. */
export interface ReplayOptions extends ProgressOptions, DecodeOptions {
  /** Paces the reports by the log's own clock, this many times as fast. Default: no pacing. */
  speed?: number;
  /** Stops the replay. If any of the input was left, the final report is Incomplete. */
  signal?: AbortSignal;
}

/** One input of a replay. */
export interface Log extends Pick<ReadOptions, "file" | "onWarning"> {
  chunks: Observable<Chunk>;
  /** Whether it is still being written. Then operations appear as they are met. */
  live: boolean;
}

/**
 * Replays a whole log, or a recording, in any known format. The first report lists the whole plan, and each reader gets
 * a replay of its own. It is synchronous unless `speed` is given, so a `for await` loop then gets only the final report.
 *
 * A log with no applier output does not throw, as it does in `replayFiles`: it gives an Incomplete report, whose warning
 * says so. Operations have times only if the log has them.
 */
export function replayLog(log: string | Uint8Array, options: ReplayOptions = {}): ReportStream {
  const logs = [{ chunks: of(log), live: false }];
  return toStream(replayLogs(logs, { ...options, formats: [recordingFormat] }));
}

/** Replays logs as consecutive plans. */
export function replayLogs(
  logs: readonly Log[],
  options: Omit<ReplayOptions, "format"> & Pick<ReadOptions, "format" | "formats">,
  verdictsOnly = false,
): Observable<ProgressReport> {
  const { speed, scheduler } = options;
  // After an abort, what has been read of a file is still reported, unless that would take time.
  const stopsAtOnce = speed !== undefined || !logs[0]?.file;
  return defer(() => {
    const forecast = readForecast(options.plan, options);
    const steps = logs.map(({ chunks, live, ...own }, i) => {
      // A replay keeps the log's own times, and a file's verdict cannot depend on how fast it is read.
      const timing = { scheduler: undefined, quietMs: live ? options.quietMs : Number.POSITIVE_INFINITY };
      const read = chunks.pipe(readLog({ ...options, ...own, ...timing, forecast: i === 0 ? forecast : undefined }));
      return live ? read : read.pipe(verdictsOnly ? plannedInTheEnd() : planFirst());
    });
    // After an abort, the last verdict stands only for a single unpaced pipe. Any other input may have had more to show.
    const unread = logs.length > 1 || !logs[0]?.live || speed !== undefined;
    const cutOff = defer(() => (options.signal?.aborted && unread ? of(cutShort(DOUBTS.stopped)) : EMPTY));
    const paced = concat(...steps).pipe(speed === undefined ? identity : pace(speed, scheduler));
    const parts = stopsAtOnce ? [paced.pipe(takeUntil(aborted(options.signal)))] : steps;
    return concat(...parts, cutOff).pipe(toReports(options, verdictsOnly));
  });
}

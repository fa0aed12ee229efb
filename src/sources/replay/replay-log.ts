import { concat, concatWith, defer, EMPTY, identity, type Observable, of, takeUntil } from "rxjs";
import { aborted } from "../../core/channel.js";
import type { Warning } from "../../core/warning.js";
import { cutShort, DOUBTS } from "../../engine/model/change.js";
import { toReports } from "../../engine/to-reports.js";
import type { Chunk } from "../../io/log/bytes.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, toStream } from "../../report/stream.js";
import type { LogFormat } from "../capture/log-format.js";
import { readForecast } from "../channel/given-forecast.js";
import type { ProgressOptions } from "../channel/to-progress-reports.js";
import type { DecodeOptions } from "../log/options.js";
import { recordingFormat } from "../recording/read.js";
import { pace } from "./pace.js";
import { planFirst, plannedInTheEnd } from "./plan-first.js";
import { NEXT_LOG, readLog } from "./read-log.js";

/** Options of {@link replayLog}. */
export interface ReplayOptions extends ProgressOptions, DecodeOptions {
  /** Paces the reports by the log's own clock, this many times as fast. Default: no pacing. */
  speed?: number;
  /** Stops the replay. If any of the input was left, the final report is Incomplete. */
  signal?: AbortSignal;
}

/** One input of a replay. */
export interface Log {
  chunks: Observable<Chunk>;
  /** Whether it is still being written. Then operations appear as they are met. */
  live: boolean;
  onWarning?(warning: Warning): void;
  onUnrecognised(complaint: string): void;
}

/**
 * Replays a whole log, or a recording, in any known format. The first report lists the whole plan, and each reader gets
 * a replay of its own. It is synchronous unless `speed` is given, so a `for await` loop then gets only the final report.
 *
 * A log with no applier output does not throw, as it does in `replayFiles`: it gives an Incomplete report, whose warning
 * says so. Operations have times only if the log has them.
 */
export function replayLog(log: string | Uint8Array, options: ReplayOptions = {}): ReportStream {
  const { onWarning } = options;
  const onUnrecognised = (message: string): void => onWarning?.({ message });
  const logs = [{ chunks: of(log), live: false, onWarning, onUnrecognised }];
  return toStream(replayLogs(logs, [recordingFormat], { ...options, stopsAtOnce: true }));
}

interface LogsOptions extends Omit<ReplayOptions, "format"> {
  format?: string;
  /** Whether an abort also drops what has been read and not yet reported. Default: only if the replay is paced. */
  stopsAtOnce?: boolean;
}

/** Replays logs as consecutive plans. */
export function replayLogs(
  logs: readonly Log[],
  formats: readonly LogFormat[],
  options: LogsOptions,
  verdictsOnly = false,
): Observable<ProgressReport> {
  const { speed, scheduler, stopsAtOnce = speed !== undefined } = options;
  return defer(() => {
    const forecast = readForecast(options.plan, options);
    const steps = logs.map(({ chunks, live, ...listeners }, i) => {
      // A replay keeps the log's own times, and a file's verdict cannot depend on how fast it is read.
      const timing = { scheduler: undefined, quietMs: live ? options.quietMs : Number.POSITIVE_INFINITY };
      const own = { ...timing, ...listeners, formats, forecast: i === 0 ? forecast : undefined };
      const read = readLog(chunks, { ...options, ...own });
      return concat(of(NEXT_LOG), read.pipe(live ? identity : verdictsOnly ? plannedInTheEnd() : planFirst()));
    });
    // After an abort, the last verdict stands only for a single unpaced pipe. Any other input may have had more to show.
    const unread = logs.length > 1 || !logs[0]?.live || speed !== undefined;
    const cutOff = defer(() => (options.signal?.aborted && unread ? of(cutShort(DOUBTS.stopped)) : EMPTY));
    return concat(...steps).pipe(
      pace(speed, scheduler),
      takeUntil(aborted(stopsAtOnce ? options.signal : undefined)),
      concatWith(cutOff),
      toReports(options, verdictsOnly),
    );
  });
}

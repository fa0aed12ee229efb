import { concat, concatWith, defer, EMPTY, identity, type Observable, of, takeUntil } from "rxjs";
import { aborted } from "../../core/channel.js";
import type { Warning } from "../../core/warning.js";
import { cutShort, DOUBTS } from "../../engine/model/change.js";
import { toReports } from "../../engine/to-reports.js";
import type { Chunk } from "../../io/log/bytes.js";
import type { ProgressReport } from "../../report/schema.js";
import type { LogFormat } from "../capture/log-format.js";
import { readForecast } from "../channel/given-plan.js";
import type { ProgressOptions } from "../channel/to-progress-reports.js";
import type { DecodeOptions } from "../log/decode.js";
import { recordingFormat } from "../recording/read.js";
import { pace } from "./pace.js";
import { planFirst } from "./plan-first.js";
import { NEXT_LOG, readLog } from "./read-log.js";

/** Options of {@link replayLog}. */
export interface ReplayOptions extends ProgressOptions, DecodeOptions {
  /** Paces the reports by the log's own clock, this many times as fast. Default: no pacing. */
  speed?: number;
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
 * Replays a whole log, or a recording, in any known format. The first report lists the whole plan. Synchronous unless
 * `speed` is given. A log in which nothing is recognised gives a warning and an Incomplete report.
 */
export function replayLog(log: string | Uint8Array, options: ReplayOptions = {}): Observable<ProgressReport> {
  const { onWarning } = options;
  const onUnrecognised = (message: string): void => onWarning?.({ message });
  return replayLogs([{ chunks: of(log), live: false, onWarning, onUnrecognised }], [recordingFormat], options);
}

/** Replays logs as consecutive plans. */
export function replayLogs(
  logs: readonly Log[],
  formats: readonly LogFormat[],
  options: Omit<ReplayOptions, "format"> & { format?: string; signal?: AbortSignal },
  verdictsOnly = false,
): Observable<ProgressReport> {
  const { speed, scheduler } = options;
  return defer(() => {
    const forecast = readForecast(options.plan, options);
    const steps = logs.map(({ chunks, live, onWarning, onUnrecognised }, i) => {
      // A replay keeps the log's own times, and a file's verdict cannot depend on how fast it is read.
      const timing = { scheduler: undefined, quietMs: live ? options.quietMs : Number.POSITIVE_INFINITY };
      const read = readLog(chunks, {
        ...options,
        ...timing,
        formats,
        forecast: i === 0 ? forecast : undefined,
        onWarning,
        onUnrecognised,
      });
      return concat(of(NEXT_LOG), read.pipe(live ? identity : planFirst()));
    });
    // An earlier verdict stands only if nothing was left to read.
    const unread = logs.length > 1 || !logs[0]?.live || speed !== undefined;
    const cutOff = defer(() => (options.signal?.aborted && unread ? of(cutShort(DOUBTS.stopped)) : EMPTY));
    return concat(...steps).pipe(
      pace(speed, scheduler),
      // Without pacing, each log ends by itself at an abort, once it has passed on what it holds.
      takeUntil(aborted(speed === undefined ? undefined : options.signal)),
      concatWith(cutOff),
      toReports(options, verdictsOnly),
    );
  });
}

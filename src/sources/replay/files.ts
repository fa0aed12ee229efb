import { createReadStream, readFileSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { catchError, defer, type Observable, throwError } from "rxjs";
import { fromChannel } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import { KUSTOMIZATION_FILES, readFolder } from "../../forecasts/folder.js";
import { readText } from "../../io/log/bytes.js";
import { describeSystemError } from "../../io/system.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, toStream } from "../../report/stream.js";
import type { DialectName } from "../../tools/contract/tool.js";
import type { FormatOptions, LogFormat } from "../capture/log-format.js";
import type { Plan } from "../channel/given-forecast.js";
import { kouplelessFormat } from "../koupleless/to-steps.js";
import { maestroFormat } from "../maestro/to-steps.js";
import { recordingFormat } from "../recording/read.js";
import { type Log, type ReplayOptions, replayLogs } from "./replay-log.js";

export const FILE_FORMATS: readonly LogFormat[] = [recordingFormat, maestroFormat, kouplelessFormat];

/** Options of {@link replayFiles}. */
export interface ReplayFilesOptions extends Omit<ReplayOptions, "format">, Pick<FormatOptions, "only"> {
  /** Read this format only. Default: each file is recognised by its content. */
  format?: DialectName | "recording" | "maestro" | "koupleless" | undefined;
}

/**
 * Replays files as consecutive plans, without holding them in memory. `-` is standard input, which, like any pipe, is
 * read as it comes. Errors with an {@link InputError} if a file cannot be read, or holds no applier output; for the
 * latter, `replayLog` gives an Incomplete report instead. Operations have times only if the files have them.
 */
export function replayFiles(paths: readonly string[], options: ReplayFilesOptions = {}): ReportStream {
  return toStream(replayPaths(paths, options));
}

/** As {@link replayFiles}. With `verdictsOnly`, reports that have no verdict are not made, which is faster. */
export function replayPaths(
  paths: readonly string[],
  options: ReplayFilesOptions,
  verdictsOnly = false,
): Observable<ProgressReport> {
  const logs = (): Log[] => paths.map((path) => logAt(path, options));
  return defer(() => replayLogs(logs(), { ...options, formats: FILE_FORMATS }, verdictsOnly));
}

function logAt(path: string, { onWarning }: ReplayFilesOptions): Log {
  const file = path === "-" ? "standard input" : path;
  const stats = path === "-" ? undefined : reading(path, () => statSync(path));
  if (stats?.isDirectory()) throw new InputError(`cannot read ${path}: it is a folder`);
  const chunks = defer(() =>
    fromChannel<Uint8Array>(stats ? createReadStream(path, { highWaterMark: 1 << 20 }) : process.stdin),
  );
  return {
    chunks: chunks.pipe(catchError((error) => throwError(() => unreadable(file, error)))),
    live: !stats?.isFile(),
    onWarning: (warning) => onWarning?.({ ...warning, file }),
    file,
  };
}

/** Reads a value for the `plan` option: a dry run's log, a file of manifests, a folder, or a kustomization. */
export function readPlan(path: string): Plan {
  return reading(path, () => {
    if (statSync(path).isDirectory()) return readFolder(path);
    return KUSTOMIZATION_FILES.includes(basename(path)) ? readFolder(dirname(path)) : readFileSync(path);
  });
}

export function readTextFile(path: string): string {
  return reading(path, () => readText(readFileSync(path)));
}

/** What `read` returns. A failure becomes an InputError that names the path. */
function reading<Result>(path: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw error instanceof InputError ? error : unreadable(path, error);
  }
}

function unreadable(name: string, error: unknown): InputError {
  return new InputError(`cannot read ${name}: ${describeSystemError(error)}`);
}

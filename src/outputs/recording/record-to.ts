import { closeSync, existsSync, fstatSync, ftruncateSync, openSync, rmSync } from "node:fs";
import { defer, finalize, type MonoTypeOperatorFunction, map, Subject, tap } from "rxjs";
import { InputError } from "../../core/limits.js";
import type { WarningOptions } from "../../core/warning.js";
import { describeSystemError, writeAll } from "../../io/system.js";
import type { ProgressReport } from "../../report/schema.js";
import { toRecording } from "./write.js";

/** Options of {@link recordTo}. */
export interface RecordOptions extends WarningOptions {
  /** Replace the file if there is one. */
  overwrite?: boolean;
}

/**
 * Writes a recording of the reports that pass, each before it is passed on. Errors at once if the file exists or cannot
 * be made. A write that fails later ends the recording with a warning, and not the rollout.
 */
export function recordTo(
  path: string,
  { overwrite, onWarning }: RecordOptions = {},
): MonoTypeOperatorFunction<ProgressReport> {
  return (reports) =>
    defer(() => {
      const existed = existsSync(path);
      const fd = open(path, overwrite ? "a" : "wx");
      const copies = new Subject<ProgressReport>();
      // Until there is a report, the header is held: an old file is left as it was and a new one is not kept.
      let held = "";

      const write = (line: string, index: number): void => {
        if (index === 1 && existed && fstatSync(fd).isFile()) ftruncateSync(fd);
        if (index > 0) writeAll(fd, held + line);
        held = index === 0 ? line : "";
      };
      copies.pipe(toRecording(), map(write)).subscribe({
        error: (error) =>
          onWarning?.({ message: `the recording stops here: ${describeSystemError(error)}`, file: path }),
      });

      return reports.pipe(
        tap({ next: (report) => copies.next(report), complete: () => copies.complete() }),
        finalize(() => {
          closeSync(fd);
          if (held && !existed) rmSync(path, { force: true });
        }),
      );
    });
}

function open(path: string, flags: string): number {
  try {
    return openSync(path, flags);
  } catch (error) {
    const exists = (error as NodeJS.ErrnoException).code === "EEXIST";
    const why = exists ? "it exists, and is replaced only with --overwrite" : describeSystemError(error);
    throw new InputError(`cannot record to ${path}: ${why}`);
  }
}

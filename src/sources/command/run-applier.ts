import { constants } from "node:os";
import { map, merge, ReplaySubject, Subject, tap } from "rxjs";
import { attempt } from "../../core/attempt.js";
import { aborted } from "../../core/channel.js";
import { newRun, withRun } from "../../engine/live-run.js";
import { titleOf } from "../../kube/redact/index.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import type { RunOptions } from "./options.js";
import { runCommand } from "./run.js";
import type { Screen } from "./showing.js";

/**
 * Runs a command, with no shell, and reports on it until all that it deployed is live. A script gets stand-ins for
 * kubectl, oc, Helm and kpt on its PATH. The command starts once, with the first subscriber, and is stopped if the last
 * one leaves; trouble with reading its output never stops it. A signal makes the run Incomplete, and a non-zero exit
 * makes it Failed. Errors with an {@link InputError} if the program cannot be started, or a call of it was refused.
 */
export function runApplier(command: readonly string[], options: RunOptions = {}): ReportStream {
  const { signal } = options;
  // A command that is no list is refused by `runCommand`.
  const words = Array.isArray(command) ? command : [];
  const run = newRun(options, titleOf(words), words);
  const leaving = new Subject<NodeJS.Signals>();
  const signalOf = (): NodeJS.Signals =>
    Object.hasOwn(constants.signals, signal?.reason) ? signal?.reason : "SIGTERM";
  const host = { signals: merge(aborted(signal).pipe(map(signalOf)), leaving), screen: screenOf(options.onDiagnostic) };
  const reports = new ReplaySubject<ProgressReport>(1);
  let started = false;
  let stopping: NodeJS.Immediate | undefined;
  const subscribe = (): void => {
    clearImmediate(stopping);
    if (started) return;
    started = true;
    runCommand(command, options, host).pipe(withRun(run, options)).subscribe(reports);
  };
  // With `await firstValueFrom(run); await lastValueFrom(run)` there is no subscriber for a moment. That must not stop
  // the command, so stopping waits one turn of the event loop.
  const unsubscribe = (): void => {
    stopping = setImmediate(() => leaving.next("SIGTERM"));
  };
  return Object.assign(shareReports(reports.pipe(tap({ subscribe, unsubscribe }))), { run });
}

/** The screen under `runApplier`, whose standard output is its own. A listener that throws does not stop the reading. */
function screenOf(onDiagnostic: ((line: string) => void) | undefined): Screen {
  if (!onDiagnostic)
    return { stderr: (bytes) => void process.stderr.write(bytes), afterwards: { stdout: 2, stderr: 2 } };
  const linesOf = (bytes: Uint8Array): string[] => `${Buffer.from(bytes)}`.replace(/\r?\n$/, "").split(/\r?\n/);
  return {
    stderr: (bytes) => linesOf(bytes).forEach((line) => void attempt(() => onDiagnostic(line))),
    afterwards: { stdout: "ignore", stderr: "ignore" },
  };
}

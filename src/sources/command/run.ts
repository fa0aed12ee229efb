import { constants } from "node:os";
import {
  asyncScheduler,
  catchError,
  concat,
  concatMap,
  concatWith,
  defer,
  finalize,
  ignoreElements,
  map,
  merge,
  mergeWith,
  type Observable,
  observeOn,
  of,
  ReplaySubject,
  Subject,
  share,
  tap,
  toArray,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import type { ReportOptions } from "../../engine/state.js";
import { toReports } from "../../engine/to-reports.js";
import { type Child, type ChildOptions, type Exit, startChild } from "../../io/child.js";
import { toEntries } from "../../io/log/entries.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { type DecodeOptions, decodeApplierLog, toEvents } from "../applier/decode.js";
import type { ApplierEvent, EventOf } from "../applier/event.js";
import { forecastFromDryRun } from "../applier/forecast/dry-run.js";
import type { Forecast } from "../applier/forecast/forecast.js";
import { type Plan, readForecast } from "../applier/forecast/plan.js";
import { toSteps } from "../applier/mapping/to-steps.js";
import { diagnosticCleaner } from "./diagnostics.js";
import { asKptInvocation } from "./kpt.js";

/** Options of {@link runApplier}. */
export interface RunOptions extends ReportOptions, DecodeOptions, ChildOptions {
  /** What the command is expected to do. Default: for kpt, what a dry run shows. `false` skips that dry run. */
  plan?: Plan | false;
  /** Stops the command: with the abort's reason if that names a signal, or else with SIGTERM. */
  signal?: AbortSignal;
  /** Gets each line of the command's diagnostics, without object bodies. Default: they go to standard error. */
  onDiagnostic?: (line: string) => void;
  /** Hears how the command ended, just before the final report. */
  onExit?: (exit: Exit) => void;
}

/**
 * Runs a command, with no shell, and reports on its output. `kpt live apply` and `destroy` are asked for JSON with
 * status events. The command starts once, with the first subscriber, and is stopped if the last one leaves. A signal makes
 * the run Incomplete, and a non-zero exit that the output does not explain makes it Failed. Errors with an
 * {@link InputError} if the program cannot be started.
 */
export function runApplier(command: readonly string[], options: RunOptions = {}): ReportStream {
  const { signal } = options;
  const leaving = new Subject<NodeJS.Signals>();
  const signals = aborted(signal).pipe(
    map(() => (Object.hasOwn(constants.signals, signal?.reason) ? signal?.reason : "SIGTERM")),
    mergeWith(leaving),
  );
  const reports = runCommand(command, signals, options).pipe(
    share({
      connector: () => new ReplaySubject(1),
      resetOnComplete: false,
      resetOnError: false,
      resetOnRefCountZero: false,
    }),
  );
  let stopping: NodeJS.Immediate | undefined;
  // `await firstValueFrom(run); await lastValueFrom(run)` leaves for a moment, and is back before the next turn.
  const subscribe = (): void => clearImmediate(stopping);
  const unsubscribe = (): void => {
    stopping = setImmediate(() => leaving.next("SIGTERM"));
  };
  return shareReports(reports.pipe(tap({ subscribe, unsubscribe })));
}

/** Each of `signals` is sent on to the command. */
export function runCommand(
  command: readonly string[],
  signals: Observable<NodeJS.Signals>,
  options: RunOptions,
): Observable<ProgressReport> {
  return defer(() => {
    if (!command[0]) throw new InputError("there is no command to run");
    const kpt = asKptInvocation(command);
    const given = readForecast(options.plan || undefined, options);
    let child: Child | undefined;
    let signalled: NodeJS.Signals | null = null;
    const forwarding = signals.subscribe((signal) => {
      signalled ??= signal;
      child?.stop(signal);
    });

    const rehearse = (rehearsal: string[]): Observable<Forecast | undefined> => {
      child = startChild(rehearsal, options, "ignore");
      const { stdout, stderr, exit } = child;
      return merge(stdout.pipe(decodeApplierLog()), stderr.pipe(ignoreElements())).pipe(
        toArray(),
        concatMap(async (events) => ((await exit).code === 0 ? forecastFromDryRun(events) : undefined)),
        // Whatever went wrong, the real run will say so.
        catchError(() => of(undefined)),
      );
    };

    const perform = (): Observable<ApplierEvent> => {
      child?.stop("SIGKILL");
      child = signalled ? undefined : startChild(kpt?.command ?? command, options, "inherit");
      const exit = async (): Promise<EventOf<"exit">> => {
        const { code, signal } = (await child?.exit) ?? { code: null, signal: signalled };
        options.onExit?.({ code, signal });
        // A command that catches the signal and exits with a code was interrupted all the same.
        return { type: "exit", code, signal: signal ?? signalled };
      };
      const start: ApplierEvent[] = kpt ? [{ type: "start", dryRun: kpt.dryRun, destroy: kpt.destroy }] : [];
      return concat(start, eventsOf(child, defer(exit), command, options));
    };

    const forecast = kpt?.rehearsal && options.plan === undefined && !signalled ? rehearse(kpt.rehearsal) : of(given);
    // The verdict waits for the command's exit, however quiet it is until then.
    const timing = { quietMs: Number.POSITIVE_INFINITY, scheduler: asyncScheduler };
    return forecast.pipe(
      concatMap((forecast) => defer(perform).pipe(toSteps(forecast, timing))),
      toReports(options),
      finalize(() => {
        forwarding.unsubscribe();
        if (!signalled) child?.stop("SIGTERM");
      }),
    );
  });
}

function eventsOf(
  child: Child | undefined,
  exit: Observable<EventOf<"exit">>,
  command: readonly string[],
  options: RunOptions,
): Observable<ApplierEvent> {
  const { onDiagnostic = (line) => console.error(line) } = options;
  const clean = diagnosticCleaner();
  const passOn = (text: string): void => {
    for (const line of clean(text)) onDiagnostic(line);
  };
  // Both pipes can be ready at once. Holding stderr back a turn keeps an error after the output that led to it.
  const streams = child ? [child.stdout, child.stderr.pipe(observeOn(asyncScheduler))] : [];
  return merge(...streams.map((chunks) => chunks.pipe(toEntries(options)))).pipe(
    concatWith(exit),
    toEvents({ ...options, command, onOtherText: passOn, quietMs: Number.POSITIVE_INFINITY }),
    // Our clock has milliseconds, and kpt's does not.
    map((event) => ({ ...event, time: undefined })),
  );
}

import { constants } from "node:os";
import {
  asyncScheduler,
  catchError,
  concat,
  concatMap,
  concatWith,
  defer,
  EMPTY,
  filter,
  finalize,
  from,
  ignoreElements,
  type MonoTypeOperatorFunction,
  map,
  merge,
  mergeWith,
  type Observable,
  of,
  pipe,
  ReplaySubject,
  Subject,
  share,
  tap,
  toArray,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import { messageOf, type Warning } from "../../core/warning.js";
import type { ReportOptions } from "../../engine/state.js";
import { toReports } from "../../engine/to-reports.js";
import { type Child, type ChildOptions, type Exit, startChild } from "../../io/child.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { decodeApplierLog } from "../applier/decode.js";
import { dialectsFor } from "../applier/dialects/index.js";
import type { ApplierEvent } from "../applier/event.js";
import { forecastFromDryRun } from "../applier/forecast/dry-run.js";
import type { Forecast } from "../applier/forecast/forecast.js";
import type { Plan } from "../applier/forecast/plan.js";
import { toSteps } from "../applier/mapping/to-steps.js";
import { asKptInvocation } from "./kpt.js";
import { eventsOf, harmless, type OutputOptions, type PromptOptions } from "./output.js";
import { planFor } from "./planning.js";

/** Options of {@link runApplier}. */
export interface RunOptions extends ReportOptions, OutputOptions, ChildOptions {
  /** What the command is expected to do. Default: for kpt, what a dry run shows. `false` skips that dry run. */
  plan?: Plan | false;
  /** Stops the command: with the abort's reason if that names a signal, or else with SIGTERM. */
  signal?: AbortSignal;
  /** Hears how the command ended, just before the final report. */
  onExit?: (exit: Exit) => void;
}

/**
 * Runs a command, with no shell, and reports on its output. `kpt live apply` and `destroy` are asked for JSON with
 * status events. The command starts once, with the first subscriber, and is stopped if the last one leaves; trouble with
 * reading its output never stops it. A signal makes the run Incomplete, and a non-zero exit that the output does not
 * explain makes it Failed. Errors with an {@link InputError} if the program cannot be started.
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
  given: RunOptions & PromptOptions,
): Observable<ProgressReport> {
  const options = { ...given, onWarning: harmless(given.onWarning) };
  return defer(() => {
    if (!Array.isArray(command))
      throw new InputError('the command is one string; give a list, such as ["kubectl", "apply", "-f", "app.yaml"]');
    if (!command[0]) throw new InputError("there is no command to run");
    // Once the command has started, a wrong option could only be a warning.
    dialectsFor(options.format);
    const kpt = asKptInvocation(command);
    const planned = defer(() => planFor(command, options, (message) => options.onWarning({ message })));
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

    const perform = (forecast: Forecast | undefined): Observable<ProgressReport> => {
      child?.stop("SIGKILL");
      child = signalled ? undefined : startChild(kpt?.command ?? command, options, "inherit");
      const exited = (child?.exit ?? Promise.resolve({ code: null, signal: signalled })).then((exit) => {
        harmless(options.onExit)(exit);
        // A command that catches the signal and exits with a code was interrupted all the same.
        return { type: "exit" as const, code: exit.code, signal: exit.signal ?? signalled };
      });
      exited.catch(() => {});
      const start: ApplierEvent[] = kpt ? [{ type: "start", dryRun: kpt.dryRun, destroy: kpt.destroy }] : [];
      const timing = { quietMs: Number.POSITIVE_INFINITY, scheduler: asyncScheduler };
      return concat(start, eventsOf(command, child, from(exited), options)).pipe(
        // The output is still drained and passed on if the reports fail.
        share({ resetOnRefCountZero: false }),
        toSteps(forecast, timing),
        toReports(options),
        verdictAfter(exited, options.onWarning),
      );
    };

    const forecast = kpt?.rehearsal && options.plan === undefined && !signalled ? rehearse(kpt.rehearsal) : planned;
    return forecast.pipe(
      concatMap(perform),
      finalize(() => {
        forwarding.unsubscribe();
        if (!signalled) child?.stop("SIGTERM");
      }),
    );
  });
}

/**
 * Holds a verdict back until the command has exited, since a script may yet retry. If the reports fail, as past a
 * limit, that is a warning, and the last of them stands. Errors only if the command could not be started.
 */
function verdictAfter(
  exited: Promise<unknown>,
  onWarning: (warning: Warning) => void,
): MonoTypeOperatorFunction<ProgressReport> {
  let verdict: ProgressReport | undefined;
  let failure: string | undefined;
  return pipe(
    filter((report) => {
      verdict = report.outcome === "Running" ? undefined : report;
      return !verdict;
    }),
    catchError((error) => {
      failure = messageOf(error);
      return EMPTY;
    }),
    concatWith(
      defer(() => exited).pipe(
        concatMap(() => {
          if (failure) onWarning({ message: `the reports stopped early, and the command went on: ${failure}` });
          return verdict ? [verdict] : [];
        }),
      ),
    ),
  );
}

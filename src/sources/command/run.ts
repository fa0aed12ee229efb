import { constants } from "node:os";
import {
  defer,
  finalize,
  from,
  map,
  mergeAll,
  mergeWith,
  type Observable,
  ReplaySubject,
  Subject,
  share,
  tap,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import type { ReportOptions } from "../../engine/model/state.js";
import type { ChildOptions, Exit } from "../../io/child.js";
import { parseIgnored } from "../../kube/judgement/ignoring.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { dialectsFor } from "../../tools/index.js";
import type { Plan } from "../channel/given-forecast.js";
import { sharedConnections } from "../cluster/place.js";
import { understand } from "./call.js";
import { startDirect } from "./direct.js";
import { readGivenForecast } from "./given-forecast.js";
import { isObserved, type ObserveOptions } from "./observing.js";
import { harmless, type OutputOptions, type PromptOptions } from "./output.js";
import { guessedPlaces } from "./places.js";
import { startScript } from "./script.js";
import { supervise } from "./supervise.js";

/** Options of {@link runApplier}. */
export interface RunOptions extends ReportOptions, OutputOptions, ObserveOptions, ChildOptions {
  /** What the command is expected to do. Default: from kpt's package and inventory, or kubectl's files. `false`: no plan. */
  plan?: Plan | false;
  /** Stops the command: with the abort's reason if that names a signal, or else with SIGTERM. */
  signal?: AbortSignal;
  /** Hears how the command ended, just before the final report. */
  onExit?: (exit: Exit) => void;
}

/**
 * Runs a command, with no shell, and reports on its output. `kpt live apply` and `destroy` are asked for JSON with
 * status events. An observed script gets stand-ins for kubectl, oc, Helm and kpt on its PATH. The command starts once, with the first subscriber, and is stopped if the last one leaves; trouble with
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
  // With `await firstValueFrom(run); await lastValueFrom(run)` there is no subscriber for a moment. That must not stop
  // the command, so stopping waits one turn of the event loop.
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
    // Wrong options are refused now, since nothing may stop the command once it has started.
    dialectsFor(options.format);
    parseIgnored(options.ignore);

    const signalled = signals.pipe(
      share({ connector: () => new ReplaySubject<NodeJS.Signals>(1), resetOnRefCountZero: true }),
    );
    const stopping = new AbortController();
    const listening = signalled.subscribe(() => stopping.abort());
    const start = async (): Promise<Observable<ProgressReport>> => {
      const call = await understand(command, options);
      const observed = isObserved(options, call !== undefined);
      const context = {
        options,
        observed,
        stopping: stopping.signal,
        connect: sharedConnections(),
        guess: guessedPlaces(options),
      };
      const given = await readGivenForecast(call, context);
      const started = await (call ? startDirect(command, call, given, context) : startScript(command, given, context));
      return supervise(started, context, signalled, () => stopping.abort());
    };
    return from(start()).pipe(
      mergeAll(),
      finalize(() => {
        stopping.abort();
        listening.unsubscribe();
      }),
    );
  });
}

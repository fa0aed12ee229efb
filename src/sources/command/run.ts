import { constants } from "node:os";
import {
  asapScheduler,
  catchError,
  concat,
  concatWith,
  defer,
  EMPTY,
  finalize,
  map,
  merge,
  mergeAll,
  mergeWith,
  type Observable,
  observeOn,
  ReplaySubject,
  Subject,
  share,
  tap,
  throwError,
} from "rxjs";
import { attempt } from "../../core/attempt.js";
import { aborted } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import { messageOf, type Warning } from "../../core/warning.js";
import { newRun, withRun } from "../../engine/live-run.js";
import type { Exit } from "../../io/child.js";
import { startCommand } from "../../io/command.js";
import { titleOf } from "../../kube/redact/index.js";
import { Secrets } from "../../kube/redact/values.js";
import type { ProgressReport } from "../../report/schema.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { Clusters } from "../cluster/clusters.js";
import { liveClusters } from "../cluster/live.js";
import type { DeployNews } from "../cluster/news.js";
import { sharedConnections } from "../cluster/place.js";
import { watchDeploy } from "../cluster/watch.js";
import { parseCall } from "./call/call.js";
import { guessedPlaces } from "./call/places.js";
import type { Followed, WrapperContext } from "./context.js";
import { startDirect } from "./direct.js";
import { readGivenForecast } from "./given-forecast.js";
import { maskSteps } from "./masking.js";
import { type RunOptions, settingsOf } from "./options.js";
import { startScript } from "./script/script.js";
import { outletFor, type Screen, screenOf } from "./showing.js";
import { Stopper } from "./stopping.js";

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
  const signals = aborted(signal).pipe(
    map(() => (Object.hasOwn(constants.signals, signal?.reason) ? signal?.reason : "SIGTERM")),
    mergeWith(leaving),
  );
  const reports = runCommand(command, options, { signals, screen: screenOf(options.onDiagnostic) }).pipe(
    withRun(run, options),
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
  return Object.assign(shareReports(reports.pipe(tap({ subscribe, unsubscribe }))), { run });
}

/** What the process that wraps a command provides. */
export interface Host {
  /** Each asks for the run to end. */
  signals: Observable<NodeJS.Signals>;
  screen: Screen;
  /** Whether the command is to outlast a hang-up. */
  nohup?: boolean;
}

/** `runApplier`, for a host with a screen and signals of its own. Each subscriber starts the command. */
export function runCommand(words: readonly string[], options: RunOptions, host: Host): Observable<ProgressReport> {
  return defer(() => {
    if (!Array.isArray(words))
      throw new InputError('the command is one string; give a list, such as ["kubectl", "apply", "-f", "app.yaml"]');
    if (!words[0]) throw new InputError("there is no command to run");
    const settings = settingsOf(options);
    const secrets = new Secrets();
    secrets.learnCommand(words, settings.process.env ?? process.env);
    // A listener that throws must not stop the reading of the command.
    const onWarning = (it: Warning): void =>
      attempt(() => options.onWarning?.({ ...it, message: secrets.mask(it.message) }));
    const stopper = new Stopper(settings.scheduler, (message) => onWarning({ message }));
    const listening = host.signals.subscribe((signal) => stopper.onSignal(signal));

    const context: WrapperContext = {
      ...{ settings, secrets, onWarning, stopping: stopper.signal, showsStdout: !!host.screen.stdout },
      connect: sharedConnections(),
      guess: guessedPlaces(settings),
      interrupt: () => (stopper.stop() ? "the command" : undefined),
      async start(words, how, call) {
        const outlet = outletFor(host.screen, secrets, settings.reading, call);
        const command = await stopper.start(() => startCommand(words, { ...how, outlet, nohup: host.nohup }));
        command.exit.then((exit) => attempt(() => options.onExit?.(exit)));
        // A command that catches the signal and exits with a code was interrupted all the same.
        const signalOf = ({ signal }: Exit): NodeJS.Signals | null => signal ?? stopper.request?.signal ?? null;
        return { ...command, exit: command.exit.then((it) => ({ type: "exit", code: it.code, signal: signalOf(it) })) };
      },
    };
    const begin = async (): Promise<Observable<ProgressReport>> => {
      const { scheduler, waiting, observes } = settings;
      const { health } = waiting.judging;
      const clusters = observes ? new Clusters(liveClusters(context.connect), { scheduler, health }) : undefined;
      const parsed = await parseCall(words, settings.process);
      // A plugin is a program like any other, and is seen as a script's call would be.
      const call = parsed?.purpose === "unknown" ? undefined : parsed;
      const given = await readGivenForecast(call, context);
      const command = await (call ? startDirect(words, call, given, context) : startScript(words, given, context));
      return reportsOf(command, stopper, clusters, context);
    };
    return defer(begin).pipe(
      mergeAll(),
      finalize(() => {
        stopper.close();
        listening.unsubscribe();
      }),
    );
  });
}

/** One report for the command's steps and the cluster's account, which gets no verdict until both have ended. */
function reportsOf(
  command: Followed,
  stopper: Stopper,
  clusters: Clusters | undefined,
  { settings, secrets, guess, onWarning }: WrapperContext,
): Observable<ProgressReport> {
  let refusal: Error | undefined;
  const ending = async (): Promise<DeployNews[]> => {
    const { code, signal } = await command.exit;
    const end = command.end?.(code) ?? {};
    refusal = end.refusal;
    if (!signal) return [{ ...end, is: "ended", how: stopper.request ? "stopped" : code ? "finished" : "succeeded" }];
    const ended: DeployNews = { ...end, is: "ended", how: "stopped", error: undefined };
    return stopper.request ? [ended] : [{ is: "interrupted", signal }, ended];
  };
  // The stopper may have news while a report is being handed out, and must not break into that.
  const news = merge(
    stopper.news.pipe(observeOn(asapScheduler)),
    concat(command.steps, defer(ending).pipe(mergeAll())),
  );

  return news.pipe(
    watchDeploy({
      ...{ ...settings.waiting, scheduler: settings.scheduler, reports: settings.reports, clusters, guess },
      clean: maskSteps(secrets),
      stop: (limit) => stopper.stop() && stopper.warn(`the command was stopped by ${limit}`),
    }),
    catchError((error) => {
      onWarning({ message: `the reports stopped early, and the command went on: ${messageOf(error)}` });
      return EMPTY;
    }),
    concatWith(defer(() => (refusal ? throwError(() => refusal) : EMPTY))),
  );
}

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
  identity,
  type MonoTypeOperatorFunction,
  merge,
  type Observable,
  of,
  pipe,
  Subject,
  Subscription,
  share,
  tap,
  timer,
} from "rxjs";
import { LONGEST_TIMER_MS, timeOn } from "../../core/time.js";
import { messageOf, type Warning } from "../../core/warning.js";
import type { PlanChange, Step } from "../../engine/model/change.js";
import { toReports } from "../../engine/to-reports.js";
import { startChild } from "../../io/child.js";
import { type ApplierEvent, type EventOf, isWork } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { toSteps } from "../../mapping/to-steps.js";
import type { Operation, ProgressReport } from "../../report/schema.js";
import { formatDuration } from "../../report/words.js";
import { withDebug, withReleasePlans } from "../../tools/helm/wrap.js";
import { PRODUCERS } from "../../tools/index.js";
import { asKptInvocation } from "../../tools/kpt/driver.js";
import { Observer, type ObserverOptions } from "../cluster/observer.js";
import { eventsOf, harmless, type PromptOptions } from "./output.js";
import type { RunOptions } from "./run.js";

export interface Supervision extends RunOptions, PromptOptions {
  forecast: Forecast | undefined;
  observing: Omit<ObserverOptions, "onHopeless"> | undefined;
  /** Each is sent on to the command. */
  signals: Observable<NodeJS.Signals>;
  /** A signal has come already, so the command is not to be started. */
  canceled: boolean;
  onWarning(warning: Warning): void;
}

const WAIT_TIMEOUT_MS = 10 * 60_000;

const step = (...changes: PlanChange[]): Step => ({ time: timeOn(asyncScheduler), changes });

/**
 * Starts the command, and reports on it. Its output and the cluster's observer feed one plan, which is held open until
 * the command has exited and the observer has finished.
 */
export function supervise(command: readonly string[], options: Supervision): Observable<ProgressReport> {
  const { forecast, observing, wait = false, timeoutMs = wait ? WAIT_TIMEOUT_MS : 0 } = options;
  const kpt = asKptInvocation(command);
  const child = options.canceled ? undefined : startChild(kpt?.command ?? withDebug(command), options, "inherit");
  const control = new Subject<Step>();
  const timers = new Subscription();
  let latest: ProgressReport | undefined;
  let running = true;
  /** The signal that the run was first interrupted with, by the user or by us. */
  let stoppedBy: NodeJS.Signals | null = null;
  let unread = false;
  let timedOut = false;

  const giveUp = (message: string, culprits?: Operation[]): void => {
    if (stoppedBy) return;
    stoppedBy = "SIGINT";
    timedOut = !culprits;
    control.next(step({ kind: "give-up", message, culprits }));
    if (running) child?.stop(stoppedBy);
    else observer?.end();
  };
  const onHopeless = (culprits: Operation[]): void => {
    if (options.failFast) giveUp("a wait was hopeless", culprits);
  };
  const observer = observing && new Observer({ ...observing, onHopeless });

  const onSignal = (signal: NodeJS.Signals): void => {
    stoppedBy ??= signal;
    if (running) {
      child?.stop(signal);
      return;
    }
    control.next(step({ kind: "close", doubt: `the wait was ended by ${signal}` }));
    observer?.end();
  };
  timers.add(options.signals.subscribe(onSignal));
  if (timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)
    timers.add(timer(timeoutMs).subscribe(() => giveUp(`timed out after ${formatDuration(timeoutMs)}`)));

  const exited = (child?.exit ?? Promise.resolve({ code: null, signal: stoppedBy })).then((exit) => {
    harmless(options.onExit)(exit);
    // A command that catches the signal and exits with a code was interrupted all the same.
    return { type: "exit" as const, code: exit.code, signal: exit.signal ?? stoppedBy };
  });
  exited.catch(() => {});

  let exit: EventOf<"exit"> | undefined;
  const afterExit = (): void => {
    running = false;
    // Once the command has failed, readiness cannot change the verdict.
    const failed = !!exit?.code && !!latest && latest.counts.failed + latest.errors.length > 0;
    if (wait && !exit?.signal && !stoppedBy && !failed) observer?.decide(!unread);
    else observer?.end(timedOut);
  };

  const link = {};
  const start: ApplierEvent[] = kpt ? [{ type: "start", dryRun: kpt.dryRun, destroy: kpt.destroy }] : [];
  const output = eventsOf(command, child, from(exited), { ...options, link }).pipe(
    // The output is still drained and passed on if the reports fail.
    share({ resetOnRefCountZero: false }),
    observing ? withReleasePlans(command, { ...observing, wait }) : identity,
    wait && forecast ? standInFor(forecast, () => (unread = true)) : identity,
    tap((event) => {
      if (event.type === "exit") exit = event;
    }),
  );
  const applier = concat(start, output).pipe(
    toSteps(PRODUCERS, {
      forecast,
      link,
      quietMs: Number.POSITIVE_INFINITY,
      scheduler: asyncScheduler,
      checkedLater: wait,
    }),
    tap({ complete: afterExit }),
  );
  const sources = merge(observer?.steps ?? EMPTY, applier).pipe(tap({ complete: () => control.complete() }));

  return concat(
    of(step({ kind: "hold" })),
    merge(control, sources),
    defer(() => of(step({ kind: "release" }))),
  ).pipe(
    toReports(options),
    tap((report) => {
      latest = report;
      observer?.see(report);
    }),
    verdictAfter(exited, options.onWarning),
    finalize(() => {
      timers.unsubscribe();
      if (!stoppedBy) child?.stop("SIGTERM");
    }),
  );
}

/** If a command exits with 0 and none of its output was read, that stands for having applied the whole plan. */
function standInFor(forecast: Forecast, onUsed: () => void): MonoTypeOperatorFunction<ApplierEvent> {
  let heard = false;
  return concatMap((event): ApplierEvent[] => {
    heard ||= isWork(event);
    if (event.type !== "exit" || heard || event.code !== 0 || event.signal || forecast.unasked) return [event];
    onUsed();
    const message =
      "the command's output is not in a format that is read, so only the readiness of the plan's objects was checked";
    const applies = forecast
      .objects()
      .map((identifier): ApplierEvent => ({ type: "apply", producer: "kubectl", identifier, operation: "Successful" }));
    return [...applies, { type: "warning", message }, event];
  });
}

/**
 * If the reports fail, as past a limit, that is a warning, and their verdict is held back until the command has
 * exited. Errors only if the command could not be started.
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

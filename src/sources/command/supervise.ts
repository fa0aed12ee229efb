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
  type MonoTypeOperatorFunction,
  merge,
  type Observable,
  of,
  pipe,
  Subject,
  Subscription,
  tap,
  timer,
} from "rxjs";
import { LONGEST_TIMER_MS } from "../../core/time.js";
import { messageOf, type Warning } from "../../core/warning.js";
import type { Culprit, Step } from "../../engine/model/change.js";
import { step } from "../../engine/model/live-step.js";
import { toReports } from "../../engine/to-reports.js";
import type { Access } from "../../io/kubernetes/access.js";
import { parseIgnored } from "../../kube/judgement/ignoring.js";
import type { EventOf } from "../../mapping/event.js";
import type { ProgressReport } from "../../report/schema.js";
import { flawOf } from "../../report/standing.js";
import { formatDuration } from "../../report/words.js";
import type { Cluster, ClusterSettings } from "../cluster/cluster.js";
import { LiveCluster } from "../cluster/live.js";
import { DEFAULT_LIMIT_MS, Observer } from "../cluster/observer.js";
import type { Place } from "../cluster/place.js";
import type { PlacedStep, Started, WrapperContext } from "./context.js";
import { Following } from "./following.js";
import { harmless } from "./output.js";

/**
 * Reports on a command that has been started. Its steps and the cluster's observer feed one report, which gets no
 * verdict until the command has exited and the observer has finished. Each of `signals` is sent on to the command.
 */
export function supervise(
  started: Started,
  context: WrapperContext,
  signals: Observable<NodeJS.Signals>,
  onGivingUp: () => void,
): Observable<ProgressReport> {
  const { child } = started;
  const { options } = context;
  const { wait = false, settleMs: settle, logs = false, health, scheduler = asyncScheduler } = options;
  const control = new Subject<Step>();
  const timers = new Subscription();
  let latest: ProgressReport | undefined;
  let running = true;
  /** The signal that the run was first interrupted with, by the user or by us. */
  let stoppedBy: NodeJS.Signals | null = null;
  let gaveUp: "late" | "hopeless" | undefined;

  const giveUp = (message: string, culprits?: Culprit[]): void => {
    if (stoppedBy) return;
    [stoppedBy, gaveUp] = ["SIGINT", culprits ? "hopeless" : "late"];
    onGivingUp();
    control.next(step({ kind: "give-up", message, culprits }));
    if (running || !culprits) {
      const what = running ? "the command was stopped" : "the wait was ended";
      control.next(step({ kind: "warning", message: `${what} by ${culprits ? "--fail-fast" : limitName}` }));
    }
    if (running) child?.stop(stoppedBy);
    else following?.end(false);
  };
  const onHopeless = (culprits: Culprit[]): void => {
    const current = culprits.filter((it) => following?.isOpen(it));
    if (options.failFast && current.length > 0) giveUp("a wait was hopeless", current);
  };
  const open = (access: Access | Error, settings: ClusterSettings): Cluster =>
    new LiveCluster(() => context.connect(access), settings);
  const observer = context.observed
    ? new Observer({ open, scheduler, settle, logs, health, ignores: parseIgnored(options.ignore), onHopeless })
    : undefined;
  const following = observer && new Following(observer, context.guess, wait);

  const limitMs = options.timeoutMs ?? (wait ? DEFAULT_LIMIT_MS : 0);
  const limitName = `${options.timeoutMs === undefined ? "the default " : ""}--timeout of ${formatDuration(limitMs)}`;
  const timeOut = (): void => giveUp(`timed out after ${formatDuration(limitMs)}`);
  const startLimit = (): void => {
    if (limitMs > 0 && limitMs <= LONGEST_TIMER_MS)
      timers.add(
        timer(limitMs, scheduler)
          .pipe(concatMap(() => (running || !observer ? of(null) : observer.lastChance())))
          .subscribe(timeOut),
      );
  };
  // Stopping a deploy that is within its own time can undo it: Helm's `--atomic` uninstalls a first release.
  const limitsCommand = options.timeoutMs !== undefined || started.stoppable;
  if (limitsCommand) startLimit();

  const onSignal = (signal: NodeJS.Signals): void => {
    stoppedBy ??= signal;
    if (running) {
      child?.stop(signal);
      return;
    }
    control.next(step({ kind: "close", doubt: `the wait was ended by ${signal}` }));
    following?.end(false);
  };
  timers.add(signals.subscribe(onSignal));

  let exit: EventOf<"exit"> | undefined;
  const exited = (child?.exit ?? Promise.resolve({ code: null, signal: stoppedBy })).then((it) => {
    harmless(options.onExit)(it);
    // A command that catches the signal and exits with a code was interrupted all the same.
    exit = { type: "exit", code: it.code, signal: it.signal ?? stoppedBy };
    return exit;
  });
  exited.catch(() => {});

  const afterExit = (): void => {
    running = false;
    const [code, signal] = [exit?.code, exit?.signal ?? stoppedBy];
    // Each seen call has closed its own plan, so the exit of the script around them must be reported here.
    if (signal && !gaveUp && sawCalls)
      control.next(step({ kind: "doubt", message: `the command was ended by ${signal}` }));
    else if (code && !gaveUp && sawCalls && !hasFailed(latest))
      control.next(step({ kind: "error", message: `the command exited with code ${code}` }));
    if (!limitsCommand) startLimit();
    // Once the command has failed, readiness cannot change the verdict.
    if (wait && !signal && !(code && hasFailed(latest))) following?.decide(started.vouches());
    else following?.end(gaveUp === "late");
  };

  let place: Place | undefined;
  let sawCalls = false;
  const sources = merge(observer?.steps ?? EMPTY, started.steps(exited).pipe(tap({ complete: afterExit }))).pipe(
    tap({ complete: () => control.complete() }),
  );
  const steps: Observable<PlacedStep> = concat(
    of(step({ kind: "hold" })),
    merge(control, sources),
    defer(() => of(step({ kind: "release" }))),
  );
  return steps.pipe(
    tap((it: PlacedStep) => {
      ({ place } = it);
      sawCalls ||= it.side !== undefined;
    }),
    toReports(options),
    tap((report) => {
      latest = report;
      following?.see(report, place);
    }),
    verdictAfter(exited, options.onWarning),
    finalize(() => {
      timers.unsubscribe();
      if (!stoppedBy) child?.stop("SIGTERM");
    }),
  );
}

function hasFailed(report: ProgressReport | undefined): boolean {
  return (
    !!report && (report.errors.length > 0 || report.operations.some((it) => flawOf(it) === "Failed" && !it.clearedBy))
  );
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

import {
  asyncScheduler,
  concat,
  defer,
  map,
  merge,
  NEVER,
  type Observable,
  of,
  Subject,
  switchMap,
  takeUntil,
  tap,
  timer,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { LONGEST_TIMER_MS } from "../../core/time.js";
import type { Step } from "../../engine/model/change.js";
import { step } from "../../engine/model/live-step.js";
import { toReports } from "../../engine/to-reports.js";
import { type Identifier, refOf } from "../../kube/identity.js";
import { parseIgnored } from "../../kube/judgement/ignoring.js";
import { parseSelector } from "../../kube/selector.js";
import { type ReportStream, shareReports } from "../../report/stream.js";
import { formatDuration } from "../../report/words.js";
import { DEFAULT_LIMIT_MS, Observer } from "../cluster/observer.js";
import type { WaitedFor } from "../cluster/wait.js";
import { choose } from "./choose.js";
import { checkOptions, type StatusOptions } from "./options.js";
import { type Origin, originOf } from "./origin.js";

/**
 * Judges what is in a cluster now, or in a dump of one, as `runApplier` judges a deploy. It only reads. Each object is
 * one `TrackReadiness`: one with a cause is Failed, and one that is merely on its way makes the outcome Incomplete.
 * Errors with an {@link InputError} if the options, the kubeconfig or a file are wrong.
 */
export function checkStatus(options: StatusOptions = {}): ReportStream {
  const steps = defer(() => {
    checkOptions(options);
    parseSelector(options.selector ?? "");
    return originOf(options);
  }).pipe(
    switchMap((origin) => stepsOf(origin, options)),
    takeUntil(aborted(options.signal)),
  );
  return shareReports(steps.pipe(toReports(options)));
}

function stepsOf(origin: Origin, options: StatusOptions): Observable<Step> {
  const { wait = false, logs = false, scheduler = asyncScheduler, timeoutMs = DEFAULT_LIMIT_MS } = options;
  const observer = new Observer({
    ...{ scheduler, logs, health: options.health, ignores: parseIgnored(options.ignore) },
    ...{ once: !wait, everywhere: origin.namespace === "" },
    // One look cannot see whether readiness lasts. A dump's clock may be that of a restart long ago.
    settle: wait ? options.settleMs : { restarts: origin.connection ? 1 : 3 },
    open: (_, settings) => origin.open(settings),
  });
  const began = scheduler.now();
  const awaited = (object: Identifier): WaitedFor => ({
    operation: { ...refOf(object), scope: origin.scope, id: "", type: "TrackReadiness", iteration: 0 },
    absence: false,
    place: { access: origin.site, namespaceKnown: true, clusterKnown: true, began },
  });

  const chosen = choose(options, origin, observer).pipe(
    switchMap(({ objects, remarks }) =>
      of(step({ kind: "hold" }, { kind: "open", planned: true }, ...remarks)).pipe(
        tap({ complete: () => observer.decide(objects.map(awaited), true) }),
      ),
    ),
  );
  const limit = wait && timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS ? timer(timeoutMs, scheduler) : NEVER;
  const timedOut = limit.pipe(
    switchMap(() => observer.lastChance()),
    map(() => step({ kind: "give-up", message: `timed out after ${formatDuration(timeoutMs)}` })),
    tap(() => observer.end()),
  );
  const over = new Subject<void>();
  return concat(
    merge(observer.steps.pipe(tap({ complete: () => over.next() })), chosen, timedOut.pipe(takeUntil(over))),
    defer(() => of(step({ kind: "release" }))),
  );
}

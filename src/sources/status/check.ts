import {
  asapScheduler,
  asyncScheduler,
  concatMap,
  defaultIfEmpty,
  defer,
  finalize,
  from,
  map,
  merge,
  type Observable,
  observeOn,
  Subject,
  switchMap,
  takeUntil,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { timeOn } from "../../core/time.js";
import { liveStream } from "../../engine/live-run.js";
import type { PlanChange } from "../../engine/model/change.js";
import type { Identifier } from "../../kube/identity.js";
import { parseSelector } from "../../kube/selector.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { Answers } from "../cluster/answers.js";
import { Clusters } from "../cluster/clusters.js";
import type { DeployNews } from "../cluster/news.js";
import { type Waiting, waitingOf } from "../cluster/options.js";
import { type WaitedFor, waitedFor } from "../cluster/wait.js";
import { watchDeploy } from "../cluster/watch.js";
import { choose } from "./choose.js";
import { checkOptions, type StatusOptions } from "./options.js";
import { type Origin, originOf } from "./origin.js";
import { revisionOf, type SoughtRevision } from "./revision.js";

/**
 * Judges what is in a cluster now, or in a dump of one, as `runApplier` judges a deploy. It only reads. Each object is
 * one `TrackReadiness`: one with a cause is Failed, and one that is merely on its way makes the outcome Incomplete.
 * Errors with an {@link InputError} if the options, the kubeconfig or a file are wrong.
 */
export function checkStatus(options: StatusOptions = {}): ReportStream {
  return liveStream(
    defer(() => {
      checkOptions(options);
      parseSelector(options.selector ?? "");
      const ended = new AbortController();
      const revision = options.revision === undefined ? undefined : revisionOf(options.revision, options, ended.signal);
      return from(Promise.all([originOf(options), revision])).pipe(
        switchMap(([origin, revision]) => reportsOf(origin, revision, options)),
        finalize(() => ended.abort()),
      );
    }),
    options.from === undefined ? options : withoutDuration(options),
    ["status", ...(options.objects ?? [])].join(" "),
  );
}

/** A dump shows one moment, and the time that it takes to read is no deploy's. So its run ends when it starts. */
function withoutDuration(options: StatusOptions): Parameters<typeof liveStream>[1] {
  const start = options.startedAt ? Date.parse(options.startedAt) : (options.scheduler ?? asyncScheduler).now();
  return { ...options, scheduler: { now: () => start } };
}

function reportsOf(
  origin: Origin,
  revision: SoughtRevision | undefined,
  options: StatusOptions,
): Observable<ProgressReport> {
  const { wait = false, scheduler = asyncScheduler, health, maxOperations, maxMessageBytes } = options;
  const ofGit = new Answers(scheduler, () => clusters.changed.next());
  const clusters: Clusters = new Clusters(origin.open, {
    kinshipOf:
      revision && ((commit) => ofGit.to(commit, () => revision.kinshipOf(commit).then((value) => ({ value })))),
    ...{ scheduler, health },
    ...{ once: !wait, everywhere: origin.namespace === "" },
  });
  const place = { access: origin.site, namespaceKnown: true, clusterKnown: true, began: scheduler.now() };
  const awaited = (object: Identifier): WaitedFor => ({
    ...waitedFor(object, origin.scope, place),
    asFound: wait,
    sought: revision?.sought,
  });
  const step = (...changes: PlanChange[]): DeployNews => ({ is: "step", step: { time: timeOn(scheduler), changes } });

  const timedOut = new Subject<void>();
  const interrupted = aborted(options.signal).pipe(map((): DeployNews => ({ is: "interrupted" })));
  const chosen = choose(options, origin, clusters, revision).pipe(
    concatMap(({ objects, remarks }): DeployNews[] => [
      step({ kind: "open", planned: true }, ...remarks),
      { is: "chosen", objects: objects.map(awaited) },
    ]),
    // The time limit passes while the run is changing its phase, and the end must not break into that.
    takeUntil(merge(timedOut.pipe(observeOn(asapScheduler)), interrupted)),
    defaultIfEmpty<DeployNews, DeployNews>({ is: "ended", how: "stopped" }),
  );
  return merge(interrupted, chosen).pipe(
    watchDeploy({
      ...waitingFor(origin, options),
      ...{ scheduler, clusters, reports: { maxOperations, maxMessageBytes } },
      guess: () => place,
      stop: () => timedOut.next(),
    }),
  );
}

function waitingFor({ connection }: Origin, options: StatusOptions): Waiting {
  const waiting = waitingOf(options.wait ? options : { ...options, timeoutMs: 0, failFast: false }, true);
  // One look cannot see whether readiness lasts. A dump's clock may be that of a restart long ago.
  const settle = options.wait ? options.settleMs : { restarts: connection ? 1 : 3 };
  // Only a revision that is going out can mend a failure that is already there.
  const letsMend = !!options.wait && !!options.revision;
  return { ...waiting, judging: { ...waiting.judging, settle, letsMend, isLastLook: !options.wait } };
}

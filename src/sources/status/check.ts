import { asyncScheduler, concatMap, defaultIfEmpty, defer, finalize, type Observable, takeUntil } from "rxjs";
import { timeOn } from "../../core/time.js";
import { liveStream } from "../../engine/live-run.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { Answers } from "../cluster/answers.js";
import { Clusters } from "../cluster/clusters.js";
import { type DeployNews, stopsOf } from "../cluster/news.js";
import { type Waiting, waitingOf } from "../cluster/options.js";
import { waitedFor } from "../cluster/wait.js";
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
  const reports = defer(() => {
    checkOptions(options);
    const ended = new AbortController();
    const revision = options.revision === undefined ? undefined : revisionOf(options.revision, options, ended.signal);
    return defer(() => Promise.all([originOf(options), revision])).pipe(
      concatMap(([origin, revision]) => reportsOf(origin, revision, options)),
      finalize(() => ended.abort()),
    );
  });
  // A dump shows one moment, and the time that it takes to read is no deploy's. So its run ends when it starts.
  const start = options.startedAt ? Date.parse(options.startedAt) : (options.scheduler ?? asyncScheduler).now();
  const scheduler = options.from === undefined ? options.scheduler : { now: () => start };
  return liveStream(reports, { ...options, scheduler }, ["status", ...(options.objects ?? [])].join(" "));
}

function reportsOf(
  origin: Origin,
  revision: SoughtRevision | undefined,
  options: StatusOptions,
): Observable<ProgressReport> {
  const { wait = false, scheduler = asyncScheduler, health, maxOperations, maxMessageBytes } = options;
  const ofGit = new Answers(scheduler, () => clusters.changed.next());
  const kinshipOf = revision && ((id: string) => ofGit.to(id, async () => ({ value: await revision.kinshipOf(id) })));
  const everywhere = origin.namespace === "";
  const clusters: Clusters = new Clusters(origin.open, { scheduler, health, once: !wait, everywhere, kinshipOf });
  const place = { access: origin.site, namespaceKnown: true, clusterKnown: true, began: scheduler.now() };
  const terms = { asFound: wait, sought: revision?.sought };
  const reports = { maxOperations, maxMessageBytes };
  const { stopped, ...stops } = stopsOf(options.signal);
  return choose(options, origin, clusters, revision).pipe(
    concatMap(({ objects, remarks }): DeployNews[] => [
      { is: "step", step: { time: timeOn(scheduler), changes: [{ kind: "open", planned: true }, ...remarks] } },
      { is: "chosen", objects: objects.map((it) => ({ ...waitedFor(it, origin.scope, place), ...terms })) },
    ]),
    takeUntil(stopped),
    defaultIfEmpty<DeployNews, DeployNews>({ is: "ended", how: "stopped" }),
    watchDeploy({ ...waitingFor(origin, options), ...stops, scheduler, clusters, reports, guess: () => place }),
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

/** Follows a deploy that a program makes by itself, with no child process. */

import {
  asapScheduler,
  asyncScheduler,
  catchError,
  concat,
  endWith,
  map,
  merge,
  type Observable,
  type ObservableInput,
  type OperatorFunction,
  observeOn,
  of,
  pipe,
  Subject,
  startWith,
  takeUntil,
} from "rxjs";
import { aborted } from "../../core/channel.js";
import { liveStream, type RunDetails } from "../../engine/live-run.js";
import type { Step } from "../../engine/model/change.js";
import type { ChildOptions } from "../../io/child.js";
import { type ClientOptions, readAccess } from "../../io/kubernetes/access.js";
import { exactKey, refOf } from "../../kube/identity.js";
import { changedAt, type KubeObject } from "../../kube/objects.js";
import { Secrets } from "../../kube/redact/values.js";
import type { ApplierEvent } from "../../mapping/event.js";
import { toSteps } from "../../mapping/to-steps.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { PRODUCERS } from "../../tools/index.js";
import { readForecast } from "../channel/given-forecast.js";
import { serverMessageOf, toApplierEvents } from "../channel/items.js";
import { readChannel } from "../channel/readings.js";
import type { FromApplierOptions } from "../channel/to-progress-reports.js";
import { Clusters } from "../cluster/clusters.js";
import { liveClusters } from "../cluster/live.js";
import type { DeployNews } from "../cluster/news.js";
import { type JudgingOptions, waitingOf } from "../cluster/options.js";
import { watchDeploy } from "../cluster/watch.js";
import type { Actor } from "../cluster/work.js";
import { maskSteps } from "../command/masking.js";
import { readGiven } from "./given.js";

/** Options of {@link trackObjects} and {@link trackApplier}. */
export interface TrackOptions
  extends FromApplierOptions,
    ClientOptions,
    JudgingOptions,
    RunDetails,
    Pick<ChildOptions, "env"> {
  /** Once the input has ended, wait until all that was applied is live and all that was deleted is gone. Default: true. */
  wait?: boolean;
  /** Releases the input, and fails what is awaited. By default only the wait has a limit, of ten minutes. 0 is never. */
  timeoutMs?: number;
  /** `false` goes on waiting although a cause is hopeless. */
  failFast?: boolean;
}

/** What the reading of the input tells the judging of it. */
interface Deploy {
  secrets: Secrets;
  /** The objects as they were written, by their exact keys. */
  given: Map<string, KubeObject>;
}

/** An apply that changes nothing returns the time of an earlier write. One that is older than this is not the deploy's. */
const RECENT_WRITE_MS = 2 * 60_000;

/**
 * Reports on objects that you have written, until all are live. Give each as the API server returned it: it is held to
 * that uid and generation, so a rollback or a replacement is not Succeeded, even before the first look. If the input
 * throws, the outcome is Failed. Errors with an {@link InputError} if an option or the kubeconfig is wrong.
 */
export function trackObjects(
  objects: Iterable<object> | AsyncIterable<object> | Observable<object>,
  options: TrackOptions = {},
): ReportStream {
  const group = { type: "action-group", groupName: "apply-0", action: "Apply" } as const;
  return track(objects, options, ({ secrets, given }) =>
    pipe(
      map((item): ApplierEvent => {
        const { identifier, object, manifest } = readGiven(item as object);
        secrets.learnManifests([manifest]);
        given.set(exactKey(refOf(identifier)), object);
        return { type: "apply", groupName: group.groupName, identifier, operation: "Successful" };
      }),
      startWith<ApplierEvent, ApplierEvent[]>(
        { type: "init", actionGroups: [{ name: group.groupName, action: "Apply", identifiers: [] }] },
        { ...group, status: "Started" },
      ),
      endWith<ApplierEvent, ApplierEvent[]>({ ...group, status: "Finished" }),
    ),
  );
}

/**
 * As `fromApplier`, but the cluster gives the applier's waits their causes, and decides whether all is live once the
 * channel has ended. It fails and errors as {@link trackObjects} does.
 */
export function trackApplier(channel: ObservableInput<unknown>, options: TrackOptions = {}): ReportStream {
  return track(channel, options, () => (items) => items);
}

function track(
  input: ObservableInput<unknown>,
  options: TrackOptions,
  toItems: (deploy: Deploy) => OperatorFunction<unknown, unknown>,
): ReportStream {
  const { scheduler = asyncScheduler, wait = true, signal, kubeconfig, context, namespace, health } = options;
  const { secrets, given }: Deploy = { secrets: new Secrets(), given: new Map() };
  const timedOut = new Subject<void>();
  // The time limit passes while a report is being handed out, and must not break into that.
  const stopped = merge(aborted(signal), timedOut.pipe(observeOn(asapScheduler)));

  const read = (items: Observable<unknown>): Observable<Step> => {
    const forecast = readForecast(options.plan, { ...options, secrets });
    const reading = { ...options, scheduler, forecast, link: {}, checkedLater: wait };
    return items.pipe(
      toItems({ secrets, given }),
      catchError((error) => of({ type: "error", error: serverMessageOf(error), fatal: true })),
      takeUntil(stopped),
      toApplierEvents(reading),
      toSteps(PRODUCERS, reading),
    );
  };

  const judge = (steps: Observable<Step>): Observable<ProgressReport> => {
    const waiting = waitingOf(options, wait);
    const access = readAccess({ kubeconfig, context, namespace }, options);
    const clusters = new Clusters(liveClusters(), { scheduler, health });
    const { began } = clusters.settings;
    const scope = {
      ...(kubeconfig && typeof kubeconfig === "string" && { kubeconfig }),
      ...(access.context && { context: access.context }),
    };
    const place = { access, namespaceKnown: !!namespace, clusterKnown: true, began, scope };
    const actor: Actor = {
      versionOf(operation) {
        const object = given.get(exactKey(operation));
        // The deploy began with its first write, which may have come before this call.
        if (object && changedAt(object) > began - RECENT_WRITE_MS)
          clusters.settings.began = Math.min(clusters.settings.began, changedAt(object));
        return object;
      },
    };
    const news = merge(
      aborted(signal).pipe(map((): DeployNews => ({ is: "interrupted" }))),
      concat(
        steps.pipe(map((step): DeployNews => ({ is: "step", step, actor }))),
        of<DeployNews>({ is: "ended", how: "finished" }),
      ),
    );
    return news.pipe(
      watchDeploy({
        ...{ ...waiting, scheduler, clusters, reports: options, clean: maskSteps(secrets) },
        guess: () => place,
        stop: () => timedOut.next(),
      }),
    );
  };
  return liveStream(readChannel(input, read, judge), options, "deploy");
}

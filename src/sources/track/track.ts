/** Follows a deploy that a program makes by itself, with no child process. */

import { asyncScheduler, catchError, concat, map, type Observable, type ObservableInput, of, takeUntil } from "rxjs";
import { InputError } from "../../core/limits.js";
import { liveStream, type RunDetails } from "../../engine/live-run.js";
import type { Step } from "../../engine/model/change.js";
import type { ChildOptions } from "../../io/child.js";
import type { ClientOptions } from "../../io/kubernetes/access.js";
import { exactKey, type Identifier, refOf } from "../../kube/identity.js";
import { groupOfKind } from "../../kube/names.js";
import { changedAt, type KubeObject, readObject } from "../../kube/objects.js";
import { Secrets } from "../../kube/redact/values.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { ProgressReport } from "../../report/schema.js";
import type { ReportStream } from "../../report/stream.js";
import { serverMessageOf } from "../channel/items.js";
import { type FromApplierOptions, readChannel, readItems } from "../channel/to-progress-reports.js";
import { Clusters } from "../cluster/clusters.js";
import { liveClusters } from "../cluster/live.js";
import { type DeployNews, stopsOf } from "../cluster/news.js";
import { type JudgingOptions, waitingOf } from "../cluster/options.js";
import { reachedBy } from "../cluster/place.js";
import { watchDeploy } from "../cluster/watch.js";
import type { Actor } from "../cluster/work.js";
import { maskSteps } from "../command/masking.js";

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

const APPLY = { type: "action-group", groupName: "apply-0", action: "Apply" } as const;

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
  return track(objects, options, "objects");
}

/**
 * As `fromApplier`, but the cluster gives the applier's waits their causes, and decides whether all is live once the
 * channel has ended. It fails and errors as {@link trackObjects} does.
 */
export function trackApplier(channel: ObservableInput<unknown>, options: TrackOptions = {}): ReportStream {
  return track(channel, options, "events");
}

function track(input: ObservableInput<unknown>, options: TrackOptions, holds: "objects" | "events"): ReportStream {
  const { scheduler = asyncScheduler, wait = true, namespace, health } = options;
  const secrets = new Secrets();
  /** The objects as they were written, by their exact keys. */
  const given = new Map<string, KubeObject>();
  const { stopped, ...stops } = stopsOf(options.signal);

  const asApplies = (objects: Observable<unknown>): Observable<ApplierEvent> =>
    concat<ApplierEvent[]>(
      of({ type: "init", actionGroups: [{ name: APPLY.groupName, action: "Apply", identifiers: [] }] }),
      of({ ...APPLY, status: "Started" }),
      objects.pipe(
        map((item) => {
          const { identifier, manifest } = readGiven(item);
          given.set(exactKey(refOf(identifier)), readObject(manifest, identifier));
          secrets.learnManifests([manifest]);
          return { type: "apply", groupName: APPLY.groupName, identifier, operation: "Successful" };
        }),
      ),
      of({ ...APPLY, status: "Finished" } as const),
    );

  const read = (items: Observable<unknown>): Observable<Step> => {
    const untilStopped = (holds === "objects" ? asApplies(items) : items).pipe(
      catchError((error) => of({ type: "error", error: serverMessageOf(error), fatal: true })),
      takeUntil(stopped),
    );
    return readItems(untilStopped, { ...options, scheduler, secrets, checkedLater: wait });
  };

  const judge = (steps: Observable<Step>): Observable<ProgressReport> => {
    const waiting = waitingOf(options, wait);
    const { access, scope } = reachedBy(options);
    const clusters = new Clusters(liveClusters(), { scheduler, health });
    const { began } = clusters.settings;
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
    const news = steps.pipe(map((step): DeployNews => ({ is: "step", step, actor })));
    const settings = { ...waiting, ...stops, scheduler, clusters, reports: options, clean: maskSteps(secrets) };
    return concat(news, of<DeployNews>({ is: "ended", how: "finished" })).pipe(
      watchDeploy({ ...settings, guess: () => place }),
    );
  };
  return liveStream(readChannel(input, read, judge), options, "deploy");
}

/** Which object the API server has returned, and its plain JSON. Throws an {@link InputError} if that cannot be told. */
function readGiven(item: unknown): { identifier: Identifier; manifest: object } {
  // A client's typed classes hold times as Dates, and the items of a list tell their kind only by their class.
  const plain = Object(JSON.parse(JSON.stringify(item ?? null)));
  const kind = plain.kind ?? /V\d+(?:(?:alpha|beta)\d+)?([A-Z]\w+)$/.exec(item?.constructor?.name ?? "")?.[1];
  const { name, namespace, managedFields } = Object(plain.metadata);
  if (typeof kind !== "string" || typeof name !== "string")
    throw new InputError("an object has no kind or no name: give each as the API server returned it");
  const apiVersion: string | undefined = plain.apiVersion ?? managedFields?.[0]?.apiVersion;
  const [version, named = ""] = apiVersion?.split("/").reverse() ?? [];
  const group = apiVersion ? named : (groupOfKind(kind) ?? "");
  return { identifier: { group, version, kind, name, namespace }, manifest: { ...plain, kind } };
}

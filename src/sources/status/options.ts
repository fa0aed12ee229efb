import type { SchedulerLike } from "rxjs";
import { InputError, type Limits } from "../../core/limits.js";
import type { RunDetails } from "../../engine/live-run.js";
import type { ChildOptions } from "../../io/child.js";
import type { ClientOptions } from "../../io/kubernetes/access.js";
import { parseSelector } from "../../kube/selector.js";
import type { JudgingOptions } from "../cluster/options.js";

/** Options of {@link checkStatus}. With none, it takes all that has a health of its own in the usual namespace. */
export interface StatusOptions
  extends ClientOptions,
    JudgingOptions,
    ChildOptions,
    RunDetails,
    Pick<Limits, "maxOperations" | "maxMessageBytes"> {
  /** As kubectl takes them: `["deployment/web", "job/migrate"]`, or `["deployments"]`. */
  objects?: readonly string[];
  allNamespaces?: boolean;
  /** A label selector, such as `app=web`. */
  selector?: string;
  /** The paths of files or folders whose objects are meant. `-` is standard input. */
  manifests?: readonly string[];
  /** The name of a Helm release whose objects are meant. */
  release?: string;
  /** The path of what `kubectl get -o yaml` or `-o json` printed, to read in place of a cluster. `-` is standard input. */
  from?: string;
  /**
   * A revision that Flux or Argo CD must have deployed: a commit or any name that git has for one in `cwd`, a chart's
   * version, or an OCI digest. With no `objects`, all that deploy from that clone's `origin` are meant.
   */
  revision?: string;
  /** Goes on until each object is ready or past help. */
  wait?: boolean;
  /** With `wait`: when to fail what is not ready. Default: ten minutes. 0 is never. */
  timeoutMs?: number;
  /** With `wait`: `false` goes on waiting although a cause is hopeless. */
  failFast?: boolean;
  /** Ends the check as Incomplete. */
  signal?: AbortSignal;
  /** Runs its timers. */
  scheduler?: SchedulerLike;
}

/** Throws an {@link InputError} if the options contradict each other, or the selector is wrong. */
export function checkOptions(options: StatusOptions): void {
  const { objects, manifests, release, revision, selector, from, wait, allNamespaces } = options;
  const hasNames = objects?.some((it, i) => i > 0 || it.includes("/"));
  const sources = [objects?.length, manifests?.length, release].filter(Boolean);
  const refusals: [applies: unknown, message: string][] = [
    [sources.length > 1, "give objects, manifests or a release, and not several of these"],
    [selector && (hasNames || manifests?.length || release), "a selector goes with kinds only, or with nothing"],
    [objects?.some((it) => !/^[^/]+(?:\/[^/]+)?$/.test(it)), "name an object as KIND/NAME, such as deployment/web"],
    [revision !== undefined && release, "a revision goes with Kustomizations, HelmReleases or Applications"],
    [release === "", "the release has no name"],
    [release && allNamespaces, "a release is in one namespace"],
    [from !== undefined && wait, "a dump does not change, so it cannot be waited for"],
    [from === "-" && manifests?.includes("-"), "standard input can be read only once"],
  ];
  for (const [applies, message] of refusals) if (applies) throw new InputError(message);
  parseSelector(selector ?? "");
}

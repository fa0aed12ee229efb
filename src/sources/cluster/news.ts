/** What goes into the watching of a deploy: its news, and the settings. */
import { asapScheduler, merge, type Observable, type OperatorFunction, type SchedulerLike, Subject } from "rxjs";
import { aborted } from "../../core/channel.js";
import type { PlanChange, Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import type { Scope } from "../../kube/identity.js";
import type { Clusters } from "./clusters.js";
import type { Waiting } from "./options.js";
import type { Place, Site } from "./place.js";
import type { UnseenWork } from "./targets.js";
import type { WaitedFor } from "./wait.js";
import type { Actor } from "./work.js";

/** What a deploy says of itself. Its news ends with `ended`, or with `chosen` if nothing is being deployed. */
export type DeployNews =
  | { is: "step"; step: Step; actor?: Actor }
  /** The user has asked for the run to end. A deploy that is still running is on its way to `ended`. */
  | { is: "interrupted"; signal?: string }
  | DeployEnd
  /** These objects are to be judged, and have just been listed. */
  | { is: "chosen"; objects: readonly WaitedFor[] };

export interface DeployEnd {
  is: "ended";
  /**
   * `succeeded`: it says so itself, as by exit code 0, so the waits that it got past may be let off. `finished`: it came
   * to its end without saying so, and is waited for only if no failure stands. `stopped`: by a signal or by us, and it
   * is not waited for.
   */
  how: "succeeded" | "finished" | "stopped";
  /** Makes the outcome Failed, and is its error unless another failure explains that. */
  error?: string;
  /** The programs of it whose work only the cluster can show. */
  unseen?: readonly UnseenWork[];
  /** Its last warnings and doubts. */
  remarks?: readonly PlanChange[];
}

export interface WatchSettings extends Waiting {
  scheduler: SchedulerLike;
  reports: ReportOptions;
  /** They are closed at the end. */
  clusters: Clusters;
  /** `false` if they are not to be asked. */
  observes?: boolean;
  /** Where a command probably acted, if its step has no place. */
  guess(scope: Scope | undefined): Place<Site>;
  /** Is applied to each step before it reaches the report. */
  clean?: OperatorFunction<Step, Step>;
  /** An abort counts as the news `interrupted`. */
  signal?: AbortSignal;
  /** Stops a deploy that has run out of time. `limit` names the limit. */
  stop(limit: string): void;
}

/** For work that is done in this process: `stopped` emits when the signal or the time limit is to end it. */
export function stopsOf(
  signal?: AbortSignal,
): Pick<WatchSettings, "signal" | "stop"> & { stopped: Observable<unknown> } {
  const timedOut = new Subject<void>();
  // The time limit passes while the run is changing its phase, and the end must not break into that.
  const stop = () => asapScheduler.schedule(() => timedOut.next());
  return { signal, stop, stopped: merge(aborted(signal), timedOut) };
}

/** The report keeps one of each, however often it is told. */
export function asWarnings(messages: readonly (string | false)[]): PlanChange[] {
  return messages.flatMap((message): PlanChange[] => (message ? [{ kind: "warning", message }] : []));
}

import type { OperatorFunction } from "rxjs";
import { asyncScheduler, type Observable } from "rxjs";
import type { Warning } from "../../core/warning.js";
import type { Step } from "../../engine/model/change.js";
import type { Child } from "../../io/child.js";
import type { Access } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import type { Scope } from "../../kube/identity.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import type { ReaderLink } from "../../mapping/to-steps.js";
import { toSteps } from "../../mapping/to-steps.js";
import { PRODUCERS } from "../../tools/index.js";
import type { Place } from "../cluster/place.js";
import type { PromptOptions } from "./output.js";
import type { RunOptions } from "./run.js";

/** What all the parts of one wrapped run share. */
export interface WrapperContext {
  readonly options: RunOptions & PromptOptions & { onWarning(warning: Warning): void };
  /** Whether the cluster is asked. */
  readonly observed: boolean;
  /** Aborts once the run is being stopped, by a signal or by a limit of ours. */
  readonly stopping: AbortSignal;
  connect(access: Access | Error): Promise<Connection>;
  /** Where a command probably acted, if no stand-in saw it and only its output is known. */
  guess(scope: Scope | undefined): Place;
}

/** A step, and where its command acted if that is known for sure, as it is for a direct or a seen call. */
export interface PlacedStep extends Step {
  place?: Place;
}

/** A command that has been started. */
export interface Started {
  /** Undefined if a signal came first. */
  child: Child | undefined;
  /** Whether the default time limit may stop it. It may not stop a script, or a command with a limit of its own. */
  stoppable: boolean;
  /** Its steps, which end once `exit` has settled and all of its output has been read. */
  steps(exit: Promise<EventOf<"exit">>): Observable<PlacedStep>;
  /**
   * Whether its output says that the objects in the report were applied. False if they only come from `--plan`. Known
   * once the steps have ended.
   */
  vouches(): boolean;
}

/** The steps of a running command's events, dated by this machine's clock. */
export function toLiveSteps(
  { options }: WrapperContext,
  forecast: Forecast | undefined,
  link: ReaderLink,
): OperatorFunction<ApplierEvent, Step> {
  const timing = { quietMs: Number.POSITIVE_INFINITY, scheduler: asyncScheduler };
  return toSteps(PRODUCERS, { ...timing, forecast, link, checkedLater: options.wait });
}

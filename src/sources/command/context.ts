import { map, type Observable, type OperatorFunction, pipe } from "rxjs";
import type { Warning } from "../../core/warning.js";
import type { Step } from "../../engine/model/change.js";
import type { CommandOptions, RunningCommand } from "../../io/command.js";
import type { Access } from "../../io/kubernetes/access.js";
import type { Connection } from "../../io/kubernetes/connection.js";
import type { Scope } from "../../kube/identity.js";
import type { Secrets } from "../../kube/redact/values.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import type { Forecast } from "../../mapping/forecast.js";
import { type ReaderLink, toSteps } from "../../mapping/to-steps.js";
import type { Invocation } from "../../tools/contract/command-line.js";
import { PRODUCERS } from "../../tools/index.js";
import type { DeployEnd, DeployNews } from "../cluster/news.js";
import type { Place } from "../cluster/place.js";
import type { RunSettings } from "./options.js";

/** What all the parts of one wrapped run share. */
export interface WrapperContext {
  readonly settings: RunSettings;
  readonly secrets: Secrets;
  /** Aborts once the run is being stopped, by a signal or by a limit of ours. */
  readonly stopping: AbortSignal;
  /** Whether the user sees the command's standard output as it is written. */
  readonly showsStdout: boolean;
  /** Tells the user at once, and not through the report. */
  onWarning(warning: Warning): void;
  connect(access: Access | Error): Promise<Connection>;
  /** Where a command probably acted, if no stand-in saw it and only its output is known. */
  guess(scope: Scope | undefined): Place;
  /** Starts the user's command, unless a signal has come first. `call` is given if it is a tool's. */
  start(words: readonly string[], options: Omit<CommandOptions, "outlet">, call?: Invocation): Promise<Command>;
  /** Interrupts the whole command for `--fail-fast`, as an `Actor` does. */
  interrupt(): string | undefined;
}

export interface Command extends Pick<RunningCommand, "stdin" | "stdout" | "stderr"> {
  exit: Promise<EventOf<"exit">>;
}

/** A command that has been started, and whose output is being read. */
export interface Followed extends Pick<Command, "exit"> {
  /** They end once it has exited and all of its output has been read. */
  steps: Observable<DeployNews>;
  /** What its steps have left unsaid of its exit. Known once they have ended. */
  end?(code: number | null): Pick<DeployEnd, "error" | "unseen" | "remarks"> & { refusal?: Error };
}

/** The steps of a running command's events, dated by the run's clock, since kpt's own times have whole seconds. */
export function toLiveSteps(
  { settings: { scheduler, waiting } }: WrapperContext,
  forecast: Forecast | undefined,
  link?: ReaderLink,
): OperatorFunction<ApplierEvent, Step> {
  return pipe(
    map((event) => ({ ...event, time: undefined })),
    toSteps(PRODUCERS, { quietMs: Infinity, scheduler, forecast, link, checkedLater: waiting.waits }),
  );
}

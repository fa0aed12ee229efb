/** The options of `runApplier`, and the settings that they are resolved into. */

import { asyncScheduler, type SchedulerLike } from "rxjs";
import { InputError } from "../../core/limits.js";
import type { RunDetails } from "../../engine/live-run.js";
import type { ReportOptions } from "../../engine/model/state.js";
import type { ChildOptions, Exit } from "../../io/child.js";
import type { ClusterOptions } from "../../io/kubernetes/access.js";
import { dialectsFor } from "../../tools/index.js";
import type { Plan } from "../channel/given-forecast.js";
import { type JudgingOptions, type Waiting, waitingOf } from "../cluster/options.js";
import type { DecodeOptions } from "../log/options.js";

/**
 * Options of {@link runApplier}. `kubeconfig`, `context` and `namespace` say where commands act that no stand-in sees.
 * They are never passed on, so a call that would land on another context by default is refused.
 */
export interface RunOptions
  extends ReportOptions,
    DecodeOptions,
    ClusterOptions,
    JudgingOptions,
    ChildOptions,
    RunDetails {
  /** What the command is expected to do. Default: from kpt's package and inventory, or kubectl's files. `false`: no plan. */
  plan?: Plan | false;
  /** `false` never connects to the cluster, and so does not wait either. */
  observe?: boolean;
  /** `false` puts no stand-ins for kubectl, oc, Helm and kpt on a script's PATH. */
  intercept?: boolean;
  /** After the command, wait until all that it applied is live and all that it deleted is gone. Default: true. */
  wait?: boolean;
  /** Stops the command as Ctrl-C would, and fails what is awaited. By default only our own wait has a limit, of ten minutes. 0 is never. */
  timeoutMs?: number;
  /** By default a hopeless cause ends our own wait. `true`: it also interrupts the call that waits for it. `false`: neither. */
  failFast?: boolean;
  /** Stops the command: with the abort's reason if that names a signal, or else with SIGTERM. */
  signal?: AbortSignal;
  /** Gets each line of the command's output that is not an event, with secrets masked. Default: they go to standard error. */
  onDiagnostic?: (line: string) => void;
  /** Hears how the command ended, before the final report. */
  onExit?: (exit: Exit) => void;
}

export interface RunSettings {
  process: ChildOptions & { env: NodeJS.ProcessEnv };
  /** Where the user says that the command acts. */
  stated: ClusterOptions;
  plan: Plan | false | undefined;
  observes: boolean;
  intercepts: boolean;
  waiting: Waiting;
  reading: DecodeOptions;
  reports: ReportOptions;
  scheduler: SchedulerLike;
}

/** Throws an {@link InputError} for wrong options. That must happen now, since nothing may stop a command that has started. */
export function settingsOf(options: RunOptions): RunSettings {
  const { cwd, env, kubeconfig, context, namespace, plan, observe = true, intercept = true, wait = observe } = options;
  const { format, maxLineBytes, maxJsonDepth, maxMessageBytes, maxOperations, strict, keepPlans, desired } = options;
  if (!observe && (wait || options.failFast || options.logs))
    throw new InputError("waiting, failing fast and logs all need the cluster to be observed");
  dialectsFor(format);
  return {
    process: { cwd, env: env ?? process.env },
    stated: { kubeconfig, context, namespace },
    plan,
    observes: observe,
    intercepts: observe && intercept,
    waiting: waitingOf(options, wait),
    reading: { format, maxLineBytes, maxJsonDepth, maxMessageBytes },
    reports: { maxOperations, maxMessageBytes, strict, keepPlans, desired },
    scheduler: options.scheduler ?? asyncScheduler,
  };
}

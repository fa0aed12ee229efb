import { InputError } from "../../core/limits.js";
import type { ClusterOptions } from "../../io/kubernetes/access.js";
import type { JudgingOptions } from "../cluster/options.js";

/** The options of `runApplier` that concern the cluster. Its `kubeconfig`, `context` and `namespace` are for commands that no stand-in sees. */
export interface ObserveOptions extends ClusterOptions, JudgingOptions {
  /** Ask the cluster why each wait is stuck. Default: for a direct kpt, kubectl or Helm command, or with `wait`, `failFast` or `logs`. */
  observe?: boolean;
  /** See each call of kubectl, oc, Helm and kpt that an observed script makes, by stand-ins on its PATH. Default: true. */
  intercept?: boolean;
  /** After the command, wait until all that it applied is ready and all that it deleted is gone. */
  wait?: boolean;
  /** Stops the command as Ctrl-C would, and fails what is awaited. Default: never, or with `wait` ten minutes, which for a script or a command with a limit of its own count from its end. */
  timeoutMs?: number;
  /** The same, as soon as a cause is hopeless. */
  failFast?: boolean;
}

/** Whether to ask the cluster. `direct`: the command is a tool's, and acts. Throws if the options contradict each other. */
export function isObserved({ observe, wait, failFast, logs }: ObserveOptions, direct: boolean): boolean {
  const needed = !!(wait || failFast || logs);
  if (observe === false && needed)
    throw new InputError("waiting, failing fast and logs all need the cluster to be observed");
  return observe ?? (needed || direct);
}

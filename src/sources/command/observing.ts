import { InputError } from "../../core/limits.js";
import type { ChildOptions } from "../../io/child.js";
import type { ClusterOptions } from "../../io/kubernetes/credentials.js";
import { readCommandLine } from "../../tools/index.js";
import type { ObserverOptions } from "../cluster/observer.js";

/** The options of `runApplier` that concern the cluster. Its `kubeconfig`, `context` and `namespace` are for scripts. */
export interface ObserveOptions extends ClusterOptions {
  /** Ask the cluster why each wait is stuck. Default: for a direct kpt, kubectl or Helm command, or with `wait`, `failFast` or `logs`. */
  observe?: boolean;
  /** After the command, wait until all that it applied is ready and all that it deleted is gone. */
  wait?: boolean;
  /** How long a workload must stay ready, with no restart, to count. Default: 5,000. */
  settleMs?: number;
  /** Stops the command as Ctrl-C would, and fails what is awaited. Default: never, or ten minutes with `wait`. */
  timeoutMs?: number;
  /** The same, as soon as a cause is hopeless. */
  failFast?: boolean;
  /** Adds the failing container's last 20 lines to its cause, with what looks like a secret masked. */
  logs?: boolean;
}

const DEFAULT_SETTLE_MS = 5000;

/** With any of these, the command reaches a cluster, or acts as a user, that the kubeconfig does not show. */
const OVERRIDES =
  "-s --server --cluster --user --token --as --as-group --username --client-certificate --kube-apiserver --kube-token --kube-as-user".split(
    " ",
  );
const HELM_OVERRIDES = ["HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "HELM_KUBEASUSER"];

/** The cluster that a command acts on. `unreachable` says why it cannot be followed there, if it cannot. */
export function clusterOf(
  command: readonly string[],
  { kubeconfig, context, namespace, env = process.env }: ClusterOptions & { env?: NodeJS.ProcessEnv },
): ClusterOptions & { unreachable?: string } {
  const direct = readCommandLine(command);
  const isHelm = direct?.tool === "helm";
  const helmEnv = isHelm ? env : {};
  // Helm's `--username` is for a chart repository.
  const flag = OVERRIDES.find((it) => direct?.args.get(it) !== undefined && !(isHelm && it === "--username"));
  const override = flag ?? HELM_OVERRIDES.find((name) => helmEnv[name]);
  return {
    kubeconfig: direct?.scope.kubeconfig ?? kubeconfig,
    context: direct?.scope.context ?? (helmEnv.HELM_KUBECONTEXT || context),
    namespace: direct?.scope.namespace ?? (helmEnv.HELM_NAMESPACE || namespace),
    unreachable: override && `the command has ${override}, which cannot be followed`,
  };
}

/** How to observe a command, or `undefined` if it is not to be. */
export function observerOptionsFor(
  command: readonly string[],
  options: ObserveOptions & ChildOptions,
): Omit<ObserverOptions, "onHopeless"> | undefined {
  const { observe, wait, failFast, logs = false, settleMs = DEFAULT_SETTLE_MS, cwd, env } = options;
  if (observe === false && (wait || failFast || logs))
    throw new InputError("waiting, failing fast and logs all need the cluster to be observed");
  const cluster = clusterOf(command, options);
  const asked = observe || wait || failFast || logs;
  const byDefault = observe === undefined && readCommandLine(command)?.acts && !cluster.unreachable;
  return asked || byDefault ? { ...cluster, cwd, env, settleMs, logs } : undefined;
}

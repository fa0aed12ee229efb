import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import type { KubeConfig } from "#kube-config";
import { InputError } from "../../core/limits.js";
import type { ChildOptions } from "../child.js";
import { describeSystemError } from "../system.js";

/** How to reach a cluster. What is left out is found as kubectl finds it. */
export interface ClusterOptions {
  /** The path of a kubeconfig. Default: `KUBECONFIG`, `~/.kube/config`, or the pod's service account. */
  kubeconfig?: string;
  /** Default: the kubeconfig's current one. */
  context?: string;
  /** Default: the context's. */
  namespace?: string;
}

/** The kubeconfig that kubectl would use, set to the right context. */
export async function loadKubeConfig({
  kubeconfig,
  context,
  cwd = ".",
  env = process.env,
}: ClusterOptions & ChildOptions): Promise<KubeConfig> {
  const { KubeConfig } = await import("#kube-config");
  const listed = kubeconfig ?? (env.KUBECONFIG || join(env.HOME ?? homedir(), ".kube", "config"));
  const paths = listed
    .split(delimiter)
    .filter(Boolean)
    .map((path) => resolve(cwd, path));
  const files = paths
    .filter((path) => kubeconfig || existsSync(path))
    .map((path) => {
      const file = new KubeConfig();
      try {
        file.loadFromFile(path, { onInvalidEntry: "filter" });
      } catch (error) {
        // A parser's message would quote the file, which holds credentials.
        const cause = "errno" in Object(error) ? describeSystemError(error) : "it is not valid";
        throw new InputError(`cannot read the kubeconfig ${path}: ${cause}`);
      }
      return file;
    });

  // Of entries with one name the first counts, as for kubectl. The client's own merging refuses them.
  const config = new KubeConfig();
  config.loadFromOptions({
    // The client takes plain HTTP, as from `kubectl proxy`, only with this set.
    clusters: files
      .flatMap((it) => it.clusters)
      .map((it) => (it.server.startsWith("http:") ? { ...it, skipTLSVerify: true } : it)),
    users: files.flatMap((it) => it.users),
    contexts: files.flatMap((it) => it.contexts),
    currentContext: context ?? files.find((it) => it.currentContext)?.currentContext,
  });
  if (!config.currentContext && process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  if (config.getCurrentCluster()) return config;
  if (files.length === 0) throw new InputError(`there is no kubeconfig at ${paths.join(" or ")}`);
  throw new InputError(
    config.currentContext
      ? `the kubeconfig has no cluster for the context ${config.currentContext}`
      : "the kubeconfig has no current context: name one",
  );
}

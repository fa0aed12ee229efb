import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { load } from "js-yaml";
import type { Observable } from "rxjs";
import type { KubeConfig } from "#kube-config";
import { InputError } from "../../core/limits.js";
import type { ChildOptions } from "../child.js";
import { describeSystemError } from "../system.js";
import { credentialFor } from "./login.js";
import type { Credential } from "./plugin.js";
import { proxyFor } from "./proxy.js";

/** How to reach a cluster. What is left out is found as kubectl finds it. */
export interface ClusterOptions {
  /** The path of a kubeconfig. Default: `KUBECONFIG`, `~/.kube/config`, or the pod's service account. */
  kubeconfig?: string;
  /** Default: the kubeconfig's current one. */
  context?: string;
  /** Default: the context's. */
  namespace?: string;
}

export interface Access {
  /** Set to the right context. */
  config: KubeConfig;
  /** For each request, what `config` does not give it. */
  credential: Observable<Credential>;
}

/** Reads the kubeconfig that kubectl would use. */
export async function loadAccess(options: ClusterOptions & ChildOptions): Promise<Access> {
  const { kubeconfig, context, cwd = ".", env = process.env } = options;
  const { KubeConfig } = await import("#kube-config");
  const listed = kubeconfig ?? (env.KUBECONFIG || join(env.HOME ?? homedir(), ".kube", "config"));
  const paths = listed
    .split(delimiter)
    .filter(Boolean)
    .map((path) => resolve(cwd, path));
  const files = paths
    .filter((path) => kubeconfig || existsSync(path))
    .map((path) => {
      const config = new KubeConfig();
      try {
        const [text, folder] = [readFileSync(path, "utf8"), dirname(path)];
        const document = load(text);
        if (document) config.loadFromString(text, { onInvalidEntry: "filter" });
        config.makePathsAbsolute(folder);
        return { config, folder, document };
      } catch (error) {
        // A parser's message would quote the file, which holds credentials.
        const cause = "errno" in Object(error) ? describeSystemError(error) : "it is not valid";
        throw new InputError(`cannot read the kubeconfig ${path}: ${cause}`);
      }
    });

  // Of entries with one name the first counts, as for kubectl. The client's own merging refuses them.
  const config = new KubeConfig();
  config.loadFromOptions({
    // The client takes plain HTTP, as from `kubectl proxy`, only with this set.
    clusters: files
      .flatMap((it) => it.config.clusters)
      .map((it) => (it.server.startsWith("http:") ? { ...it, skipTLSVerify: true } : it)),
    // The client is not to run plugins itself: see `credentialFor`.
    users: files.flatMap((it) => it.config.users).map((it) => ({ ...it, exec: undefined })),
    contexts: files.flatMap((it) => it.config.contexts),
    currentContext: context ?? files.map((it) => it.config.currentContext).find(Boolean),
  });
  if (!config.currentContext && process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  const cluster = config.getCurrentCluster();
  if (cluster) {
    const credential = credentialFor(config, files, options);
    config.clusters = [{ ...cluster, proxyUrl: cluster.proxyUrl || proxyFor(cluster.server, env) }];
    return { config, credential };
  }
  if (files.length === 0) throw new InputError(`there is no kubeconfig at ${paths.join(" or ")}`);
  throw new InputError(
    config.currentContext
      ? `the kubeconfig has no cluster for the context ${config.currentContext}`
      : "the kubeconfig has no current context: name one",
  );
}

import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import type { Entry } from "./config-files.js";
import { readShared } from "./files.js";

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** What a pod is given in place of a kubeconfig. */
export interface Pod {
  cluster: Entry<"cluster">;
  user: Entry<"user">;
  namespace: string | undefined;
}

/** Gives `undefined` outside a pod and, as for kubectl, in one that has no service account token. */
export function readPod(env: NodeJS.ProcessEnv): Pod | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const file = (name: string): string | undefined => [`${ACCOUNT}/${name}`].find((path) => existsSync(path));
  if (!host || !port || !file("token")) return undefined;
  const namespace = file("namespace");
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      "certificate-authority": file("ca.crt"),
    },
    user: { tokenFile: file("token") },
    namespace: env.POD_NAMESPACE || (namespace && readShared("namespace file", namespace).toString().trim()),
  };
}

import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { resolve } from "node:path";
import { InputError } from "../../core/limits.js";
import type { ChildOptions } from "../child.js";
import { ConfigFiles, type Entry } from "./config-files.js";
import { dataOf, readShared } from "./files.js";
import { type Login, readLogin } from "./login.js";
import { proxyFor } from "./proxy.js";
import type { Server } from "./transport.js";

/** How to reach a cluster. What is left out is found as kubectl finds it. */
export interface ClusterOptions {
  /** The path of a kubeconfig. Default: `KUBECONFIG`, `~/.kube/config`, or the pod's service account. */
  kubeconfig?: string;
  /** Default: the kubeconfig's current one. */
  context?: string;
  /** Default: the context's. */
  namespace?: string;
}

/** The same for a program that only reads, which may hold its credentials in memory. */
export interface ClientOptions extends Omit<ClusterOptions, "kubeconfig"> {
  /** A path, or an object such as the `KubeConfig` of `@kubernetes/client-node`. Default: as for kubectl. */
  kubeconfig?: string | { exportConfig(): string };
}

/** Each of these flags overrides the setting of the same name in the kubeconfig's user. */
const OF_USER = ["token", "username", "password", "as", "as-uid", "client-certificate", "client-key"] as const;
/** The flags of a login that take one text and have no short form, by kubectl's names. */
export const TEXT_FLAGS = [
  ...OF_USER,
  "cluster",
  "user",
  "certificate-authority",
  "tls-server-name",
  "kuberc",
] as const;

/** What a command line can say of where to go and as whom. Empty strings count as absent. */
export interface LoginFlags extends ClusterOptions, Partial<Record<(typeof TEXT_FLAGS)[number], string>> {
  server?: string;
  insecureSkipTlsVerify?: boolean;
  asGroups?: readonly string[];
  /** Each is `key=value`. */
  asUserExtra?: readonly string[];
}

type AnyFlags = Omit<LoginFlags, "kubeconfig"> & ClientOptions;

/** Where a command goes and as whom. Only `server`, `context` and `namespace` may be shown: the rest holds credentials. */
export interface Access {
  readonly server: string;
  readonly context: string | undefined;
  readonly namespace: string;
  /** Equal for two that reach one server as one user (whatever their namespace), so that they can share a connection. Never shown. */
  readonly key: string;
  readonly cluster: Server;
  readonly login: Login;
  /** The way to another cluster of the same kubeconfig, by its server's address or else by its context's name. */
  elsewhere(cluster: { server?: string; name?: string }): Access | undefined;
}

type Pod = { cluster: Entry<"cluster">; user: Entry<"user">; namespace: string | undefined };

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/**
 * What kubectl would make of these flags at this moment. All files are read at once, as a script may change or delete
 * them before the first request. Throws an {@link InputError}.
 */
export function readAccess(flags: AnyFlags, options: ChildOptions): Access {
  const [cwd, env] = [resolve(options.cwd ?? "."), { ...(options.env ?? process.env) }];
  return accessIn(new ConfigFiles(flags.kubeconfig, cwd, env), flags, cwd, env);
}

function accessIn(files: ConfigFiles, flags: AnyFlags, cwd: string, env: NodeJS.ProcessEnv): Access {
  const named = <Kind extends "context" | "cluster" | "user">(kind: Kind, name: string | undefined) => {
    const entry = files.find(kind, name);
    if (name && !entry) throw files.missing(`${kind} ${name}`);
    return entry;
  };
  const context = named("context", flags.context || files.currentContext);
  const written = {
    cluster: named("cluster", flags.cluster) ?? files.find("cluster", context?.cluster),
    user: named("user", flags.user) ?? files.find("user", context?.user),
  };
  const pod = readPod(env);
  const base = flags.server || written.cluster?.server ? written : pod;
  if (!base) throw files.missing(context ? `cluster for the context ${context.name}` : "current context: name one");

  const cluster = serverOf(base.cluster ?? {}, flags, cwd, env);
  const config = base.cluster?.extensions?.find((it) => it.name === "client.authentication.k8s.io/exec")?.extension;
  const login = readLogin(userOf(base.user ?? {}, flags, cwd), { cluster, config, cwd, env, kuberc: flags.kuberc });
  return {
    server: cluster.server.replace(/\/\/[^/]*@/, "//"),
    context: context?.name,
    namespace: flags.namespace || context?.namespace || pod?.namespace || "default",
    key: JSON.stringify([cluster, login.fixed, login.headers, login.identity]),
    cluster,
    login,
    elsewhere({ server, name }) {
      const plain = (address = ""): string => address.toLowerCase().replace(/(?::443)?\/*$/, "");
      const isIt = (it: string): boolean =>
        server
          ? plain(files.find("cluster", files.find("context", it)?.cluster)?.server) === plain(server)
          : it === name;
      const found = [context?.name ?? [], files.contextNames].flat().find(isIt);
      return found === undefined ? undefined : accessIn(files, { context: found, kuberc: flags.kuberc }, cwd, env);
    },
  };
}

/** What a pod is given in place of a kubeconfig. As for kubectl, one with no service account token has nothing. */
function readPod(env: NodeJS.ProcessEnv): Pod | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const file = (name: string): string | undefined => [`${ACCOUNT}/${name}`].find((path) => existsSync(path));
  if (!host || !port || !file("token")) return undefined;
  const namespace = file("namespace");
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    cluster: { server, "certificate-authority": file("ca.crt") },
    user: { tokenFile: file("token") },
    namespace: env.POD_NAMESPACE || (namespace && readShared("namespace file", namespace).toString().trim()),
  };
}

function serverOf(entry: Entry<"cluster">, flags: AnyFlags, cwd: string, env: NodeJS.ProcessEnv): Server {
  const address = flags.server || entry.server || "";
  // With no scheme kubectl speaks plain HTTP, even if it is given a certificate authority.
  const url = address.includes("://") ? address : `http://${address}`;
  if (!/^https?:/.test(url) || !URL.canParse(url)) throw new InputError("the server's address is not an HTTP(S) URL");
  // It may have a path, as behind Rancher.
  const server = url.replace(/\/*([?#].*)?$/, "");
  const byFlags: Entry<"cluster"> = {
    "certificate-authority": flags["certificate-authority"] && resolve(cwd, flags["certificate-authority"]),
    "insecure-skip-tls-verify": flags.insecureSkipTlsVerify,
  };
  const trust = Object.values(byFlags).some(Boolean) ? byFlags : entry;
  const caData = dataOf("certificate authority", trust["certificate-authority"], trust["certificate-authority-data"]);
  return {
    server,
    "tls-server-name": flags["tls-server-name"] || (flags.server ? undefined : entry["tls-server-name"]),
    "insecure-skip-tls-verify": trust["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": caData,
    "proxy-url": entry["proxy-url"] || proxyFor(server, env),
  };
}

function userOf(entry: Entry<"user">, flags: AnyFlags, cwd: string): Entry<"user"> {
  const { "client-certificate": cert, "client-key": key } = flags;
  const groups = flags.asGroups?.filter(Boolean);
  const extra = { ...entry["as-user-extra"] };
  const pairs = flags.asUserExtra?.map((it) => it.split(/=(.*)/s)) ?? [];
  for (const [name = ""] of pairs) extra[name] = pairs.flatMap(([key, value = ""]) => (key === name ? value : []));
  return {
    ...entry,
    ...Object.fromEntries(OF_USER.map((name) => [name, flags[name] || entry[name]])),
    ...(cert && { "client-certificate": resolve(cwd, cert), "client-certificate-data": undefined }),
    ...(key && { "client-key": resolve(cwd, key), "client-key-data": undefined }),
    "as-groups": groups?.length ? groups : entry["as-groups"],
    "as-user-extra": extra,
  };
}

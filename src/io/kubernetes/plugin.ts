import { basename } from "node:path";
import { defer, map, type Observable, of, share, throwError, timeout, timer } from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { type ChildOptions, outputOf } from "../child.js";
import type { Entry } from "./config-files.js";
import type { Credential, Server } from "./transport.js";

/** A kubeconfig's `exec`. */
type Plugin = NonNullable<Entry<"user">["exec"]>;

/** The cluster that a plugin logs in to. */
export interface Target {
  cluster: Server;
  /** What its entry holds for plugins. */
  config: unknown;
}

const PLUGIN_MS = 30_000;
/** How long a credential that states no expiry is used. */
const UNDATED_MS = 60_000;

/** Listing afresh drops every request and makes it anew. A login that is under way must outlast that. */
const LINGER_MS = 100;

const answerSchema = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  }),
});

/**
 * Runs a credential plugin, with no terminal, whenever its last answer has expired. Requests share one run, which is
 * killed if they all leave.
 */
export function fromPlugin(
  plugin: Plugin,
  { cluster, config }: Target,
  { cwd, env }: ChildOptions,
): Observable<Credential> {
  const name = basename(plugin.command);
  const command = [plugin.command, ...plugin.args];
  const failure = (what: string): Error => new Error(`the credential plugin ${name} ${what}`);
  let latest: (Credential & { until: number }) | undefined;

  const run = defer(() => {
    const spec = { interactive: false, cluster: plugin.provideClusterInfo ? infoOn(cluster, config) : undefined };
    const KUBERNETES_EXEC_INFO = JSON.stringify({ apiVersion: plugin.apiVersion, kind: "ExecCredential", spec });
    const own = Object.fromEntries(plugin.env.map((it) => [it.name, it.value ?? ""]));
    return outputOf(command, { cwd, env: { ...env, ...own, KUBERNETES_EXEC_INFO } });
  }).pipe(
    timeout({ first: PLUGIN_MS, with: () => throwError(() => failure("does not answer")) }),
    map(({ exit, stdout, stderr }) => {
      if (exit.code !== 0) throw failure(`failed: ${stderr.trim() || exit.signal || `exit code ${exit.code}`}`);
      // What it printed is never quoted, as it may be the token.
      const status = answerSchema.safeParse(parseJson(stdout)).data?.status;
      if (!status?.token && !status?.clientKeyData) throw failure("printed no credential");
      const until = Date.parse(status.expirationTimestamp ?? "") || Date.now() + UNDATED_MS;
      const renewed: Observable<Credential> = defer(() => {
        if (latest?.renewed === renewed) latest = undefined;
        return current;
      });
      latest = { token: status.token, cert: status.clientCertificateData, key: status.clientKeyData, until, renewed };
      return latest;
    }),
    share({ resetOnRefCountZero: () => timer(LINGER_MS) }),
  );
  const current: Observable<Credential> = defer(() => (latest && Date.now() < latest.until ? of(latest) : run));
  return current;
}

function infoOn({ server, tlsServerName, skipTLSVerify, caData, proxyUrl }: Server, config: unknown): object {
  return {
    server,
    "tls-server-name": tlsServerName,
    "insecure-skip-tls-verify": skipTLSVerify || undefined,
    "certificate-authority-data": caData,
    "proxy-url": proxyUrl,
    config,
  };
}

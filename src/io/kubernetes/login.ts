/** Chooses among a user's ways of logging in, as kubectl does. */
import { basename } from "node:path";
import { defer, map, type Observable, of, share, throwError, timeout, timer } from "rxjs";
import * as z from "zod";
import { InputError } from "../../core/limits.js";
import { parseJson } from "../../core/text.js";
import { type ChildOptions, outputOf } from "../child.js";
import type { Entry } from "./config-files.js";
import { dataOf, readShared } from "./files.js";
import { allowsPlugin } from "./kuberc.js";
import { fromOidc, identityOf } from "./oidc.js";
import type { Credential, Server } from "./transport.js";

export interface Login {
  /** The certificate and the password, which never change. */
  fixed: Credential;
  /** Whom to act as. */
  headers: Record<string, string[]>;
  /** What each request needs besides. */
  credential: Observable<Credential>;
  /** As JSON, equal for two whose `credential` is of one user. */
  identity?: unknown;
}

type Source = Pick<Login, "credential" | "identity">;
type Plugin = NonNullable<Entry<"user">["exec"]>;
/** `cluster` is the one to log in to, and `config` is what its entry holds for plugins. */
type LoginOptions = Required<ChildOptions> & { cluster: Server; config: unknown; kuberc: string | undefined };

/** A shell changes these from one command to the next. */
const SHELL_VARIABLES = ["_", "SHLVL", "PWD", "OLDPWD"];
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

/** Reads the user's files at once. Throws an {@link InputError} if the login cannot be followed. */
export function readLogin(entry: Entry<"user">, options: LoginOptions): Login {
  const headers = impersonation(entry);
  // Like kubectl, it sends no credentials in the clear.
  if (options.cluster.server.startsWith("http:")) return { fixed: {}, headers, credential: of({}) };
  const pemOf = (field: "client-certificate" | "client-key"): string | undefined => {
    const data = dataOf(field.replace("-", " "), entry[field], entry[`${field}-data`]);
    return data && Buffer.from(data, "base64").toString();
  };
  const auth = entry.username && `${entry.username}:${entry.password ?? ""}`;
  const fixed = { cert: pemOf("client-certificate"), key: pemOf("client-key"), auth };
  return { fixed, headers, ...sourceOf(entry, options) };
}

function sourceOf(entry: Entry<"user">, options: LoginOptions): Source {
  const { token, tokenFile, username, exec, "auth-provider": provider } = entry;
  if (tokenFile) return fromTokenFile(tokenFile, token);
  if (token || username) return { credential: of({ token }), identity: token };
  if (provider?.name === "oidc") return { credential: fromOidc(entry, options), identity: identityOf(entry) };
  if (provider) throw new InputError(`the auth-provider ${provider.name} cannot be followed: use a credential plugin`);
  if (!exec || entry["client-certificate"] || entry["client-certificate-data"]) return { credential: of({}) };
  if (!allowsPlugin(exec.command, options.kuberc, options)) {
    const refusal = `the credential plugin ${exec.command} is not allowed by kuberc's credentialPluginPolicy`;
    return { credential: throwError(() => new Error(refusal)), identity: refusal };
  }
  // Any variable may choose the account, as `AWS_PROFILE` does.
  const variables = Object.entries(options.env).filter(([name]) => !SHELL_VARIABLES.includes(name));
  return { credential: fromPlugin(exec, options), identity: [exec, options.config, variables.sort()] };
}

/** The file is read for each request, since such tokens are rotated. While it cannot be, the last token serves. */
function fromTokenFile(path: string, token: string | undefined): Source {
  const read = (): string => {
    try {
      token = readShared("token file", path).toString().trim() || token;
    } catch (error) {
      if (!token) throw error;
    }
    if (!token) throw new InputError(`the token file ${path} is empty`);
    return token;
  };
  return { credential: defer(() => of({ token: read() })), identity: read() };
}

/**
 * Runs a credential plugin, with no terminal, whenever its last answer has expired. Requests share one run, which is
 * killed if they all leave.
 */
function fromPlugin(plugin: Plugin, { cluster, config, cwd, env }: LoginOptions): Observable<Credential> {
  const failure = (what: string): Error => new Error(`the credential plugin ${basename(plugin.command)} ${what}`);
  let latest: (Credential & { until: number }) | undefined;

  const run = defer(() => {
    const spec = { interactive: false, cluster: plugin.provideClusterInfo ? { ...cluster, config } : undefined };
    const KUBERNETES_EXEC_INFO = JSON.stringify({ apiVersion: plugin.apiVersion, kind: "ExecCredential", spec });
    const own = Object.fromEntries(plugin.env.map((it) => [it.name, it.value ?? ""]));
    return outputOf([plugin.command, ...plugin.args], { cwd, env: { ...env, ...own, KUBERNETES_EXEC_INFO } });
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

function impersonation(entry: Entry<"user">): Login["headers"] {
  if (!entry.as) return {};
  const extra = Object.entries(entry["as-user-extra"] ?? {});
  const headers: [string, string[]][] = [
    ["user", [entry.as]],
    ["uid", entry["as-uid"] ? [entry["as-uid"]] : []],
    ["group", entry["as-groups"] ?? []],
    ...extra.map(([key, values]): [string, string[]] => [`extra-${encodeURIComponent(key)}`, values]),
  ];
  // Node writes headers as Latin-1, and the server reads them as UTF-8.
  const bytes = (value: string): string => Buffer.from(value).toString("latin1");
  return Object.fromEntries(headers.map(([name, values]) => [`impersonate-${name}`, values.map(bytes)]));
}

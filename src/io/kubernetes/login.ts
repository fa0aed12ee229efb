/** Chooses among a user's ways of logging in, as kubectl does. */
import { defer, type Observable, of, throwError } from "rxjs";
import { InputError } from "../../core/limits.js";
import type { ChildOptions } from "../child.js";
import type { Entry } from "./config-files.js";
import { dataOf, readShared } from "./files.js";
import { allowsPlugin } from "./kuberc.js";
import { fromOidc, identityOf } from "./oidc.js";
import { fromPlugin, type Target } from "./plugin.js";
import type { Credential } from "./transport.js";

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
type LoginOptions = Required<ChildOptions> & { kuberc: string | undefined };

/** A shell changes these from one command to the next. */
const SHELL_VARIABLES = ["_", "SHLVL", "PWD", "OLDPWD"];

/** Reads the user's files at once. Throws an {@link InputError} if the login cannot be followed. */
export function readLogin(entry: Entry<"user">, target: Target, options: LoginOptions): Login {
  const headers = impersonation(entry);
  // Like kubectl, it sends no credentials in the clear.
  if (target.cluster.server.startsWith("http:")) return { fixed: {}, headers, credential: of({}) };
  const pemOf = (field: "client-certificate" | "client-key"): string | undefined => {
    const data = dataOf(field.replace("-", " "), entry[field], entry[`${field}-data`]);
    return data && Buffer.from(data, "base64").toString();
  };
  const auth = entry.username && `${entry.username}:${entry.password ?? ""}`;
  const fixed = { cert: pemOf("client-certificate"), key: pemOf("client-key"), auth };
  return { fixed, headers, ...sourceOf(entry, target, options) };
}

function sourceOf(entry: Entry<"user">, target: Target, options: LoginOptions): Source {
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
  return { credential: fromPlugin(exec, target, options), identity: [exec, target.config, variables.sort()] };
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

/** The `oidc` auth-provider. It shares its tokens with kubectl, through the kubeconfig. */
import { accessSync, constants, existsSync } from "node:fs";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { concatMap, defer, firstValueFrom, type Observable } from "rxjs";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { messageOf } from "../../core/warning.js";
import { loose } from "../../kube/api.js";
import type { ChildOptions } from "../child.js";
import { describeSystemError } from "../system.js";
import { ConfigFiles, type Entry } from "./config-files.js";
import { dataOf } from "./files.js";
import { proxyFor } from "./proxy.js";
import { type Credential, send } from "./transport.js";

/** The `config` of an `oidc` auth-provider. */
type Settings = Record<string, string | undefined>;
/** Those of the settings that a renewal has changed. */
type Tokens = Partial<Record<"id-token" | "refresh-token", string>>;

/** A token this near its expiry could expire on its way. */
const MARGIN_MS = 10_000;
const ANSWER_MS = 15_000;
const POST = { method: "POST", headers: { "content-type": "application/x-www-form-urlencoded" } };

const answerSchema = z.object({
  token_endpoint: loose(z.string()),
  id_token: loose(z.string()),
  refresh_token: loose(z.string()),
  // Only the standard's kind of error code is quoted, as free text could hold a token.
  error: loose(z.string().regex(/^[a-z]+(_[a-z]+)+$/)),
});
const answerIn = (body: string) => answerSchema.safeParse(parseJson(body)).data;

/** The renewals under way, by refresh token. An issuer may take each only once, and several connections may hold it. */
const renewals = new Map<string, Promise<Tokens>>();

const settingsOf = (user: Entry<"user"> | undefined): Settings => user?.["auth-provider"]?.config ?? {};

function claimsOf(token = ""): { exp?: unknown; sub?: unknown } {
  return Object(parseJson(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()));
}

const isFresh = (token: string | undefined): boolean => Number(claimsOf(token).exp) * 1000 > Date.now() + MARGIN_MS;

/** Who logs in. Once there is an ID token, renewing it does not change this. */
export function identityOf(user: Entry<"user">): unknown {
  const { "idp-issuer-url": issuer, "client-id": client, "id-token": id, "refresh-token": token } = settingsOf(user);
  return [issuer, client, claimsOf(id).sub ?? [id, token]];
}

/** Whether `later` is for the same user, as far as `earlier` shows who that is. */
function isSameUser(earlier: Settings, later: Settings): boolean {
  const { sub } = claimsOf(earlier["id-token"]);
  const sameClient = ["idp-issuer-url", "client-id"].every((key) => earlier[key] === later[key]);
  return sameClient && (sub === undefined || sub === claimsOf(later["id-token"]).sub);
}

/** The user's ID token, renewed when it has expired. A renewal goes on if its request leaves, so that it is saved. */
export function fromOidc(user: Entry<"user">, { cwd, env }: Required<ChildOptions>): Observable<Credential> {
  const { name = "", file = "" } = user;
  let settings = settingsOf(user);
  const caFile = settings["idp-certificate-authority"];
  const caData = dataOf(
    "issuer's certificate authority",
    caFile && resolve(cwd, caFile),
    settings["idp-certificate-authority-data"],
  );

  /** The settings as they are saved now, unless a script has deleted them or put another user's there. */
  const saved = (): Settings | undefined => {
    const now = existsSync(file) ? new ConfigFiles(file, cwd, env).find("user", name) : undefined;
    return now && isSameUser(settings, settingsOf(now)) ? settingsOf(now) : undefined;
  };

  const renew = async (): Promise<Tokens> => {
    if (!file) return refresh(settings, caData, env);
    const { saveTokens, whileLocked } = await import("./oidc-save.js");
    // A refresh token that is spent, with its successor not saved, would log the user out.
    await whileLocked(file, () => {
      settings = saved() ?? settings;
      if (saved()) accessSync(file, constants.W_OK);
    });
    // Whoever held the lock may have been saving a renewal.
    if (isFresh(settings["id-token"])) return { "id-token": settings["id-token"] };
    const tokens = await refresh(settings, caData, env);
    await whileLocked(file, () => saved() && saveTokens(file, name, tokens));
    return tokens;
  };

  const current = async (): Promise<Credential> => {
    if (!isFresh(settings["id-token"])) settings = saved() ?? settings;
    if (isFresh(settings["id-token"])) return { token: settings["id-token"] };
    const spent = settings["refresh-token"];
    if (!spent) throw new Error("it has no refresh-token");
    const renewal = renewals.get(spent) ?? renew().finally(() => renewals.delete(spent));
    renewals.set(spent, renewal);
    const tokens = await renewal;
    settings = { ...settings, ...tokens };
    if (!tokens["id-token"]) throw new Error("the issuer gave no ID token");
    return { token: tokens["id-token"] };
  };

  return defer(() =>
    current().catch((error) => {
      const cause = error.path === file ? `cannot write ${file}: ${describeSystemError(error)}` : messageOf(error);
      throw new Error(`cannot renew the oidc login of ${name}: ${cause}`);
    }),
  );
}

/** Trades the refresh token for new tokens, at the endpoint that the issuer advertises. `caData` is in base64. */
async function refresh(settings: Settings, caData: string | undefined, env: NodeJS.ProcessEnv): Promise<Tokens> {
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret = "" } = settings;
  if (!issuer || !id) throw new Error("it needs an idp-issuer-url and a client-id");

  const ask = (url: string, form?: Record<string, string>, auth?: string) => {
    const server = { server: url, "certificate-authority-data": caData, "proxy-url": proxyFor(url, env) };
    const posting = form && { ...POST, body: String(new URLSearchParams(form)) };
    const answer = send(server, url, { ...posting, signal: AbortSignal.timeout(ANSWER_MS) }, { auth }).pipe(
      concatMap(async ({ response }) => ({ ...answerIn(await text(response)), status: response.statusCode })),
    );
    return firstValueFrom(answer);
  };

  const { status, token_endpoint } = await ask(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  if (!token_endpoint) throw new Error(`the issuer answered ${status}, with no token endpoint`);

  // Issuers differ on where they take the client's secret, so kubectl tries the header and then the form.
  const grant = { grant_type: "refresh_token", refresh_token: settings["refresh-token"] ?? "" };
  let answer = await ask(token_endpoint, grant, `${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
  if (answer.status !== 200)
    answer = await ask(token_endpoint, { ...grant, client_id: id, ...(secret && { client_secret: secret }) });
  if (answer.status !== 200) throw new Error(`the issuer answered ${answer.error ?? answer.status}`);
  return {
    ...(answer.id_token && { "id-token": answer.id_token }),
    ...(answer.refresh_token && { "refresh-token": answer.refresh_token }),
  };
}

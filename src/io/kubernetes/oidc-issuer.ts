import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { proxyFor } from "./proxy.js";
import { transportTo } from "./transport.js";

/** The `config` of an `oidc` auth-provider. */
export type Settings = Record<string, string | undefined>;
/** Those of the settings that a renewal has changed. */
export type Tokens = Partial<Record<"id-token" | "refresh-token", string>>;

const ANSWER_MS = 15_000;

const optional = z.string().optional().catch(undefined);
const answerSchema = z.object({
  token_endpoint: optional,
  id_token: optional,
  refresh_token: optional,
  // Only the standard's kind of error code is quoted, as free text could hold a token.
  error: z
    .string()
    .regex(/^[a-z]+(_[a-z]+)+$/)
    .optional()
    .catch(undefined),
});

/** Trades the refresh token for new tokens, at the endpoint that the issuer advertises. `caData` is in base64. */
export async function refresh(settings: Settings, caData: string | undefined, env: NodeJS.ProcessEnv): Promise<Tokens> {
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret = "" } = settings;
  if (!issuer || !id) throw new Error("it needs an idp-issuer-url and a client-id");

  const ask = async (url: string, form?: Record<string, string>, auth?: string) => {
    const transport = await transportTo({ server: url, caData, skipTLSVerify: false, proxyUrl: proxyFor(url, env) });
    const posting = form && { method: "POST", headers: { "content-type": "application/x-www-form-urlencoded" } };
    const open = await transport(url, { ...posting, signal: AbortSignal.timeout(ANSWER_MS) }, { auth });
    const request = open().end(form && String(new URLSearchParams(form)));
    // Once the answer has begun, a failure shows in its body.
    request.on("error", () => {});
    const [response] = (await once(request, "response")) as [IncomingMessage];
    return { status: response.statusCode, ...answerSchema.safeParse(parseJson(await text(response))).data };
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

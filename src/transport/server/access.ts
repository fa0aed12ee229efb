import type { Hono } from "hono";
import { cors } from "hono/cors";
import { timingSafeEqual } from "hono/utils/buffer";
import { InputError } from "../../core/limits.js";
import { asBytes, headerForm } from "../bearer.js";

/** Who may read a server's reports. */
export interface AccessOptions {
  /** Required of every API request, as `Authorization: Bearer`. */
  token?: string;
  /** Host names to answer to, besides loopback. With a token and none of these, any. */
  allowedHosts?: readonly string[];
  /** Origins whose pages may read the API. Default: none. */
  allowedOrigins?: readonly string[];
}

export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/** Has the app turn away the requests that the options do not allow. */
export function restrict(app: Hono, { token, allowedHosts = [], allowedOrigins = [] }: AccessOptions): void {
  if (token?.trim() === "") throw new InputError("the token is empty");

  // This stops a page on another site from reading reports by pointing its own name at this address. So does a token.
  const hosts = new Set(allowedHosts.map((host) => host.toLowerCase()));
  app.use(async (context, next) => {
    const host = (context.req.header("host") ?? new URL(context.req.url).host).replace(/:\d+$/, "").toLowerCase();
    if (isLoopback(host) || hosts.has(host) || (token && hosts.size === 0)) return next();
    return context.json({ error: "this host name is not allowed" }, 403);
  });

  if (allowedOrigins.length > 0) {
    const origin = allowedOrigins.includes("*") ? "*" : [...allowedOrigins];
    app.use("/api/*", cors({ origin, allowMethods: ["GET"], exposeHeaders: ["x-total-count", "x-current"] }));
  }

  if (!token) return;
  const forms = [headerForm(token), asBytes(token.trim())];
  app.use("/api/*", async (context, next) => {
    const [, given = ""] = /^bearer +(.*)$/i.exec(context.req.header("authorization") ?? "") ?? [];
    for (const form of forms) if (await timingSafeEqual(given, form)) return next();
    return context.json({ error: "a valid bearer token is needed" }, 401, { "www-authenticate": "Bearer" });
  });
}

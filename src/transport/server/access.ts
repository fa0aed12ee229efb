import type { MiddlewareHandler } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import { asBytes, headerForm } from "../bearer.js";

export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/** Stops a page on another site from reading reports by pointing its own name at this address. A token does so too. */
export function checkHost(allowedHosts: readonly string[], hasToken: boolean): MiddlewareHandler {
  const allowed = new Set(allowedHosts.map((host) => host.toLowerCase()));
  return async (context, next) => {
    const host = (context.req.header("host") ?? new URL(context.req.url).host).replace(/:\d+$/, "").toLowerCase();
    if (isLoopback(host) || allowed.has(host) || (hasToken && allowed.size === 0)) return next();
    return context.json({ error: "this host name is not allowed" }, 403);
  };
}

export function checkToken(token: string): MiddlewareHandler {
  const forms = [headerForm(token), asBytes(token.trim())];
  return async (context, next) => {
    const [, given = ""] = /^bearer +(.*)$/i.exec(context.req.header("authorization") ?? "") ?? [];
    for (const form of forms) if (await timingSafeEqual(given, form)) return next();
    return context.json({ error: "a valid bearer token is needed" }, 401, { "www-authenticate": "Bearer" });
  };
}

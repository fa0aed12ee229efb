import { pageDocument } from "./document.js";

/** The bundle of `src/outputs/page/main.tsx`, put in by the build. */
declare const PAGE_SCRIPT: string;

/** The whole page in one response. It can reach only its own server. */
export function pageResponse(): Response {
  const body = "<noscript>This page needs JavaScript. The same reports are at api/runs.</noscript>";
  const { html, policy } = pageDocument(PAGE_SCRIPT, body, "self");
  return new Response(html, {
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": policy },
  });
}

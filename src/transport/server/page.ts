/** The bundles of `src/page`, put in by the build. */
declare const PAGE_SCRIPT: string;
declare const PAGE_STYLE: string;

/** The whole page in one response, under a policy that lets it run its own script and reach only its own server. */
export function pageResponse(): Response {
  const nonce = crypto.randomUUID();
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>kube-progress</title>
<link rel="icon" href="data:,">
<style nonce="${nonce}">${PAGE_STYLE}</style>
<body>
<noscript>This page needs JavaScript. The same reports are at api/runs.</noscript>
<script nonce="${nonce}">${PAGE_SCRIPT}</script>
</html>`;
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'`;
  return new Response(html, {
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": policy },
  });
}

/** The bundle of `src/outputs/page/style.css`, put in by the build. */
declare const PAGE_STYLE: string;

/** The page's HTML, with the policy that lets it run its own script and style, and load nothing. `body` is markup. */
export function pageDocument(script: string, body: string, connect: "self" | "none"): { html: string; policy: string } {
  const nonce = crypto.randomUUID();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'; img-src data:; connect-src '${connect}'; base-uri 'none'; form-action 'none'`;
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="content-security-policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>kube-progress</title>
<link rel="icon" href="data:,">
<style nonce="${nonce}">${PAGE_STYLE}</style>
<body>
${body}
<script nonce="${nonce}">${script}</script>
</html>
`;
  return { html, policy };
}

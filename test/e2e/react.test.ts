import { buildSync } from "esbuild";
import { Hono } from "hono";
import { replayLog } from "kube-progress";
import { createReportServer } from "kube-progress/server";
import { chromium } from "playwright-core";
import { Subject } from "rxjs";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, SOON } from "../support/cli.js";
import { listen } from "../support/http.js";
import { collect, fixture } from "../support/reports.js";
import { need } from "./support/processes.js";

test("the React example follows a run, and shows its root cause", async () => {
  const contents = `import { createRoot } from "react-dom/client"; import { Progress } from "./examples/progress.jsx";
    createRoot(document.querySelector("div")).render(<Progress url="/api/runs/a" />);`;
  const stdin = { contents, loader: "jsx", resolveDir: ROOT };
  const [script] = buildSync({ stdin, bundle: true, write: false, jsx: "automatic", tsconfigRaw: {} }).outputFiles;
  const [server, source] = [createReportServer(), new Subject()];
  server.add(source, { id: "a" });
  const { url } = await listen(
    new Hono().get("/", (context) => context.html("<div></div>")).mount("/", server.fetch).fetch,
  );
  const args = ["--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath: need("chromium"), args });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  await page.addScriptTag({ content: script.text });

  const reports = collect(replayLog(fixture("recorded/reconcile-timeout.jsonl")));
  source.next(reports[0]);
  await expect.poll(() => page.innerText("pre"), SOON).toBe("Running");
  source.next(reports.at(-1));
  source.complete();
  await expect
    .poll(() => page.innerText("pre"), SOON)
    .toBe("Failed\nDeployment mail/smtp: readiness timed out\n  Available: 0/2");
});

import { buildSync } from "esbuild";
import { Hono } from "hono";
import { fromApplier, replayLog } from "kube-progress";
import { createReportServer } from "kube-progress/server";
import { chromium } from "playwright-core";
import { Subject } from "rxjs";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ROOT, SOON } from "../support/cli.js";
import { examples } from "../support/docs.js";
import { announced, apply, applyAndWait, error, group, run, status } from "../support/events.js";
import { listen, proxy } from "../support/http.js";
import { fixture } from "../support/reports.js";
import { need } from "./support/processes.js";

const browser = await chromium.launch({ executablePath: need("chromium"), args: ["--disable-quic"] });
afterAll(() => browser.close());

/** Opens the page, mounted under a path. Any error in it, or request to elsewhere, fails the test. */
async function open(reports, { token, fragment = "", title, ...settings } = {}) {
  const server = createReportServer({ token });
  server.add(reports, { id: "a", title });
  const link = await proxy((await listen(new Hono().mount("/progress", server.fetch).fetch)).port);
  const page = await browser.newPage(settings);
  const faults = [];
  page.on("pageerror", (fault) => faults.push(fault.message));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(link.url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${link.url}/progress${fragment}`);
  const text = (selector) => expect.poll(async () => (await page.locator(selector).allInnerTexts()).join("\n"), SOON);
  return { page, link, server, text };
}

const events = announced(applyAndWait("web", "db"));
const waitStart = events.findIndex(({ action }) => action === "Wait") + 1;

function live() {
  const channel = new Subject();
  const send = (items) => items.map((item) => channel.next(item));
  const finish = () => {
    send(events.slice(waitStart));
    channel.complete();
  };
  return { reports: fromApplier(channel), send, finish };
}

test("a live run says what it is waiting for, then that it is done", async () => {
  const { reports, send, finish } = live();
  const { text, page } = await open(reports);
  await text("[role=status]").toBe("Running");
  send([...events.slice(0, waitStart), status("web", "InProgress", "Available: 1/3")]);
  await text(".panels").toMatch(/WAITING FOR\s+Deployment shop\/web\s+waiting\s+Available: 1\/3/);
  finish();
  await text("[role=status]").toBe("Succeeded");
  expect(await page.getByRole("main").getByRole("progressbar").getAttribute("aria-valuenow")).toBe("4");
});

test("a late join shows root causes first, and the list leads to other runs", async () => {
  const { text, page, server } = await open(replayLog(fixture("recorded/reconcile-timeout.jsonl")), {
    fragment: "#run=a",
  });
  await text(".panels").toMatch(
    /^ROOT CAUSES\s+Deployment mail\/smtp\s+readiness timed out\s+Available: 0\/2\s+blocked Deployment mail\/webmail\s+WHERE THE TIME WENT/,
  );
  server.add(replayLog(fixture("recorded/install.txt")), { title: "install" });
  await page.getByRole("link", { name: /install/ }).press("Enter");
  await text("[role=status]").toBe("Succeeded");
});

test("a dropped connection is shown, and made good", async () => {
  const { reports, send, finish } = live();
  const { text, link } = await open(reports);
  send(events.slice(0, waitStart));
  await text(".figures").toContain("2 of 4");
  link.cut();
  await text("[role=alert]").toContain("Reconnecting");
  finish();
  link.mend();
  await text(".figures").toContain("4 of 4");
  await text("[role=alert]").toBe("");
});

test("markup in names and messages is shown as text", async () => {
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  const { text, page } = await open(
    fromApplier([...run(group("Apply", apply(markup, "Failed", markup))), error(`${markup}!`)]),
    { title: markup },
  );
  for (const selector of ["nav strong", "h1", ".item strong", ".message", ".name", ".note"])
    await text(selector).toContain(markup);
  expect(await page.locator("img, b").count()).toBe(0);
});

test("10,000 objects: few rows exist, and all can be reached by keyboard, search and filter", async () => {
  const applies = Array.from({ length: 10_000 }, (_, i) =>
    i === 7777 ? apply("odd", "Failed", "quota") : apply(`web-${i}`),
  );
  const { text, page } = await open(fromApplier(run(group("Apply", ...applies))));
  await page.getByRole("listbox").press("End");
  await text("[aria-selected=true]").toContain("web-9999");
  await text(".details").toContain("Deployment.apps shop/web-9999");
  expect(await page.locator(".lane").count()).toBeLessThan(60);
  await page.getByRole("searchbox").fill("web-4242");
  await text(".lane .name").toBe("apply-0\nDeployment shop/web-4242");
  await page.getByRole("searchbox").fill("");
  await page.getByRole("combobox").selectOption("Failed");
  await text(".lane .note").toBe("quota");
});

test("on a dark phone nothing overflows", async () => {
  const { text, page } = await open(replayLog(fixture("recorded/apply-failed.jsonl")), {
    viewport: { width: 360, height: 740 },
    colorScheme: "dark",
  });
  await text("[role=status]").toBe("Failed");
  expect(
    await page.evaluate("[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]"),
  ).toEqual([360, "rgb(12, 16, 23)"]);
});

test("a token is asked for, or taken from the link and then hidden", async () => {
  const reports = replayLog(fixture("recorded/install.jsonl"));
  const asked = await open(reports, { token: "s3cret" });
  await asked.page.getByLabel("token").fill("s3cret");
  await asked.page.keyboard.press("Enter");
  await asked.text("[role=status]").toBe("Succeeded");
  const linked = await open(reports, { token: "s3cret", fragment: "#run=a&token=s3cret" });
  await linked.text("[role=status]").toBe("Succeeded");
  expect(linked.page.url()).toMatch(/#run=a$/);
});

test("the React example in the docs follows a run", async () => {
  const mount =
    'import { createRoot } from "react-dom/client"; createRoot(document.querySelector("div")).render(<Progress url="/api/runs/a" />);';
  const stdin = { contents: examples("jsx")[0].code + mount, loader: "jsx", resolveDir: ROOT };
  const [script] = buildSync({ stdin, bundle: true, write: false, jsx: "automatic", tsconfigRaw: {} }).outputFiles;
  const { reports, send, finish } = live();
  const server = createReportServer();
  server.add(reports, { id: "a" });
  const { url } = await listen(
    new Hono().get("/", (context) => context.html("<div></div>")).mount("/", server.fetch).fetch,
  );
  const page = await browser.newPage();
  await page.goto(url);
  await page.addScriptTag({ content: script.text });
  send(events.slice(0, waitStart));
  await expect.poll(() => page.innerText("p"), SOON).toBe("Running: 2 of 4");
  finish();
  await expect.poll(() => page.innerText("p"), SOON).toBe("Succeeded: 4 of 4");
  await page.close();
});

import { pathToFileURL } from "node:url";
import { Hono } from "hono";
import { fromApplier, replayLog, toHtml } from "kube-progress";
import { createReportServer } from "kube-progress/server";
import { concat, NEVER, of, Subject } from "rxjs";
import { describe, expect, onTestFinished, test } from "vitest";
import { cli, SOON, scratch, startCli } from "../support/cli.js";
import { announced, apply, applyAndWait, error, group, run, second, status, timed, wait } from "../support/events.js";
import { listen, proxy, servedAt } from "../support/http.js";
import { collect, finalOf, fixture, fixturePath, replayed } from "../support/reports.js";
import { browser, SCREENS, visit } from "./support/browser.js";

/** Opens the page, mounted under a path. */
async function open(reports, { token, fragment = "", title, speed, ...settings } = {}) {
  const server = createReportServer({ token });
  server.add(reports, { id: "a", title, speed });
  const link = await proxy((await listen(new Hono().mount("/progress", server.fetch).fetch)).port);
  return { ...(await visit(link.url, `/progress${fragment}`, settings)), link, server };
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
  expect(await page.getByRole("main").getByRole("progressbar").getAttribute("aria-valuenow")).toBe("2");
});

test("a late join shows root causes first, and the list leads to other runs", async () => {
  const { text, page, server } = await open(replayLog(fixture("recorded/reconcile-timeout.jsonl")), {
    fragment: "#run=a",
  });
  await text(".panels").toMatch(
    /^ROOT CAUSES\s+Deployment mail\/smtp: readiness timed out\s+Available: 0\/2\s+blocked Deployment mail\/webmail\s+WHERE THE TIME WENT/,
  );
  server.add(replayLog(fixture("recorded/install.txt")), { title: "install" });
  await page.getByRole("link", { name: /install/ }).press("Enter");
  await text("[role=status]").toBe("Succeeded");
});

test("a dropped connection is shown, and made good", async () => {
  const { reports, send, finish } = live();
  const { text, link } = await open(reports);
  send(events.slice(0, waitStart));
  await text(".figures").toContain("0 of 2");
  link.cut();
  await text("[role=alert]").toContain("Reconnecting");
  finish();
  link.mend();
  await text(".figures").toContain("2 of 2");
  await text("[role=alert]").toBe("");
});

test("markup in names and messages is shown as text", async () => {
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  const { content, page } = await open(
    fromApplier([...run(group("Apply", apply(markup, "Failed", markup))), error(`${markup}!`)]),
    { title: markup },
  );
  for (const selector of ["nav strong", "h1", ".item strong", ".message", ".name", ".note"])
    await content(selector).toContain(markup);
  expect(await page.locator("img, b").count()).toBe(0);
});

test("10,000 objects: few rows exist, and all can be reached by keyboard, search and filter", async () => {
  const applies = Array.from({ length: 10_000 }, (_, i) =>
    i === 7777 ? apply("odd", "Failed", "quota") : apply(`web-${i}`),
  );
  const { text, content, page } = await open(fromApplier(run(group("Apply", ...applies))));
  await page.getByRole("listbox").press("End");
  await content("[aria-selected=true]").toContain("web-9999");
  await text(".details").toContain("Deployment.apps shop/web-9999");
  expect(await page.locator(".lane").count()).toBeLessThan(60);
  await page.getByRole("searchbox").fill("web-4242");
  await content(".lane .name").toBe("apply-0\nDeployment shop/web-4242");
  await page.getByRole("searchbox").fill("");
  await page.getByRole("main").getByRole("combobox").selectOption("Failed");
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

describe.each(SCREENS)("on a %s", (_, viewport) => {
  const show = (events, settings) => open(fromApplier(events), { viewport, ...settings });
  const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));
  /** A run from long ago, whose wait has just begun. */
  const waiting = () => concat(of(...timed(events).slice(0, waitStart)), NEVER);
  const inView = async (locator) => {
    const { y, height } = await locator.boundingBox();
    return y >= 0 && y + height <= viewport.height + 1;
  };

  test("an old log's wait is timed by the log's clock, and is among the slowest", async () => {
    const { text } = await show(waiting());
    await text(".item .state >> nth=0").toMatch(/^[1-9][\d.]*s$/);
    await text(".time").toMatch(/Deployment shop\/web\s+[1-9][\d.]*s[\s\S]*Stage wait-0\s+[1-9]/);
  });

  test("a paced replay's clock runs at its speed", async () => {
    const { text } = await show(waiting(), { speed: 3600 });
    await text(".item .state >> nth=0").toMatch(/^\d{1,2}h\d\dm$/);
  });

  test("a search after scrolling far shows its rows as soon as its count", async () => {
    const { page, text } = await show(run(group("Apply", ...many(5000, (i) => apply(`web-${i}`)))));
    await page.getByRole("listbox").press("End");
    await text(".details").toContain("web-4999");
    await page.getByRole("searchbox").fill("web-1");
    const rows = await page.waitForFunction(
      `document.querySelector(".count").textContent === "1111 of 5000 rows" && [...document.querySelectorAll(".name")].map((it) => it.title)`,
    );
    expect((await rows.jsonValue()).slice(0, 2)).toEqual(["apply-0", "Deployment shop/web-1"]);
  });

  test("every cause can be opened, and a long one read and copied", async () => {
    const long = many(30, (i) => `line ${i}`).join("\n");
    const failures = many(8, (i) => apply(`web-${i}`, "Failed", i === 7 ? long : "quota"));
    const { page, text } = await show(run(group("Apply", ...failures)), {
      permissions: ["clipboard-read", "clipboard-write"],
    });
    const causes = page.getByRole("region", { name: "Root causes" });
    await causes.getByRole("button", { name: "Show 3 more" }).click();
    const hidden = () => causes.getByText("line 29").evaluate((it) => it.scrollHeight - it.clientHeight);
    expect(await hidden()).toBeGreaterThan(100);
    await causes.getByRole("button", { name: "Show all" }).click();
    await expect.poll(hidden, SOON).toBe(0);
    await causes.getByRole("button", { name: "Copy" }).click();
    await text(".tools").toContain("Copied");
    expect(await page.evaluate("navigator.clipboard.readText()")).toBe(long);
  });

  test("a selected row and its details are both on screen", async () => {
    const { page, text } = await show(run(group("Apply", ...many(40, (i) => apply(`web-${i}`, "Failed", "quota")))));
    await page.getByRole("option", { name: /web-1\b/ }).click();
    await text(".details").toContain("shop/web-1");
    expect([await inView(page.locator(".details")), await inView(page.locator("[aria-selected=true]"))]).toEqual([
      true,
      true,
    ]);
  });

  test("a long name keeps its end", async () => {
    const { page } = await show(run(group("Apply", apply(`${"payments-".repeat(12)}canary`))));
    const name = page.locator(".name[title$=canary]");
    const [whole, end] = [await name.boundingBox(), await name.getByText("canary").boundingBox()];
    expect(end.x + end.width).toBeLessThanOrEqual(whole.x + whole.width + 1);
    expect(await name.getByText("canary").evaluate((it) => it.scrollWidth - it.clientWidth)).toBe(0);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(viewport.width);
  });

  test("a retry is explained, and the pause before it does not flatten the bars", async () => {
    const tries = [run(group("Apply", apply("web", "Failed", "quota"))), applyAndWait("web")];
    const { page, text } = await show(
      tries.flatMap((it, n) => it.map((event, i) => ({ ...event, time: second(3600 * n + i) }))),
    );
    await text("[role=status]").toBe("Succeeded");
    await text("[aria-label=Retried]").toMatch(/shop\/web\s+ready/);
    await text("[role=note]").toContain("shop/web failed at first");
    expect(await page.locator("main .failed").count()).toBe(0);
    await text(".axis").toMatch(/59m\d\ds idle/);
    const width = async (selector) => (await page.locator(selector).last().boundingBox()).width;
    expect((await width(".extent")) / (await width(".track"))).toBeGreaterThan(0.2);
    await text(".stage").toMatch(/apply-0 \(2s\)\s+apply-0 of attempt 2 \(2s\) → wait-0 of attempt 2 \(2s\)/);
  });

  test("an Incomplete run says why, with its warnings", async () => {
    const report = { ...finalOf(events.slice(0, waitStart)), warnings: ["line 5 is unreadable"] };
    const { text } = await open(of(report), { viewport });
    await text(".verdict").toMatch(/Incomplete[\s\S]*stopped with 2 objects unfinished/);
    await text(".panels").toMatch(/UNFINISHED\s+Deployment shop\/web\s+readiness interrupted[\s\S]*WARNINGS\s+line 5/);
  });

  test("search takes names as tools spell them, states and stages, and lives in the URL", async () => {
    const service = { group: "", kind: "Service", name: "web", namespace: "shop" };
    const { page, text, content } = await show(
      run(
        group("Apply", apply("web"), apply(service)),
        group("Apply", apply("db")),
        group("Wait", wait("db", "Timeout")),
      ),
      { fragment: "#run=a" },
    );
    for (const [words, name] of [
      ["deployment.apps/web", "Deployment shop/web"],
      ["timed out", "Deployment shop/db"],
      ["services/web", "Service shop/web"],
      ["svc/web", "Service shop/web"],
      ["wait-0", "Deployment shop/db"],
      ["deploy/web", "Deployment shop/web"],
    ]) {
      await page.getByRole("searchbox").fill(words);
      await content(".lane:not(.stage) .name").toBe(name);
    }
    expect(page.url()).toMatch(/#run=a&find=deploy%2Fweb$/);
    await page.reload();
    await text(".count").toBe("1 of 3 rows");
    expect(await page.getByRole("searchbox").inputValue()).toBe("deploy/web");
  });
});

test.each(SCREENS)("live panels on a %s", async (screen, viewport) => {
  const { reports, send } = live();
  const { page, text } = await open(reports, { viewport });
  await text("[role=status]").toBe("Running");
  const top = async () => (await page.getByRole("searchbox").boundingBox()).y;
  const before = await top();
  const stuck = ["web", "db"].map((name) => status(name, "InProgress", "Available: 1/3\n".repeat(9)));
  send([...timed(events).slice(0, waitStart), ...stuck]);
  await text(".panels").toContain("Available: 1/3");
  const hidden = await page.locator(".overview").evaluate((it) => it.scrollHeight - it.clientHeight);
  // On a desktop they scroll, so that the timeline stays put. On a phone they grow.
  expect([(await top()) === before, hidden > 0]).toEqual(Array(2).fill(screen === "desktop"));
});

test("no bar is green until an object is ready", async () => {
  const { reports, send } = live();
  const { page, text } = await open(reports);
  send(events.slice(0, waitStart));
  await text(".figures").toContain("0 of 2 objects ready");
  await page.locator("nav .bar .applied").waitFor();
  expect(await page.locator(".bar .completed").count()).toBe(0);
  send([events[waitStart]]);
  await text(".figures").toContain("1 of 2 objects ready");
  const width = async (selector) => (await page.locator(selector).boundingBox()).width;
  expect((await width("main .bar .completed")) / (await width("main .bar"))).toBeCloseTo(0.5, 1);

  const log = `service/web created
deployment.apps/web created
Waiting for deployment "web" rollout to finish: 0 of 1 updated replicas are available...
error: deployment "web" exceeded its progress deadline
`;
  const failed = await open(replayLog(log));
  await failed.text(".figures").toContain("0 of 2 objects ready, 1 applied");
  expect(await failed.page.locator(".bar .completed").count()).toBe(0);
});

test("a script's next command is a step, and only a repeat of one that failed is an attempt", async () => {
  const { content } = await open(
    fromApplier([
      ...run(group("Apply", apply("db"))),
      ...run(group("Apply", apply("web", "Failed", "quota"))),
      ...run(group("Apply", apply("web"))),
    ]),
  );
  await content(".stage").toBe("apply-0\napply-0 of step 2\napply-0 of step 2, attempt 2");
});

test("a row's details name what blocked it as a person would", async () => {
  const { page, text } = await open(replayLog(fixture("recorded/reconcile-timeout.jsonl")));
  await page.getByRole("option", { name: /webmail/ }).click();
  await text(".details").toContain("reconcile timeout: Deployment mail/smtp");
});

test("every blocked object can be listed", async () => {
  const why = "dependency apply actuation failed: shop_db_apps_Deployment";
  const blocked = Array.from({ length: 11 }, (_, i) => apply(`web-${i}`, "Skipped", why));
  const { page, text } = await open(
    fromApplier(run(group("Apply", apply("db", "Failed", "quota")), group("Apply", ...blocked))),
  );
  await page.getByRole("region", { name: "Root causes" }).getByRole("button", { name: "Show 6 more" }).click();
  await text(".blocked").toMatch(/^blocked (?:Deployment shop\/web-\d+(?:, |\s*$)){11}/);
});

describe("a failure with a container's log", () => {
  const logs = [...Array.from({ length: 40 }, (_, i) => `loading module ${i}`), "panic: DATABASE_URL is unset"];
  const cause = { reason: "CrashLoopBackOff", message: "exit code 3", object: "Pod mail/smtp-5d8d9-q9hxk", logs };
  const timedOut = replayed(fixture("recorded/reconcile-timeout.jsonl"));
  const operations = timedOut.operations.map((it) => (it.reason === "Timeout" ? { ...it, cause } : it));
  const crashed = { ...timedOut, operations };

  test.each(SCREENS)("shows the log's end on a %s, and its start when asked", async (_, viewport) => {
    const { page } = await open(of(crashed), { viewport });
    const isShown = (words) =>
      page.locator(".logs .message").evaluate((box, words) => {
        const range = new Range();
        range.setStart(box.firstChild, box.textContent.indexOf(words));
        range.setEnd(box.firstChild, range.startOffset + words.length);
        const [line, { top, bottom }] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
        return line.top >= top - 1 && line.bottom <= bottom + 1;
      }, words);
    expect([await isShown("module 0"), await isShown("is unset")]).toEqual([false, true]);
    await page.getByRole("button", { name: "Show all" }).click();
    await expect.poll(() => isShown("module 0"), SOON).toBe(true);
  });

  test.each([
    ["smtp-5d8d9-q9hxk", crashed],
    ["pod/smtp-5d8d9", crashed],
    ["database_url", crashed],
    ["Deployment mail/smtp: CrashLoopBackOff", crashed],
    ["✗ Deployment mail/smtp: readiness timed out", timedOut],
  ])("is found by %j", async (words, report) => {
    const { page, content } = await open(of(report));
    await page.getByRole("searchbox").fill(words);
    await content(".lane:not(.stage) .name").toBe("Deployment mail/smtp");
  });
});

test("a search for what was retried finds each of its tries", async () => {
  const tries = [run(group("Apply", apply("db"), apply("web", "Failed", "quota"))), applyAndWait("db", "web")];
  const { content } = await open(fromApplier(tries.flat()), { fragment: "#find=retried" });
  await content(".lane:not(.stage) .name").toBe("Deployment shop/web\nDeployment shop/web");
});

describe("the end of a run", () => {
  const lines = fixture("recorded/reconcile-recovers.txt").split(/(?<=\n)/);
  const deploy = (port, ...flags) =>
    startCli(["run", "--no-observe", "--serve", port, ...flags, "--", "sh", "-c", "cat; exit 3"]);
  const notesIn = (out) => [...out.matchAll(/^note: (.*)/gm)].map(([, note]) => `Note: ${note}`).join("\n");

  test("run --serve leaves its page with the verdict and the terminal's notes, also once another deploy has the port", async () => {
    const file = scratch()("report.html");
    const running = deploy("0", "--id", "a", "--report", file);
    const at = await servedAt(running);
    running.child.stdin.write(lines.slice(0, 5).join(""));
    const { page, text } = await visit(at, "/#run=a");
    await text("nav .state, [role=status]").toBe("Running\nRunning");
    running.child.stdin.end(lines.slice(5).join(""));
    const notes = notesIn((await running.done).err);
    expect(notes).toContain("exited with code 3");
    // The second request shows that the page has dealt with the failure of the first.
    for (const _ of [1, 2]) await page.waitForEvent("requestfailed");
    await text("nav .state, [role=status], [role=alert]").toBe("Succeeded\nSucceeded");
    await text("[role=note]").toBe(notes);
    expect(await page.title()).toMatch(/^Succeeded/);
    await page.getByLabel("Follow the newest").check();
    await page.getByLabel("Find a run").fill("nothing");
    await text("nav header .meta, [role=status], [role=note]").toBe(`No run matches.\nSucceeded\n${notes}`);
    await page.getByLabel("Find a run").fill("");
    await page.getByLabel("Follow the newest").uncheck();

    const next = deploy(new URL(at).port, "--id", "b");
    await text("nav .id").toMatch(/^b/);
    await text("[role=status], [role=alert]").toBe("Succeeded");
    next.child.stdin.end();
    await (await visit(pathToFileURL(file).href)).text("[role=note]").toBe(notes);
  });

  test("run --serve waits for a page that is still loading when the deploy ends", async () => {
    const running = deploy("0");
    const at = await servedAt(running);
    await (await fetch(at)).text();
    running.child.stdin.end(lines.join(""));
    await expect.poll(() => running.err, SOON).toContain("Succeeded");
    const [{ id }] = await (await fetch(`${at}/api/runs`)).json();
    expect(await (await fetch(`${at}/api/runs/${id}/events`)).text()).toMatch(/event: end\n.*Succeeded/);
    await running.done;
  });

  test("a server in code has the notes that follow from the report alone", async () => {
    const log = "recorded/reconcile-timeout.txt";
    const notes = notesIn((await cli(["replay", fixturePath(log)])).out);
    expect(notes).toContain("--show-status-events");
    await (await open(replayLog(fixture(log)))).text("[role=note]").toBe(notes);
  });
});

test("a wrong token says so, and the right one opens the page however it is typed", async () => {
  const { page, text } = await open(replayLog(fixture("recorded/install.jsonl")), { token: "пароль+1" });
  const enter = async (token) => {
    await page.getByLabel("token").fill(token);
    await page.keyboard.press("Enter");
  };
  await enter("неверный");
  await text("[role=alert]").toBe("That token is wrong.");
  await enter("  пароль+1 ");
  await text(".figures").toContain("objects ready");
  const linked = await open(replayLog(fixture("recorded/install.jsonl")), { token: "a+b%", fragment: "#token=a+b%" });
  await linked.text(".figures").toContain("objects ready");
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

test("a failed deploy says what went out, and has commands to copy", async () => {
  const { text, page } = await open(replayLog(fixture("recordings/crash-loop.jsonl")), {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await text(".figures").toContain("on context prod");
  await text(".change").toBe("app 1.0 → 1.1; 3 pods of revision 1 are still serving\napp 2.3 → 2.4, revision 2");
  await page.locator(".command", { hasText: "Undo" }).getByRole("button").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
    "kubectl --context prod -n shop rollout undo deployment/web --to-revision 1",
  );
  await page.getByTitle("Deployment shop/web", { exact: true }).click();
  await page.locator(".details .command", { hasText: "Look" }).getByRole("button").click();
  await text(".command button").toBe("Copy\nCopy\nCopied");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(
    /^kubectl --context prod -n shop logs web-/,
  );
});

test("search finds versions, short kinds, and failures that name no object", async () => {
  const kinds = { StatefulSet: "apps", DaemonSet: "apps", PersistentVolumeClaim: "" };
  const applies = Object.entries(kinds).map(([kind, group]) => apply({ group, kind, name: "db", namespace: "shop" }));
  const { page, text, content, server } = await open(
    fromApplier([...run(group("Apply", ...applies)), error("the smoke test failed")]),
  );
  const search = (words) => page.getByRole("searchbox").fill(words);
  for (const [i, words] of ["sts/db", "ds/db", "pvc/db"].entries()) {
    await search(words);
    await content(".lane:not(.stage) .name").toBe(`${Object.keys(kinds)[i]} shop/db`);
  }
  await search("smoke test");
  await text(".timeline .errors").toBe("the smoke test failed");
  server.add(replayLog(fixture("recordings/crash-loop.jsonl")), { title: "crash" });
  await text("h1").toBe("crash");
  await search("1.0 → 1.1");
  await content(".lane:not(.stage) .name").toBe("Deployment shop/web");
});

test("a stuck run shows its log's last line and what still serves, and its times stay when contact is lost", async () => {
  const logs = [...Array.from({ length: 40 }, (_, i) => `loading module ${i}`), "panic: DATABASE_URL is unset"];
  const stuck = collect(replayLog(fixture("recordings/crash-loop.jsonl"))).findLast((it) =>
    it.operations.some(({ cause, status }) => cause && status === "Progressing"),
  );
  const now = new Date().toISOString();
  const operations = stuck.operations.map((it) => ({
    ...it,
    ...(it.cause && { cause: { ...it.cause, logs } }),
    startedAt: it.startedAt && now,
    finishedAt: it.finishedAt && now,
  }));
  const { page, text, link } = await open(concat(of({ ...stuck, run: undefined, operations }), NEVER));
  await text("[aria-label='Waiting for']").toMatch(/is unset[\s\S]*3 pods of revision 1 are still serving/);
  expect(await page.locator(".overview").evaluate((it) => it.scrollHeight - it.clientHeight)).toBe(0);
  const seconds = /^[1-9][\d.]*s\n[1-9][\d.]*s$/;
  await text(".elapsed, .cause .state").toMatch(seconds);
  link.cut();
  await text("[role=status]").toBe("Unknown");
  await text(".elapsed, .cause .state").toMatch(seconds);
});

test("eight tabs follow one run --serve to its verdict, although a browser has six connections", async () => {
  const lines = fixture("recorded/install.jsonl").split(/(?<=\n)/);
  const running = startCli(["run", "--no-observe", "--serve", "0", "--", "cat"]);
  running.child.stdin.write(lines.slice(0, 40).join(""));
  const [at, context, tabs] = [await servedAt(running), await browser.newContext(), []];
  onTestFinished(() => context.close());
  while (tabs.length < 8) {
    tabs.push(await visit(at, "/", { context }));
    await tabs.at(-1).text(".figures").toContain("objects");
  }
  for (const { text } of tabs) await text("[role=status], [role=alert]").toBe("Running");
  running.child.stdin.end(lines.slice(40).join(""));
  for (const { text } of tabs) await text("[role=status], [role=alert]").toBe("Succeeded");
});

test("a run's labels, commit and link are shown as text, and only a web address is a link", async () => {
  const markup = "<img src=x><b>bold</b>";
  const title = `deploy ${"--set a=b ".repeat(18)}end`;
  const reportOf = (url) => ({
    ...replayed(fixture("recorded/install.jsonl")),
    run: { id: "a", title, labels: { note: markup }, commit: "9f3c2ab".padEnd(40, "0"), url, startedAt: second(0) },
  });
  const { page, text, content } = await open(of(reportOf("https://ci.example.com/jobs/7")), { title });
  await content(".tag, h1, .origin code").toBe(`note=${markup}\n${title}\nnote=${markup}\ncommit 9f3c2ab`);
  expect(await page.locator(".origin a").getAttribute("href")).toBe("https://ci.example.com/jobs/7");
  await text("nav strong").toMatch(/^deploy .{20,40}….{20,40}end$/);

  const file = scratch()("report.html", toHtml(reportOf("javascript:alert(1)"), title));
  const saved = await visit(pathToFileURL(file).href);
  await saved.text(".origin").toContain("javascript:alert(1)");
  expect([await page.locator("img, b").count(), await saved.page.locator("img, b, a").count()]).toEqual([0, 0]);
});

test("each object is listed under its owner", async () => {
  const report = finalOf(applyAndWait("web", "apps", "db", "chart"));
  const waitOf = (name) => report.operations.findLast((it) => it.name === name).id;
  const owners = { web: "chart", chart: "apps", db: "apps" };
  const operations = report.operations.map((it) => (owners[it.name] ? { ...it, owner: waitOf(owners[it.name]) } : it));
  const { page, content } = await open(of({ ...report, operations }));
  await content(".lane:not(.stage) .name").toMatch(/apps\n.*db\n.*chart\n.*web$/);
  const lefts = await page
    .locator(".lane:not(.stage) .name > :first-child")
    .evaluateAll((all) => all.map((it) => it.offsetLeft));
  expect(lefts.map((left) => [...new Set(lefts)].sort((a, b) => a - b).indexOf(left))).toEqual([0, 1, 1, 2]);
});

test("a release has a row in each attempt, and is what an upgrade waits for", async () => {
  const log = fixture("helm/helm4-rolled-back.txt") + fixture("helm/helm4-upgrade.txt");
  const retried = await open(replayLog(log));
  await retried.text(".stage, .lane .state").toMatch(/^helm\nrolled back\n[\s\S]*helm of attempt 2\ndeployed$/);
  const running = startCli(["run", "--no-observe", "--serve", "0", "--", "cat"]);
  running.child.stdin.write("+ helm upgrade --install shop ./chart --wait\n");
  const { text } = await visit(await servedAt(running));
  await text("[aria-label='Waiting for']").toContain("release shop");
});

/** The page of `serve`, left open while things fail around it. */
import { existsSync, readFileSync } from "node:fs";
import { publishTo } from "kube-progress/mqtt";
import { lastValueFrom, of, Subject } from "rxjs";
import { describe, expect, onTestFinished, test } from "vitest";
import { cli, ROOT, SOON } from "../support/cli.js";
import { getJson, proxy } from "../support/http.js";
import { startBroker } from "./support/broker.js";
import { browser, SCREENS, visit } from "./support/browser.js";
import { freePort } from "./support/processes.js";
import {
  endedRuns,
  FINAL,
  publish,
  RUNNING,
  retain,
  shows,
  startHalfway,
  startServe,
  writeOnly,
} from "./support/team.js";

const persistent = () => "allow_anonymous true\npersistence true";
const keepingEachChange = () =>
  `allow_anonymous true\n${/```ini\n([^`]+)/.exec(readFileSync(`${ROOT}/docs/streaming.md`, "utf8"))[1]}`;
const statesOf = async (at) => (await getJson(`${at}/api/runs`)).map(({ title, outcome }) => `${title} ${outcome}`);
const isCurrent = (at, current = true) =>
  expect.poll(async () => (await getJson(`${at}/api/status`)).current, SOON).toBe(current);

/** Has the broker write its store for the first time. */
async function save(broker) {
  broker.stop.signal("SIGUSR1");
  await expect.poll(() => existsSync(broker.file("mosquitto.db")), SOON).toBe(true);
}

test("while the broker is down nothing is Running, and the page says why", async () => {
  const broker = await startBroker();
  const { at } = await startServe(broker.url);
  const running = await startHalfway(broker.url, at);
  const { text } = await visit(at);
  await text("[role=status], nav .state").toBe("Running\nRunning");
  await broker.stop();
  await text("[role=alert]").toMatch(/not current: the broker at .* is out of reach/);
  await text("[role=status], nav .state").toBe("Unknown\nUnknown");
  await broker.start();
  await text("[role=status], nav .state, [role=alert]").toBe("Running\nRunning");
  running.finish();
  await text("[role=status], nav .state").toBe("Succeeded\nSucceeded");
});

test("a short cut is Unknown, never Incomplete, until the publisher is heard again", async () => {
  const broker = await startBroker();
  const [{ at }, link] = [await startServe(broker.url, "--grace", "1m"), await proxy(broker.port)];
  await startHalfway(`mqtt://127.0.0.1:${link.port}`, at);
  const { text } = await visit(at);
  await text("nav .state, [role=status]").toBe("Running\nRunning");
  link.cut();
  await text("nav .state, [role=status]").toBe("Unknown\nUnknown");
  await text("[role=alert]").toContain("publisher is out of touch");
  expect(await getJson(`${at}/api/runs`)).toMatchObject([{ outcome: "Running", ended: false, unheard: true }]);
  link.mend();
  await text("nav .state, [role=status], [role=alert]").toBe("Running\nRunning");
});

test("a run that died while the broker was down is Unknown when that is back", async () => {
  const broker = await startBroker(persistent);
  const { at } = await startServe(broker.url);
  const running = await startHalfway(broker.url, at);
  await save(broker);
  await broker.stop();
  running.child.kill("SIGKILL");
  await isCurrent(at, false);
  await broker.start();
  await isCurrent(at);
  await (await visit(at))
    .text("nav .state, [role=status], [role=alert]")
    .toMatch(/^Unknown\n.*out of touch.*\nUnknown$/);
});

test.each([
  ["default settings: the open page keeps it", persistent, "Running"],
  ["the documented settings: the broker keeps it", keepingEachChange, "Failed"],
])("a verdict outlasts a crash of the broker and a restart of serve, with %s", async (_, settings, retained) => {
  const [broker, port] = [await startBroker(settings), `${await freePort()}`];
  const server = await startServe(broker.url, "--port", port);
  const reports = new Subject();
  const published = lastValueFrom(reports.pipe(publishTo(broker.url, { id: "a" })));
  reports.next(RUNNING.report);
  await shows(server.at, "a", { counts: RUNNING.report.counts });
  if (settings === persistent) await save(broker);
  reports.next({ ...FINAL.report, outcome: "Failed", errors: ["the smoke test failed"] });
  reports.complete();
  await published;
  const { page, text } = await visit(server.at);
  await text(".panels").toContain("the smoke test failed");
  await Promise.all([broker.stop(), server.stop()]);
  await broker.start();
  await startServe(broker.url, "--port", port);
  await shows(server.at, "a", { outcome: retained });
  for (const _ of [1, 2]) await page.waitForResponse(/api\/runs\?/);
  await text("nav .state, [role=status], [role=alert]").toBe("Failed\nFailed");
  await text(".panels").toContain("the smoke test failed");
});

test("a dry run under a real run's id does not hide its failure, from a new serve either", async () => {
  const { url } = await startBroker();
  const early = await startServe(url);
  await publish(url, "apply-failed", "a");
  const { text } = await visit(early.at, "/#run=a");
  const dry = ["--no-observe", "--publish", url, "--title", "rehearsal", "--", "echo", "service/web created (dry run)"];
  for (const id of ["a", "b"]) await cli(["run", "--id", id, ...dry]);
  await text("nav strong, nav .tag, h1, [role=status]").toBe(
    "rehearsal\ndry run\napply-failed.jsonl\napply-failed.jsonl\nFailed",
  );
  for (const { at } of [early, await startServe(url)]) await shows(at, "a", { outcome: "Failed" });
});

test("the list shows labels, and its switch keeps the latest of each, also of runs that are not held", async () => {
  const { url } = await startBroker();
  const runs = { a: ["shop", "Failed"], b: ["mail", "Failed"], c: ["shop", "Succeeded"] };
  for (const [id, [app, outcome]] of Object.entries(runs)) {
    const run = { id, title: "deploy", labels: { app }, startedAt: new Date().toISOString() };
    const errors = outcome === "Failed" ? [`${app} is over its quota`] : [];
    await lastValueFrom(of({ ...FINAL.report, outcome, errors, run }).pipe(publishTo(url, { run })));
  }
  const { page, text } = await visit((await startServe(url, "--max-runs", "1")).at);
  await page.getByLabel("Latest of each").check();
  await text("nav .tag, nav .stuck").toBe("app=shop\napp=mail\nmail is over its quota");
  await page.getByLabel("Outcome").selectOption("Failed");
  await page.reload();
  await text("nav .id").toBe("b");
});

test("a run that was given up for dead, and comes back with its verdict, shows that", async () => {
  const broker = await startBroker();
  const [{ at }, link] = [await startServe(broker.url), await proxy(broker.port)];
  const running = await startHalfway(`mqtt://127.0.0.1:${link.port}`, at);
  const { text } = await visit(at);
  link.cut();
  await text("nav .state, [role=status]").toBe("Incomplete\nIncomplete");
  running.finish();
  await expect.poll(() => running.out, SOON).toContain("Succeeded");
  link.mend();
  await text("nav .state, [role=status]").toBe("Succeeded\nSucceeded");
});

test.each(["the publisher's link", "the broker and serve"])(
  "an open run is followed to its verdict after an outage of %s that no list showed",
  async (outage) => {
    const [broker, port] = [await startBroker(persistent), `${await freePort()}`];
    const [server, link] = [await startServe(broker.url, "--port", port), await proxy(broker.port)];
    const running = await startHalfway(`mqtt://127.0.0.1:${link.port}`, server.at);
    const { page, text } = await visit(server.at, "/#run=a");
    await text(".figures").toContain("objects");
    // As if the outage fell between two of the page's requests for the list.
    const json = await getJson(`${server.at}/api/runs`);
    await page.route("**/api/runs?*", (route) => route.fulfill({ json }));
    link.cut();
    if (outage === "the broker and serve") {
      await Promise.all([broker.stop("SIGTERM"), server.stop()]);
      await broker.start();
      await startServe(broker.url, "--port", port);
    }
    await text("[role=status]").toBe("Incomplete");
    link.mend();
    await shows(server.at, "a", { outcome: "Running" });
    await page.unrouteAll();
    await text("nav .state, [role=status]").toBe("Running\nRunning");
    running.finish();
    await text("nav .state, [role=status]").toBe("Succeeded\nSucceeded");
  },
);

test("a dead run stays dead when a broker crashes, and comes back with an older heartbeat", async () => {
  const broker = await startBroker(persistent);
  const { at } = await startServe(broker.url);
  const running = await startHalfway(broker.url, at);
  await save(broker);
  running.child.kill("SIGKILL");
  const { text } = await visit(at);
  await text("nav .state, [role=status]").toBe("Incomplete\nIncomplete");
  await broker.stop();
  await text("[role=alert]").toContain("not current");
  await broker.start();
  await isCurrent(at);
  expect(await statesOf(at)).toEqual(["halfway Incomplete"]);
  await text("nav .state, [role=status], [role=alert]").toBe("Incomplete\nIncomplete");
});

test.each([
  ["dies", (first) => first.child.kill("SIGKILL")],
  ["ends", (first) => first.finish()],
])("a dead retry is dead to a new serve, although the first attempt %s after it", async (_, end) => {
  const broker = await startBroker(writeOnly);
  const [url, early] = [broker.url.replace("//", "//ci:ci@"), await startServe(broker.url)];
  const first = await startHalfway(url, early.at, "first");
  const retry = await startHalfway(url, early.at, "retry");
  await (await visit(early.at)).text("h1, [role=status]").toBe("retry\nRunning");
  retry.child.kill("SIGKILL");
  await shows(early.at, "a", { outcome: "Incomplete" });
  end(first);
  await first.done;
  const { at } = await startServe(broker.url);
  await (await visit(at)).text("h1, [role=status]").toBe("retry\nIncomplete");
});

describe("a search of the runs", () => {
  /** The page, with the run `web` open. By age alone, the runs that only have "db" among their letters come first. */
  async function openFleet() {
    const broker = await startBroker();
    const runs = Object.entries({
      old: "deploy db",
      mid: "deploy mongodb",
      web: "deploy web",
      "0101-4db9": "deploy cache",
    });
    await retain(
      broker.url,
      runs.map(([id, title], i) => [`${id}/report`, { ...FINAL, title, startedAt: new Date(1e12 + i) }]),
    );
    const server = await startServe(broker.url);
    const visited = await visit(server.at, "/#run=web");
    await visited.text(".figures").toContain("objects ready");
    return { ...visited, broker, server, search: (words) => visited.page.getByLabel("Find a run").fill(words) };
  }

  test("lists only matches, whole words of the title first, and leaves the open run open", async () => {
    const { search, text } = await openFleet();
    await search("db");
    await text("nav strong").toBe("deploy db\ndeploy mongodb\ndeploy cache");
    await search("nothing");
    await text("nav strong, nav header .meta, h1").toBe("No run matches.\ndeploy web");
  });

  test("is answered, and marked as not current, while the broker or serve is down", async () => {
    const { search, text, broker, server } = await openFleet();
    await broker.stop();
    await text("[role=alert]").toMatch(/the broker at .* is out of reach/);
    await search("nothing");
    await text("nav strong, nav header .meta").toBe("This list is not current.\nNo run matches.");
    await search("mongo");
    await text("nav strong").toBe("deploy mongodb");
    await server.stop();
    await text("[role=alert]").toContain("The server cannot be reached");
    const fromMemory = "This list is not current.\nOnly the runs that this page has heard of were searched.";
    await search("cache");
    await text("nav strong, nav header .meta, h1").toBe(`${fromMemory}\ndeploy cache\ndeploy web`);
    await search("nothing");
    await text("nav strong, nav header .meta").toBe(fromMemory);
  });

  test("blames a broker that hangs, and not the server", async () => {
    const { page, text, broker, server } = await openFleet();
    broker.stop.signal("SIGSTOP");
    await page.goto(`${server.at}/#run=unheard-of`);
    await page.getByRole("alert").waitFor();
    expect(await page.getByRole("alert").innerText()).toContain("the broker does not answer");
    broker.stop.signal("SIGCONT");
    await text("main").toBe("This run is not on the server.");
  });
});

test("a token is typed once for all tabs, and is gone with the browser's session", async () => {
  const { url } = await startBroker();
  await publish(url, "install", "a");
  const { at } = await startServe(url, "--token", "s3cret");
  const openBrowser = async (storageState) => {
    const context = await browser.newContext({ storageState });
    onTestFinished(() => context.close());
    return context;
  };
  const context = await openBrowser();
  const mistaken = await visit(at, "/#token=mistaken", { context });
  await mistaken.text("[role=alert]").toBe("That token is wrong.");
  const first = await visit(at, "/#run=a", { context });
  await first.page.locator("input[name=token]:focus").waitFor();
  await first.page.keyboard.type("s3cret\n");
  await first.text(".figures").toContain("objects ready");
  await mistaken.text("[role=status], [role=alert]").toBe("Succeeded");
  await first.page.close();
  await (await visit(at, "/#token=wrong", { context })).text("[role=alert]").toBe("That token is wrong.");
  const second = await visit(at, "/#run=a", { context });
  await second.text("[role=status]").toBe("Succeeded");

  const { cookies, origins } = await context.storageState();
  expect(JSON.stringify([cookies, origins, second.page.url()])).not.toMatch(/s3cret|czNjcmV0/);
  const restarted = await openBrowser({ origins, cookies: cookies.filter(({ expires }) => expires !== -1) });
  await (await visit(at, "/#run=a", { context: restarted })).text("form").toMatch(/needs a token\s+Open$/);
});

test("a published run's page says that readiness was not checked", async () => {
  const { url } = await startBroker();
  await cli(["run", "--no-wait", "--publish", url, "--", "echo", "deployment.apps/web created"]);
  const { text } = await visit((await startServe(url)).at);
  await text("[role=note]").toMatch(/^readiness was not checked/i);
});

test("a broker that refuses is not an empty one", async () => {
  const { text } = await visit((await startServe((await startBroker(() => "allow_anonymous false")).url)).at);
  await text("main").toMatch(/^This is not current: .*Not authorized/);
});

test("when serve is down there is a notice, and when it is back the run resumes", async () => {
  const [{ url }, port] = [await startBroker(), `${await freePort()}`];
  await publish(url, "install", "done");
  const server = await startServe(url, "--port", port);
  const running = await startHalfway(url, server.at);
  const [ended, live] = [await visit(server.at, "/#run=done"), await visit(server.at, "/#run=a")];
  await ended.text(".figures").toContain("objects ready");
  await live.text("[role=status]").toBe("Running");
  await server.stop();
  await ended.text("[role=alert]").toContain("The server cannot be reached");
  await ended.text("nav .state, [role=status]").toBe("Unknown\nSucceeded\nSucceeded");
  await startServe(url, "--port", port);
  await live.text("[role=status], [role=alert]").toBe("Running");
  running.finish();
  await live.text("[role=status]").toBe("Succeeded");
});

test("an ended run shows its verdict while its report loads", async () => {
  const { url } = await startBroker();
  await publish(url, "apply-failed", "old");
  await publish(url, "install", "new");
  const { page, text } = await visit((await startServe(url)).at);
  const held = new Promise((resolve) => page.route("**/old/events*", resolve));
  await page.getByRole("link", { name: /apply-failed/ }).click();
  await text(".headline").toMatch(/^Failed\s+loading the report…$/);
  await (await held).continue();
  await text(".panels").toContain("ROOT CAUSES");
});

test("a retry that cannot start shows its error, and a shortened report its cause", async () => {
  const { url } = await startBroker(() => "allow_anonymous true\nmax_packet_size 3000");
  await publish(url, "reconcile-timeout", "a");
  const { text } = await visit((await startServe(url)).at, "/#run=a");
  await text(".overview").toMatch(
    /Failed\s+shortened report[\s\S]*smtp: readiness timed out[\s\S]*2 of 4 objects ready/,
  );
  await cli(["run", "--publish", url, "--id", "a", "--", "no-such-program"]);
  await text(".overview").toMatch(/Incomplete\s+1 error\s+ROOT CAUSES\s+cannot run no-such-program/);
});

test.each(SCREENS)("on a %s, any of 1,500 runs can be found, linked to and told apart", async (_, viewport) => {
  const { url } = await startBroker();
  await retain(url, endedRuns(1500));
  const { at } = await startServe(url);
  const { page, text } = await visit(at, "/#run=run-3", { viewport });
  await text("h1, .figures").toMatch(/app-3\n.*objects ready/);
  await text("nav header .meta").toContain("The newest 100 of 1,500");
  const title = page.locator("[aria-current] strong");
  const { x, y } = await title.boundingBox();
  expect([x > 0 && x < viewport.width, y > 0 && y < viewport.height]).toEqual([true, true]);
  expect(await title.evaluate((it) => it.scrollWidth - it.clientWidth)).toBe(0);

  await page.getByRole("button", { name: "More", exact: true }).click();
  await text("nav header .meta").toContain("The newest 200 of");
  await page.getByLabel("Find a run").fill("app-777");
  await page.getByLabel("Outcome").selectOption("Succeeded");
  await page.getByRole("link", { name: /app-777/ }).click();
  expect(page.url()).toMatch(/#run=run-777&q=app-777&outcome=Succeeded$/);
  await page.reload();
  await text("nav strong").toBe("kpt live apply ./deploy/prod/app-777");

  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  expect(await page.evaluate("document.activeElement.tagName")).toBe("MAIN");
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(viewport.width);
});

test("following the newest is a choice, and the address names the run either way", async () => {
  const { url } = await startBroker();
  await publish(url, "install", "first");
  const { page, text } = await visit((await startServe(url)).at);
  const names = (id) => expect.poll(() => new URL(page.url()).hash, SOON).toBe(`#run=${id}`);
  await names("first");
  await page.reload();
  await publish(url, "apply-failed", "second");
  await names("second");
  await page.getByLabel("Follow the newest").uncheck();
  await publish(url, "install", "third");
  await text("nav .id").toBe("third\nsecond\nfirst");
  await text("[role=status]").toBe("Failed");
  await page.getByLabel("Follow the newest").check();
  await names("third");
});

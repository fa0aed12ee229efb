/** The page of `serve`, left open while things fail around it. */
import { expect, test } from "vitest";
import { cli, SOON } from "../support/cli.js";
import { proxy } from "../support/http.js";
import { startBroker } from "./support/broker.js";
import { SCREENS, visit } from "./support/browser.js";
import { freePort } from "./support/processes.js";
import { endedRuns, publish, retain, startHalfway, startServe } from "./support/team.js";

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

/** How the page and the HTML file show a run that did not wait. */
import { pathToFileURL } from "node:url";
import { toHtml } from "kube-progress";
import { publishTo } from "kube-progress/mqtt";
import { lastValueFrom, of } from "rxjs";
import { expect, test, vi } from "vitest";
import { SOON, scratch } from "../support/cli.js";
import { apply, group, run } from "../support/events.js";
import { getJson } from "../support/http.js";
import { finalOf } from "../support/reports.js";
import { APPLIED, NOT_CHECKED, UNCHECKED } from "../support/unchecked.js";
import { startBroker } from "./support/broker.js";
import { visit } from "./support/browser.js";
import { endedRuns, FINAL, retain, startServe } from "./support/team.js";

/** How many elements within `selector` are drawn in the page's green. */
const greens = (page, selector) =>
  page.locator(`${selector} *`).evaluateAll(
    (elements) =>
      elements.filter((it) => {
        const { color, backgroundColor, borderTopColor } = getComputedStyle(it);
        return [color, backgroundColor, borderTopColor].includes("rgb(19, 121, 74)");
      }).length,
  );

async function expectUnchecked({ page, content }, title) {
  await content(".verdict .caveat").toBe(NOT_CHECKED);
  await content("[aria-label=Warnings]").toContain("another warning");
  expect((await page.locator("main").textContent()).split("not checked")).toHaveLength(2);
  expect([await page.title(), await greens(page, "main")]).toEqual([`Succeeded, not checked · ${title}`, 0]);
}

test("the HTML file says so once, with no green", async () => {
  const open = (report) => visit(pathToFileURL(scratch()("report.html", toHtml(report, "shop"))).href);
  expect(await greens((await open(APPLIED)).page, "main")).toBeGreaterThan(0);
  await expectUnchecked(await open(UNCHECKED), "shop");
});

test("so do a published run's page and its entry in the list, beside a run of the first release", async () => {
  const { url } = await startBroker();
  await retain(url, [["old/report", FINAL]]);
  await lastValueFrom(of(UNCHECKED).pipe(publishTo(url, { id: "shop" })));
  const visited = await visit((await startServe(url)).at, "/#run=shop");
  await expectUnchecked(visited, "shop");
  await visited.text("nav [aria-current] .state").toBe("Succeeded, not checked");
  await visited.text("nav a:not([aria-current]) .state").toBe(FINAL.report.outcome);
  expect(await greens(visited.page, "nav [aria-current]")).toBe(0);
});

test("the list knows it of a report that was shortened, and of one that is too old to be held", async () => {
  const { url } = await startBroker(() => "allow_anonymous true\nmax_packet_size 4000");
  const large = finalOf(run(group("Apply", ...Array.from({ length: 50 }, (_, i) => apply(`web-${i}`)))));
  const warnings = [...Array.from({ length: 80 }, (_, i) => `${i} ${"long ".repeat(40)}`), NOT_CHECKED];
  await lastValueFrom(of({ ...large, warnings }).pipe(publishTo(url, { id: "large" })));
  const runs = endedRuns(110).map(([topic, payload]) => [topic, { ...payload, report: UNCHECKED }]);
  await retain(url, runs);
  const { at } = await startServe(url);
  await vi.waitFor(async () => {
    const listed = await getJson(`${at}/api/runs?limit=200`);
    expect(listed.map((it) => it.unchecked)).toEqual(Array(111).fill(true));
  }, SOON);
  expect((await getJson(`${at}/api/runs/large`)).warnings[0]).toContain("shortened");
});

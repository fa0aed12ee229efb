import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { toHtml } from "../../src/outputs/files/html.js";
import { apply, group, run } from "../support/events.js";
import { finalOf, fixture, replayed } from "../support/reports.js";
import { SCREENS, visit } from "./support/browser.js";

describe.each(SCREENS)("on a %s", (_, viewport) => {
  function open(report, title) {
    const folder = mkdtempSync(join(tmpdir(), "report-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const path = join(folder, "report.html");
    writeFileSync(path, toHtml(report, title));
    return visit(pathToFileURL(path).href, "", { viewport, offline: true });
  }

  test("the file opens from disk, with the cluster's cause and a search that survives a reload", async () => {
    const report = replayed(fixture("recorded/reconcile-timeout.jsonl"));
    const cause = {
      reason: "CrashLoopBackOff",
      message: "exit code 3",
      object: "Pod mail/smtp-1",
      container: "app",
      logs: ["starting", "fatal"],
    };
    const operations = report.operations.map((it) => (it.reason === "Timeout" ? { ...it, cause } : it));
    const { page, text } = await open({ ...report, operations }, "mail");
    await text("[aria-label='Root causes']").toMatch(
      /mail\/smtp: CrashLoopBackOff\s+exit code 3\s+Pod mail\/smtp-1, container app\s+starting\nfatal\s+Look\s+kubectl -n mail describe pod\/smtp-1\s+Copy\s+blocked Deployment mail\/webmail/,
    );
    expect([await page.title(), await page.evaluate("document.documentElement.scrollWidth")]).toEqual([
      "Failed · mail",
      viewport.width,
    ]);
    await page.getByRole("searchbox").fill("crashloop");
    await page.reload();
    await text(".count").toBe("1 of 4 rows");
  });

  test("hostile text stays text, and the report can be read back", async () => {
    const hostile = "<!--<script></script><img src=x onerror=alert(1)>$&-->";
    const report = finalOf(run(group("Apply", apply(hostile, "Failed", hostile))));
    const { page, content } = await open(report, hostile);
    for (const selector of ["h1", ".item strong", ".message", ".name"]) await content(selector).toContain(hostile);
    expect(await page.locator("img").count()).toBe(0);
    expect(JSON.parse(await page.locator("#report").textContent())).toEqual({ title: hostile, report });
    expect(await page.locator("meta[http-equiv]").getAttribute("content")).toMatch(
      /default-src 'none'.*connect-src 'none'/,
    );
  });
});

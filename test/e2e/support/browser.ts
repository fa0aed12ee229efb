import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { SOON } from "../../support/cli.js";
import { need } from "./processes.js";

export const browser = await chromium.launch({ executablePath: need("chromium"), args: ["--disable-quic"] });
afterAll(() => browser.close());

export const SCREENS = [
  ["desktop", { width: 1280, height: 720 }],
  ["phone", { width: 360, height: 740 }],
];

/** Opens a page. Any error in it, or request to outside `home`, fails the test. With `context`, it is a tab there. */
export async function visit(home, rest = "", { context, ...settings } = {}) {
  const page = await (context ?? browser).newPage(settings);
  const faults = [];
  page.on("pageerror", (fault) => faults.push(fault.message));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(home) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(home + rest);
  const poll = (read) => (selector) => expect.poll(async () => (await page.locator(selector)[read]()).join("\n"), SOON);
  // `text` is as it is laid out, and `content` as it is in the document.
  return { page, text: poll("allInnerTexts"), content: poll("allTextContents") };
}

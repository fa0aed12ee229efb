/** A run that did not wait says so beside its verdict, once, and shows nothing that could be taken for "live". */
import { readFileSync } from "node:fs";
import { summarize, toJUnit, toMarkdown } from "kube-progress";
import { expect, test } from "vitest";
import { cli, scratch } from "../support/cli.js";
import { APPLIED, NOT_CHECKED, recordingOf, UNCHECKED } from "../support/unchecked.js";

const mentions = (text) => text.split(NOT_CHECKED).length - 1;

async function shown(report, output, env = {}) {
  const path = scratch()("run.jsonl", await recordingOf(report));
  return (await cli(["replay", path, "-o", output], { env })).out;
}

test("the summary has a field for it, and keeps the warning", () => {
  expect(summarize(UNCHECKED)).toMatchObject({ outcome: "Succeeded", unchecked: true, warnings: UNCHECKED.warnings });
  expect(summarize({ ...APPLIED, warnings: ["readiness was not checked for Kiln"] })).not.toHaveProperty("unchecked");
});

test.each(["plain", "tty"])("the %s view has it in the digest's first line, and no tick", async (output) => {
  const text = await shown(UNCHECKED, output);
  expect(text).toMatch(new RegExp(`Succeeded.*2 of 2 objects applied; ${NOT_CHECKED}\n.*another warning`));
  // On a slow machine a live frame is drawn before the verdict is known, and then erased.
  const kept = text.split("\x1b[A\x1b[K").at(-1);
  expect([mentions(kept), kept.includes("✓"), kept.includes("Succeeded")]).toEqual([1, false, true]);
  if (output === "tty") expect(text).toMatch(/2\/2.*Succeeded, not checked/);
});

test("Markdown and GitHub's summary have it in the heading, with no tick", async () => {
  const summary = scratch()("summary");
  await shown(UNCHECKED, "plain", { GITHUB_ACTIONS: "true", GITHUB_STEP_SUMMARY: summary });
  for (const text of [toMarkdown(UNCHECKED), readFileSync(summary, "utf8").trimStart()]) {
    expect(text.split("\n")[0]).toBe(`### ⚠️ Succeeded: 2 of 2 objects applied; ${NOT_CHECKED}`);
    expect([mentions(text), text.includes("another warning")]).toEqual([1, true]);
  }
  expect(toMarkdown(APPLIED)).toMatch(/^### ✅/);
  expect(toMarkdown({ ...UNCHECKED, outcome: "Failed" })).toMatch(new RegExp(`^### ❌ Failed.*${NOT_CHECKED}`));
});

test("JUnit has a skipped case for it, which fails no job", () => {
  const text = toJUnit(UNCHECKED);
  expect(text).toMatch(/<testsuite .*tests="3" failures="0" errors="0".* skipped="1"/);
  expect(text).toContain(`<testcase name="readiness" classname="run">\n<skipped message="${NOT_CHECKED}"/>`);
  expect(mentions(text)).toBe(1);
});

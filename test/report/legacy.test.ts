/** What the first release wrote must still open. */
import { readdirSync } from "node:fs";
import { replayLog, summarize } from "kube-progress";
import { expect, test } from "vitest";
import { jsonLines } from "../support/cli.js";
import { collect, fixture, fixturePath, onObjects, replayed } from "../support/reports.js";

const ADDED = ["warnings", "clearedBy", "dryRun", "verb", "scope", "cause"];
const withoutAdded = (value) => JSON.parse(JSON.stringify(value, (key, it) => (ADDED.includes(key) ? undefined : it)));

test.each(readdirSync(fixturePath("released")).filter((name) => name.endsWith(".recording.jsonl")))(
  "%s replays to the reports that it did",
  (name) => {
    const reports = collect(replayLog(fixture(`released/${name}`)));
    expect(withoutAdded(reports)).toEqual(jsonLines(fixture(`released/${name.replace("recording", "reports")}`)));
  },
);

test("clearedBy and dryRun are derived for a recording that has neither", () => {
  const report = replayed(fixture("released/retry-and-dry-run.recording.jsonl"));
  const [retried, stands, retry, rehearsal] = onObjects(report);
  expect([retried.clearedBy, stands.clearedBy, retry.dryRun, rehearsal.dryRun]).toEqual([
    retry.id,
    undefined,
    undefined,
    true,
  ]);
  expect(summarize(report).causes.map(({ operation }) => operation.id)).toEqual([stands.id]);
});

test("a report of the first release that Succeeded has no causes", () => {
  const final = jsonLines(fixture("released/teardown.reports.jsonl")).at(-1);
  expect([final.outcome, final.counts.failed, summarize(final).causes]).toEqual(["Succeeded", 1, []]);
});

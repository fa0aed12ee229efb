import { readdirSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { decodeApplierLog, replayLog } from "kube-progress";
import { of } from "rxjs";
import { describe, expect, test } from "vitest";
import {
  collect,
  expectResult,
  expectSoundReports,
  fixture,
  fixturePath,
  piped,
  replayed,
  summary,
} from "../../support/reports.js";

const logs = ["recorded", "composed", "scripts", "helm", "wild", "endings", "upstream"].flatMap((folder) =>
  Object.entries(JSON.parse(fixture(`${folder}/expected.json`))).map(([name, want]) => ({
    name: `${folder}/${name}`,
    log: fixture(`${folder}/${want.log ?? name}`),
    plan: want.plan && fixture(`${folder}/${want.plan}`),
    want,
  })),
);
const isRead = ({ want }) => want.outcome !== "Unrecognised";
const cases = logs.filter(isRead);

test.each(logs.filter((it) => !isRead(it)))("$name is not misread", ({ log }) =>
  expect(collect(of(log).pipe(decodeApplierLog()))).toEqual([]),
);

const eachLine = (change) => (log) => `${log.trimEnd().split("\n").map(change).join("\n")}\n`;
const TIME = "2026-01-05T18:30:20.4092408Z";
const SAVED_AS = {
  "CRLF with a byte order mark": (log) => Buffer.from(`\ufeff${log.replaceAll("\n", "\r\n")}`),
  "copied from a web page": (log) => log.replace(/^[^{].*/gm, (line) => line.replace(" ", "\u00a0")),
  "UTF-16LE": (log) => Buffer.from(`\ufeff${log}`, "utf16le"),
  "UTF-16BE with no mark": (log) => Buffer.from(`go\n${log}`, "utf16le").swap16(),
  "gzipped UTF-16": (log) => gzipSync(Buffer.from(`\ufeff${log}`, "utf16le")),
  "coloured, indented, with no last newline": (log) => eachLine((line) => `  \x1b[32m${line}\x1b[0m`)(log).trimEnd(),
  "GitHub Actions or Azure Pipelines": eachLine((line) => `${TIME} ${line}`),
  "gh run view": eachLine((line) => `deploy\tRun kpt\t${TIME} ${line}`),
  GitLab: (log) => `section_start:1:run\r\x1b[0K${eachLine((line) => `${TIME} 01O ${line}`)(log)}`,
  Jenkins: eachLine((line) => `[2026-01-05T18:30:20.409Z] ${line}`),
  "Jenkins, with a clock and a branch": eachLine((line) => `18:30:20  [eu-west] ${line}`),
  "Cloud Build": eachLine((line) => `Step #2 - "deploy": ${line}`),
  "Docker Compose, beside another service": eachLine((line) => `deploy-1  | ${line}\ndb-1      | checkpoint complete`),
  "Terraform, in GitHub Actions": eachLine(
    (line) => `${TIME} module.k8s["eu west"].null_resource.apply[0] (remote-exec): ${line}`,
  ),
  "kubectl logs": eachLine((line) => `[pod/deploy-x2/main] ${TIME} ${line}`),
  "amid other output": (log) => `$ make\n{"level":"info","type":"status"}\n{\n"a": [\npushed\n${log}$ ./notify\nsent\n`,
};

describe.each(cases)("$name", ({ log, plan, want }) => {
  test("replays with the whole plan first", () => {
    const reports = expectSoundReports(replayLog(log, { plan }));
    expectResult(reports.at(-1), want);
    // A secret that is not in the log could not leak.
    if (/^canary|^MADE-UP/.test(want.never)) expect(log).toContain(want.never);
    if (want.finalOnly) return;
    const firstPlan = reports.at(-1).operations.filter(({ id }) => !/^\d/.test(id));
    expect(reports[0].operations.map(({ id }) => id)).toEqual(firstPlan.map(({ id }) => id));
    expect(reports[0].operations.filter((it) => it.status !== "Pending" && it.reason !== "Invalid")).toEqual([]);
  });

  test("ends the same when read as it comes", () => {
    expect({ ...piped([log], { plan }).at(-1), planned: null }).toEqual({ ...replayed(log, { plan }), planned: null });
  });
});

/** A log for each reader that depends on how a line is framed, indented or prefixed. */
const SAMPLES = [
  "recorded/secret-error.jsonl",
  "recorded/kubectl-secret-error.txt",
  "composed/config-sync-timeout.txt",
  "wild/kpt-table-failed.log",
  "scripts/two-ns.log",
  "helm/helm3-dry-run.debug.txt",
  "endings/cloud-init-traceback-after-rollout.log",
  "endings/powershell-native-error.log",
].map((name) => cases.find((it) => it.name === name));

test.each(Object.entries(SAVED_AS))("logs read the same when saved as %s", (_, save) => {
  for (const { log, plan, want } of SAMPLES) expectResult(replayed(save(log), { plan }), want);
});

const pairs = readdirSync(fixturePath("recorded")).filter(
  (name, _, all) => all.includes(name.replace(/\.txt$/, ".jsonl")) && name.endsWith(".txt"),
);

test.each(pairs)("%s gives the operations, statuses and outcome of its JSON", (name) => {
  const [text, json] = [name, name.replace(".txt", ".jsonl")].map((file) => replayed(fixture(`recorded/${file}`)));
  expect(summary(text).sort()).toEqual(summary(json).sort());
  expect(text.outcome).toBe(json.outcome);
});

test.each(cases.filter(({ name, plan }) => name.endsWith(".jsonl") && !plan && !/unknown|cycle/.test(name)))(
  "$name reads the same pretty-printed, or as an array",
  ({ log }) => {
    const records = log
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    const forms = [
      records.map((record) => JSON.stringify(record, null, 2)).join("\n"),
      JSON.stringify(records),
      JSON.stringify(records, null, "\t"),
      `[\n${records.map((record) => JSON.stringify(record)).join(",\n")}\n]`,
    ];
    for (const form of forms) expect(replayed(form)).toEqual(replayed(log));
  },
);

test("a large gzipped run", () => {
  const { outcome, counts } = replayed(readFileSync(fixturePath("recorded/large.jsonl.gz")));
  expect(outcome).toBe("Succeeded");
  expect(counts.completed).toBeGreaterThan(1000);
});

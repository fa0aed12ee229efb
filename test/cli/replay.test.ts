import { randomBytes } from "node:crypto";
import { toProgrep, toStageReports } from "kube-progress";
import { describe, expect, test, vi } from "vitest";
import { CLI, cli, jsonLines, SOON, scratch, start, startCli } from "../support/cli.js";
import { fixture, fixturePath, replayed } from "../support/reports.js";

const recorded = (name) => fixturePath(`recorded/${name}`);

test.each([
  [["install.jsonl"], [], 0],
  [["apply-failed.txt"], [], 1],
  [["interrupted.jsonl"], [], 3],
  [["apply-skipped.txt"], ["--strict"], 1],
  [["apply-failed.txt", "install.jsonl"], [], 1],
  [["reconcile-recovers.jsonl"], ["--speed", "100"], 0],
  [["interrupted.txt"], ["--plan", recorded("interrupted.objects.yaml")], 3],
])("%s %s exits with %i", async (files, flags, code) => {
  expect(await cli(["replay", ...files.map(recorded), ...flags])).toMatchObject({ code, err: "" });
});

test.each([
  ["full", (report) => report],
  ["progrep", toProgrep],
  ["stages", toStageReports],
])("--schema %s, as json and as jsonl", async (schema, convert) => {
  const print = async (output) =>
    jsonLines((await cli(["replay", recorded("install.jsonl"), "-o", output, "--schema", schema])).out);
  const [final, all] = [await print("json"), await print("jsonl")];
  expect(final).toEqual([convert(replayed(fixture("recorded/install.jsonl")))]);
  expect(all.at(-1)).toEqual(final[0]);
  expect(all.filter((it, i) => JSON.stringify(it) === JSON.stringify(all[i - 1]))).toEqual([]);
});

describe("plain output", () => {
  const closing = async (name) => (await cli(["replay", recorded(name)])).out.split("\n\n").at(-1);

  test("ends with root causes and what they blocked", async () => {
    expect(await closing("reconcile-timeout.jsonl")).toBe(
      [
        "Failed after 6s: 2 of 4 objects ready, 1 timed out, 1 blocked",
        "✗ Deployment mail/smtp: readiness timed out",
        "  │ Available: 0/2",
        "  └ blocked Deployment mail/webmail\n",
      ].join("\n"),
    );
  });

  test.each([
    ["apply-skipped.txt", "! warning: ConfigMap taken: apply refused"],
    ["reconcile-timeout.txt", "--show-status-events"],
    ["reconcile-recovers.txt", "Deployment bot failed and then recovered"],
    ["retry.jsonl", "Service keys/broken failed at first, and a later attempt succeeded"],
  ])("of %s says %j", async (name, text) => expect(await closing(name)).toContain(text));

  test("follows standard input as it comes, and names what is awaited while it is silent", async () => {
    const replay = startCli(["replay", "--heartbeat", "100ms"]);
    replay.child.stdin.write(fixture("recorded/interrupted.jsonl"));
    await vi.waitFor(
      () => expect(replay.out).toMatch(/still waiting for 1 object:\n.*s Deployment batch\/slow: Available: 0\/2/),
      SOON,
    );
    replay.child.stdin.end();
    expect((await replay.done).code).toBe(3);
  });
});

test.each(["plain", "json"])("outside text stays text in %s output", async (output) => {
  const text = "a\x1b[2J\u009b\u202e\n::error::##[error]b";
  const input = JSON.stringify({
    error: text,
    group: "",
    kind: text,
    name: text,
    namespace: "",
    status: "Failed",
    type: "apply",
  });
  const { out } = await cli(["replay", "-o", output], { input });
  expect(out).toContain("::error::");
  expect(out).not.toMatch(/[\x1b\u009b\u202e]|^\s*::/m);
  expect(out).not.toContain("##[");
});

test.each([
  [["missing.log"], "", /cannot read missing.log: no such file/],
  [["."], "", /it is a folder/],
  [["--plan", "missing.yaml"], "service/a created", /cannot read missing.yaml/],
  [[], "", /the input is empty/],
  [[], "hello\nworld\n", /no applier output found in 2 lines, by the known formats: .*kpt-json, .*go-string/],
  [["--format", "kubectl"], "apply phase started", /by the format kubectl/],
  [[], randomBytes(100_000), /binary data/],
  [[], "x".repeat(17 << 20), /line 1 is longer than 16777216 bytes \(raise it with --max-line-bytes\)/],
  [[], '{"a":'.repeat(65), /deeper than 64 levels \(raise it with --max-json-depth\)/],
  [[recorded("install.txt"), "--max-operations", "5"], "", /more than 5 operations \(raise it with --max-operations\)/],
  [["--speed", "fast"], "", /Give a number above 0/],
  [["--output", "xml"], "", /Allowed choices/],
])("refusal %# is one clear line, with exit code 2", async (args, input, message) => {
  const { code, out, err } = await cli(["replay", ...args], { input });
  expect(err).toMatch(message);
  expect([code, out, err.trimEnd().split("\n").length]).toEqual([2, "", 1]);
});

test("a malformed event is a warning with its file and line", async () => {
  const path = scratch()("a.log", fixture("recorded/install.jsonl").replace('"Successful"', '"Exploded"'));
  const { code, err } = await cli(["replay", path]);
  expect([code, err]).toEqual([3, expect.stringContaining(`warning: ${path}, line 5: unreadable kpt event: status`)]);
});

test("| head ends it quietly", async () => {
  const { out, err } = await start("sh", [
    "-c",
    '"$0" "$1" replay "$2" -o jsonl | head -c 10',
    process.execPath,
    CLI,
    recorded("large.jsonl.gz"),
  ]).done;
  expect([out.length, err]).toEqual([10, ""]);
});

/** `report.run`, from each source to each place that keeps it, and the examples that use it. */
import { join } from "node:path";
import { InputError, progressReportSchema, replayLog, summarize, toRecording } from "kube-progress";
import { followRun } from "kube-progress/client";
import { checkStatus, runApplier } from "kube-progress/node";
import { createReportServer } from "kube-progress/server";
import { lastValueFrom, toArray } from "rxjs";
import { expect, test } from "vitest";
import { shorten } from "../../src/transport/mqtt/shorten.js";
import { cli, outputOf, ROOT, scratch, start } from "../support/cli.js";
import { web } from "../support/fake-api.js";
import { fixturePath, replayed } from "../support/reports.js";

const NO_CI = { GITHUB_SHA: "", GITHUB_RUN_ID: "", CI_COMMIT_SHA: "", CI_JOB_URL: "" };
const APPLY = ["echo", "service/a created"];
const from = fixturePath("dumps/multi-attach.yaml");
const run = (flags, command = APPLY, env = {}) =>
  cli(["run", "--no-observe", "-o", "json", ...flags, "--", ...command], { env: { ...NO_CI, ...env } });
const runOf = async (result) => progressReportSchema.parse(JSON.parse((await result).out)).run;

test("a run has its name and labels, and lasts from before its first call", async () => {
  const flags = ["--id", "shop-7", "--title", "shop to prod", "--label", "service=shop", "--label", "query=a=b"];
  const report = JSON.parse((await run(flags, ["sh", "-c", "sleep 1; echo service/a created"])).out);
  expect(report.run).toEqual({
    ...{ id: "shop-7", title: "shop to prod", labels: { service: "shop", query: "a=b" } },
    ...{ startedAt: expect.any(String), finishedAt: expect.any(String) },
  });
  const summary = summarize(report);
  expect([summary.run, summary.startedAt]).toEqual([report.run, report.run.startedAt]);
  expect(summary.durationMs).toBeGreaterThanOrEqual(1000);
});

test.each([
  [
    { GITHUB_SHA: "9f3c2ab", GITHUB_SERVER_URL: "https://git.test", GITHUB_REPOSITORY: "a/b", GITHUB_RUN_ID: "7" },
    "https://git.test/a/b/actions/runs/7",
  ],
  [{ CI_COMMIT_SHA: "9f3c2ab", CI_JOB_URL: "https://git.test/a/b/-/jobs/7" }, "https://git.test/a/b/-/jobs/7"],
  [{ CI_COMMIT_SHA: "9f3c2ab", CI_JOB_URL: "javascript:alert(1)" }, undefined],
])("the commit and the job's page come from %j", async (env, url) => {
  const { run } = await lastValueFrom(checkStatus({ from, env }));
  expect([run.title, run.commit, run.url]).toEqual(["status", "9f3c2ab", url]);
});

test("titles and labels are masked, bounded and plain", async () => {
  const flags = [
    "--title",
    "with hunter2-canary",
    "--label",
    "a=\x1b[31mred\nhunter2-canary",
    "--label",
    `b=${"x".repeat(999)}`,
  ];
  const { title, labels } = await runOf(run(flags, APPLY, { DB_PASSWORD: "hunter2-canary" }));
  expect([title, labels.a, labels.b.length]).toEqual(["with [omitted]", "red [omitted]", 200]);
});

test.each([
  [["--label", "shop"], "KEY=VALUE"],
  [["--label", "__proto__=a"], "a label's key"],
  [Array.from({ length: 21 }, (_, i) => `--label=k${i}=v`), "up to 20 labels"],
  [["--id", "a/b"], "a run id"],
])("%j is refused before the command runs", async (flags, words) =>
  expect(await run(flags)).toMatchObject({ code: 2, out: "", err: expect.stringContaining(words) }),
);

test("in code, a wrong label is an InputError", () =>
  expect(() => checkStatus({ from, labels: { "a b": "c" } })).toThrow(InputError));

test("status takes the same flags, and a replayed log has no run", async () => {
  const status = cli(["status", "--from", from, "-o", "json", "--id", "now", "--label", "env=prod"]);
  expect(await runOf(status)).toMatchObject({ id: "now", labels: { env: "prod" } });
  expect(await runOf(cli(["replay", "-o", "json", "--id", "old"], { input: "service/a created\n" }))).toBeUndefined();
});

test("a recording keeps its run, unless more is replayed with it", async () => {
  const reports = checkStatus({ from, labels: { env: "prod" } });
  const recording = (await lastValueFrom(reports.pipe(toRecording(), toArray()))).join("");
  const { run } = await lastValueFrom(reports);
  expect(run.finishedAt).toBeDefined();
  expect((await lastValueFrom(replayLog(recording))).run).toEqual(run);
  expect(replayed(recording + recording).run).toBeUndefined();
});

test("a server names a run as its source does, and a client gets it to the end", async () => {
  const server = createReportServer();
  const reports = runApplier(APPLY, { observe: false, title: "shop to prod", labels: { env: "prod" } });
  const { id } = server.add(reports);
  const fetch = (url, init) => server.fetch(new Request(url, init));
  const followed = await lastValueFrom(followRun(`http://localhost/api/runs/${id}`, { fetch }));
  expect(followed.run).toEqual({ ...(await lastValueFrom(reports)).run, id });
  expect(await (await fetch("http://localhost/api/runs")).json()).toMatchObject([{ id, title: "shop to prod" }]);
});

test("a report that is shortened for a broker keeps its run, and its labels while they fit", async () => {
  const report = await lastValueFrom(
    checkStatus({ from, env: {}, labels: { a: "x".repeat(200), b: "y".repeat(200) } }),
  );
  expect(shorten(report, 1100, "to fit").run).toEqual(report.run);
  expect(shorten(report, 500, "to fit").run).toEqual({ ...report.run, labels: {} });
});

test("the example trace has the run as its root, and a failed span for what failed", async () => {
  const log = scratch()("log", 'configmap/a created\nThe Service "b" is invalid: no\n');
  const env = { GITHUB_SHA: "9f3c2ab", FORCE_COLOR: "0" };
  const { code, out } = await start(process.execPath, [join(ROOT, "examples/trace.mjs"), "cat", log], { env }).done;
  const spans = out.split(/^}$/m).slice(0, -1);
  const [root, failed] = [spans.at(-1), spans.find((it) => /name: 'Apply Service b'/.test(it))];
  expect(code).toBe(1);
  expect(root).toMatch(/name: 'cat .*service: 'shop'.*revision': '9f3c2ab'.*status: { code: 2, message: 'Failed' }/s);
  expect(failed).toContain(`spanId: '${/^ {2}id: '(\w+)'/m.exec(root)[1]}'`);
  expect(failed).toMatch(/status: {\s+code: 2,\s+message: .*invalid/);
});

test("the example comparison names the commit and the image that differ", async () => {
  const file = scratch();
  const save = async (image, commit) => {
    const items = web({ image, ready: true }).map((it) => ({
      ...it,
      apiVersion: it.kind === "Pod" ? "v1" : "apps/v1",
    }));
    const dump = file("dump", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    return file(commit, JSON.stringify(await lastValueFrom(checkStatus({ from: dump, commit }))));
  };
  const reports = [await save("app:1", "aaa"), await save("app:2", "bbb")];
  expect(await outputOf(process.execPath, [join(ROOT, "examples/compare.mjs"), ...reports])).toBe(
    "commit: aaa → bbb\nDeployment web, app: app:1 → app:2\n",
  );
});

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { diffReports, fromApplier, replayLog, toRecording, toStageReports } from "kube-progress";
import { runApplier } from "kube-progress/node";
import { firstValueFrom, lastValueFrom, Subject, VirtualTimeScheduler } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { cli, ROOT, SOON, scratch, startCli } from "../support/cli.js";
import { collect, fixture, fixturePath, observe, replayed } from "../support/reports.js";

const good = fixture("recorded/install.txt");
const failed = fixture("recorded/apply-failed.jsonl");
const recordingOf = (log) => collect(replayLog(log).pipe(toRecording())).join("");

test("a paced replay gets through a burst of thousands of events", () => {
  const scheduler = new VirtualTimeScheduler();
  const seen = observe(replayLog(readFileSync(fixturePath("recorded/large.jsonl.gz")), { speed: 100, scheduler }));
  scheduler.flush();
  expect([seen.values.at(-1).outcome, seen.completed]).toEqual(["Succeeded", true]);
});

describe("an error after a whole log, on a channel that stays open", () => {
  function open(options) {
    const [channel, scheduler] = [new Subject(), new VirtualTimeScheduler()];
    const { values } = observe(fromApplier(channel, { scheduler, ...options }));
    const verdicts = () => values.map(({ outcome }) => outcome).filter((it) => it !== "Running");
    return { channel, scheduler, verdicts };
  }

  test.each([0, 900])("is read before the verdict, %i ms later", (ms) => {
    const { channel, scheduler, verdicts } = open();
    channel.next(good);
    scheduler.schedule(() => channel.next("error: boom\n"), ms);
    scheduler.flush();
    expect(verdicts()).toEqual(["Failed"]);
  });

  test("overturns a verdict that was given, until the script goes on", () => {
    const { channel, scheduler, verdicts } = open();
    for (const text of [good, 'Error from server (AlreadyExists): namespaces "a" already exists\n', good]) {
      channel.next(text);
      scheduler.flush();
    }
    expect(verdicts()).toEqual(["Succeeded", "Failed", "Succeeded"]);
  });

  test.each(["error: boom", "service/a apply failed: no\n"])("%j is read at an abort", (last) => {
    const abort = new AbortController();
    const { channel, verdicts } = open({ signal: abort.signal });
    channel.next(good + last);
    abort.abort();
    expect(verdicts().at(-1)).toBe("Failed");
  });

  test("is read at a signal", async () => {
    const running = startCli(["replay"]);
    running.child.stdin.write(`${good}error: boom\n`);
    await vi.waitFor(() => expect(running.out).toContain("[12/12"), SOON);
    running.child.kill("SIGINT");
    expect((await running.done).code).toBe(1);
  });
});

test.each([
  ["a recording, then a log", recordingOf(good) + failed],
  ["a log, then a recording", failed + recordingOf(good)],
  ["a recording, then only an error", `${recordingOf(good)}error: boom\n`],
  ["only an error, then a recording", `error: boom\n${recordingOf(good)}`],
  ["a capture, then a log", fixture("sources/maestro-ready.log") + failed],
  ["a log, then a capture", good + fixture("sources/maestro-refused.log")],
])("%s in one stream are both read", async (_, input) => expect((await cli(["replay"], { input })).code).toBe(1));

test("one call of runApplier starts one command, however it is subscribed to", async () => {
  const starts = scratch()("starts");
  const run = runApplier([
    "sh",
    "-c",
    'echo >>"$0"; echo service/a created; sleep 0.3; echo service/b created',
    starts,
  ]);
  await firstValueFrom(run);
  expect((await lastValueFrom(run)).counts.completed).toBe(2);
  await lastValueFrom(run);
  expect(readFileSync(starts, "utf8")).toBe("\n");
});

test("a report works behind a deep Proxy, as Vue makes", () => {
  const deep = (target) =>
    new Proxy(target, {
      get(...args) {
        const value = Reflect.get(...args);
        return typeof value === "object" && value !== null ? deep(value) : value;
      },
    });
  const [older, newer] = collect(replayLog(good)).slice(-2);
  expect(JSON.stringify(deep(newer))).toBe(JSON.stringify(newer));
  expect(diffReports(deep(older), deep(newer))).toEqual(diffReports(older, newer));
});

test("the two builds share their errors and their reports, and a copy stays a dry run", async () => {
  const cjs = createRequire(join(ROOT, "package.json"))("kube-progress");
  const esm = await import(pathToFileURL(join(ROOT, "dist/index.js")).href);
  class Own extends esm.InputError {}
  const error = new cjs.InputError("no");
  expect([error instanceof esm.InputError, new Error() instanceof esm.InputError, error instanceof Own]).toEqual([
    true,
    false,
    false,
  ]);

  const rehearsal = collect(cjs.replayLog("service/a created (dry run)\n")).map((report) => ({ ...report }));
  const copies = new Subject();
  const lines = observe(copies.pipe(esm.toRecording())).values;
  for (const report of rehearsal) copies.next(report);
  copies.complete();
  expect(replayed(`The Service "a" is invalid: no\n${lines.join("")}`).outcome).toBe("Failed");
});

test("v1.22 goes on waiting for a predecessor that failed", () => {
  const { Operations } = toStageReports(replayed(failed)).StageReports[0];
  const broken = Operations.find(({ Status }) => Status === "Failed");
  const wait = Operations.find(({ Type, Name }) => Type === "TrackReadiness" && Name === broken.Name);
  expect(wait.WaitingFor).toMatchObject([{ Name: broken.Name }]);
});

import { readFileSync } from "node:fs";
import fc from "fast-check";
import { replayLog, toProgressReports, toRecording } from "kube-progress";
import { replayFiles } from "kube-progress/node";
import { from, lastValueFrom, VirtualTimeScheduler } from "rxjs";
import { expect, test, vi } from "vitest";
import { cli, SOON, scratch, startCli } from "../support/cli.js";
import { announced, apply, id, timed } from "../support/events.js";
import { anyRun, seeded } from "../support/generated.js";
import { collect, expectSoundReports, fixture, fixturePath, observe, replayed, reportsOf } from "../support/reports.js";

const record = (reports) => collect(from(reports).pipe(toRecording())).join("");
const recordingOf = (name, options) => record(replayLog(fixture(`recorded/${name}`), options));

test("a recording replays as the very same reports", () => {
  const options = fc.record({ keepPlans: fc.constant(1), desired: fc.constant([id("idle")]) }, { requiredKeys: [] });
  fc.assert(
    fc.property(
      fc.array(fc.tuple(anyRun, fc.integer({ min: 1, max: 120 })), { minLength: 1, maxLength: 3 }),
      options,
      (runs, options) => {
        const reports = reportsOf(timed(runs.flatMap(([run, cut]) => run.events.slice(0, cut))), options);
        expect(JSON.stringify(collect(replayLog(record(reports))))).toBe(JSON.stringify(reports));
      },
    ),
    seeded(60),
  );
});

test("a recording that is cut anywhere never succeeds", () => {
  const recording = recordingOf("prune-skipped.jsonl").trimEnd();
  fc.assert(
    fc.property(fc.nat(recording.length - 1), (at) => {
      expect(expectSoundReports(replayLog(recording.slice(0, at))).at(-1).outcome).toBe("Incomplete");
    }),
    { ...seeded(40), examples: [[recording.lastIndexOf("\n")]] },
  );
});

test("a damaged line gives a warning, and no success", () => {
  const onWarning = vi.fn();
  const lines = recordingOf("install.jsonl").split("\n").with(1, '{"time":1}');
  expect(expectSoundReports(replayLog(lines.join("\n"), { onWarning })).at(-1).outcome).toBe("Incomplete");
  expect(onWarning.mock.calls).toMatchObject([[{ line: 2 }]]);
});

test("a large plan is spread over lines, and is still one report", () => {
  const events = announced([
    { type: "action-group", action: "Apply", status: "Started" },
    ...Array.from({ length: 1200 }, (_, i) => apply(`n${i}`)),
  ]);
  const reports = collect(from(events.slice(0, 1)).pipe(toProgressReports()));
  expect(record(reports).split("\n").length).toBeGreaterThan(6);
  expect(collect(replayLog(record(reports)))).toEqual(reports);
});

test("a replay can be paced, and made strict; a strict verdict stays", () => {
  const scheduler = new VirtualTimeScheduler();
  replayLog(recordingOf("reconcile-recovers.jsonl"), { speed: 1, scheduler }).subscribe();
  scheduler.flush();
  expect(scheduler.now()).toBe(11_000);
  const outcomes = collect(replayLog(recordingOf("apply-skipped.jsonl"), { strict: true })).map(
    ({ outcome }) => outcome,
  );
  expect(outcomes.filter((it) => it !== "Running")).toEqual(["Failed"]);
  expect(replayed(recordingOf("apply-skipped.jsonl", { strict: true })).outcome).toBe("Failed");
});

test("recordings and logs follow each other as plans", async () => {
  const file = scratch();
  const names = ["secret-error.jsonl", "retry.jsonl", "install.jsonl"];
  const final = (paths) => lastValueFrom(replayFiles(paths));
  const logs = names.map((name) => fixturePath(`recorded/${name}`));
  const recordings = names.map((name) => file(name, recordingOf(name)));
  expect(await final([recordings[0], recordings[1], logs[2]])).toEqual(await final(logs));
  expect(await final([logs[0], recordings[2]])).toMatchObject({ outcome: "Failed" });
});

test("a recorded dry run clears no failure, and a recorded cut is not cleared by its own earlier plan's objects", async () => {
  const file = scratch();
  const outcome = async (...texts) =>
    (await lastValueFrom(replayFiles(texts.map((text, i) => file(`${i}`, text))))).outcome;
  expect(await outcome('The Service "a" is invalid: no', record(replayLog("service/a created (dry run)")))).toBe(
    "Failed",
  );
  const whole = fixture("recorded/apply-skipped.txt");
  expect(await outcome(record(replayLog(whole + whole.slice(0, whole.indexOf("configmap")))), whole)).toBe(
    "Incomplete",
  );
});

test("a version 1 recording opens for good", () => {
  expect(replayed(fixture("recordings/v1.jsonl"))).toEqual(JSON.parse(fixture("recordings/v1.final.json")));
});

test("a newer version is refused", () => {
  const { error } = observe(replayLog('{"format":"kube-progress-recording","version":2}\n'));
  expect(error.message).toMatch(/version 2, and this kube-progress reads up to 1/);
});

test("--record holds no Secret data, and overwrites only when asked", async () => {
  const path = scratch()("run.jsonl", "precious");
  const args = ["replay", fixturePath("recorded/secret-error.jsonl"), "-o", "json", "--record", path];
  expect(await cli(args)).toMatchObject({ code: 2, err: expect.stringContaining("--overwrite") });
  expect((await cli(["replay", path, "--record", path, "--overwrite"])).code).toBe(2);
  expect((await cli(["replay", "missing.log", "--record", path, "--overwrite"])).code).toBe(2);
  expect(readFileSync(path, "utf8")).toBe("precious");
  const live = await cli([...args, "--overwrite"]);
  expect(await cli(["replay", path, "-o", "json"])).toEqual(live);
  expect(readFileSync(path, "utf8")).not.toContain("canary");
});

test("a killed run leaves a recording that replays as Incomplete", async () => {
  const path = scratch()("run.jsonl");
  const running = startCli(["run", "--record", path, "--", "cat"]);
  running.child.stdin.write(fixture("recorded/interrupted.jsonl"));
  await vi.waitFor(() => expect(running.err).toContain("Available: 0/2"), SOON);
  running.child.kill("SIGKILL");
  await running.done;
  expect(await cli(["replay", path])).toMatchObject({
    code: 3,
    out: expect.stringContaining("batch/slow: readiness interrupted\n  │ Available: 0/2"),
  });
});

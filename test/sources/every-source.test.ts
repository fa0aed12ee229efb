import fc from "fast-check";
import { replayLog, stageReportsSchema, toProgressReports, toRecording, toStageReports } from "kube-progress";
import { toKouplelessReports } from "kube-progress/koupleless";
import { toMaestroReports } from "kube-progress/maestro";
import { concat, EMPTY, finalize, from, NEVER, take, throwError } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { cli } from "../support/cli.js";
import { announced, applyAndWait } from "../support/events.js";
import { seeded } from "../support/generated.js";
import { history, module, replicaSet, SEQUENCES } from "../support/koupleless.js";
import {
  bundle,
  bundleDeletion,
  bundleStatus,
  content,
  deleted,
  deletion,
  reconciled,
  rejected,
} from "../support/maestro.js";
import { collect, expectResult, expectSoundReports, fixture, fixturePath, observe } from "../support/reports.js";

/** Go's events carry the whole object. */
const withBody = (event) => (event.type === "apply" ? { ...event, resource: { stringData: { a: "canary" } } } : event);

describe.each([
  ["an applier", toProgressReports, [...announced(applyAndWait("web", "db")), ...applyAndWait("web")].map(withBody)],
  [
    "Maestro",
    toMaestroReports,
    [
      content("a", 1),
      rejected("a", 1),
      content("a", 3),
      bundle(1),
      reconciled("a", 3),
      bundleStatus(1),
      deletion("a", 4),
      deleted("a", 4),
      bundleDeletion(1),
      bundleStatus(1, { also: ["Deleted"] }),
    ],
  ],
  ["Koupleless", toKouplelessReports, [module("m", "Available"), replicaSet(4, 4), ...history(SEQUENCES.deletion)]],
])("the reports of %s", (_, operator, input) => {
  const reportsOf = (items, options) =>
    expectSoundReports(from(items).pipe(operator(options)), { forgets: options?.keepPlans });

  test("are sound, the same for each subscription, and hold no content", () => {
    const source = from(input).pipe(operator());
    const reports = expectSoundReports(source);
    expect([reports.at(-1).outcome, collect(source)]).toEqual(["Succeeded", reports]);
    expect(JSON.stringify(input)).toContain("canary");
    expect(JSON.stringify(reports) + collect(source.pipe(toRecording())).join("")).not.toContain("canary");
    expect(stageReportsSchema.parse(toStageReports(reports[2]))).toEqual(toStageReports(reports[2]));
  });

  test("stay sound, and replay from a recording, with input dropped, repeated and out of order", () => {
    const disordered = fc.oneof(
      fc.subarray(input),
      fc.array(fc.constantFrom(...input), { maxLength: 25, size: "max" }),
    );
    fc.assert(
      fc.property(disordered, fc.constantFrom(undefined, 1), (items, keepPlans) => {
        const reports = reportsOf(items, { keepPlans });
        const recording = collect(from(reports).pipe(toRecording())).join("");
        expect(collect(replayLog(recording)).at(-1)).toEqual(reports.at(-1));
      }),
      seeded(Number(process.env.FUZZ_RUNS ?? 120)),
    );
  });

  test("are Incomplete for an empty source, and none for a silent one", () => {
    expect(collect(EMPTY.pipe(operator())).map(({ outcome }) => outcome)).toEqual(["Incomplete"]);
    expect(observe(NEVER.pipe(operator())).values).toEqual([]);
  });

  test("end without success before the source's error", () => {
    const { values, error } = observe(
      concat(
        input,
        throwError(() => "lost"),
      ).pipe(operator()),
    );
    expect([values.at(-1).outcome, error]).toEqual(["Incomplete", "lost"]);
  });

  test("release the source on early unsubscription", () => {
    const released = vi.fn();
    expect(collect(concat(input, NEVER).pipe(finalize(released), operator(), take(2)))).toHaveLength(2);
    expect(released).toHaveBeenCalledOnce();
  });
});

test.each(Object.entries(JSON.parse(fixture("sources/expected.json"))))(
  "the capture %s replays",
  async (name, want) => {
    const { out, err } = await cli(["replay", fixturePath(`sources/${name}`), "-o", "json"]);
    expect([JSON.parse(out).outcome, err]).toEqual([want.outcome, ""]);
    expectResult(JSON.parse(out), want);
    if (want.never) expect(fixture(`sources/${name}`)).toContain(want.never);
  },
);

test("--only picks a consumer from a capture of several", async () => {
  const input =
    fixture("sources/maestro-refused.log").replaceAll("edge-1", "edge-2") + fixture("sources/maestro-ready.log");
  const results = await Promise.all(["edge-1", "edge-2"].map((only) => cli(["replay", "--only", only], { input })));
  expect(results.map(({ code }) => code)).toEqual([0, 1]);
});

import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { decodeApplierLog, diffReports, replayLog, toProgressReports } from "kube-progress";
import { from, of, Subject } from "rxjs";
import { expect, test } from "vitest";
import { announced, timed } from "../support/events.js";
import { anyRun, asKptJson, asKptText, seeded } from "../support/generated.js";
import {
  collect,
  expectSoundReports,
  finalOf,
  observe,
  piped,
  replayed,
  reportsOf,
  summary,
} from "../support/reports.js";

const check = (runs, ...parts) => fc.assert(fc.property(...parts), seeded(runs));

test("any run gives sound reports and the right verdict, from a channel, a pipe or a file", () =>
  check(60, anyRun, ({ events, outcome }) => {
    const sources = [
      from(timed(announced(events))).pipe(toProgressReports()),
      of(asKptText(events)).pipe(decodeApplierLog(), toProgressReports()),
      replayLog(asKptJson(events)),
    ];
    const finals = sources.map((source) => expectSoundReports(source).at(-1));
    expect(finals.map((it) => it.outcome)).toEqual([outcome, outcome, outcome]);
    expect(summary(finals[2])).toEqual(summary(finals[0]));
  }));

test("consecutive runs, each cut anywhere, give sound reports, with or without keepPlans", () =>
  check(40, fc.array(fc.tuple(anyRun, fc.integer({ min: 1, max: 80 })), { minLength: 2, maxLength: 4 }), (runs) => {
    const events = runs.flatMap(([run, cut]) => announced(run.events).slice(0, cut));
    const all = expectSoundReports(from(events).pipe(toProgressReports()));
    const kept = expectSoundReports(from(events).pipe(toProgressReports({ keepPlans: 1 })), { forgets: true });
    expect(kept.at(-1).outcome).toBe(all.at(-1).outcome);
  }));

test("a run that departs from its plan in any way keeps its own verdict, unless a planned apply never ran", () =>
  check(60, anyRun, anyRun, (planned, { events, outcome }) => {
    const final = expectSoundReports(from(events).pipe(toProgressReports({ plan: asKptJson(planned.events) }))).at(-1);
    const noShow = final.operations.some((it) => it.type === "Apply" && it.status === "Canceled");
    expect(final.outcome).toBe(outcome === "Succeeded" && noShow ? "Incomplete" : outcome);
  }));

test("no log that is cut before its end marker succeeds", () =>
  check(300, anyRun, fc.constantFrom(asKptJson, asKptText), fc.nat(), ({ events }, render, at) => {
    const log = render(events).trimEnd();
    expect(replayed(log.slice(0, at % log.length)).outcome).not.toBe("Succeeded");
  }));

test("chunk boundaries change nothing", () => {
  const encodings = [
    (log) => log,
    (log) => Buffer.from(log),
    (log) => Buffer.from(`\ufeff${log}`, "utf16le"),
    gzipSync,
  ];
  const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  check(
    80,
    anyRun,
    fc.constantFrom(asKptJson, asKptText),
    fc.constantFrom(...encodings),
    sizes,
    ({ events }, render, encode, sizes) => {
      const whole = encode(render(events).replaceAll("\n", "\r\n"));
      const chunks = [];
      for (let at = 0; at < whole.length; at += chunks.at(-1).length)
        chunks.push(whole.slice(at, at + sizes[chunks.length % sizes.length]));
      expect(JSON.stringify(piped(chunks))).toBe(JSON.stringify(piped([render(events)])));
    },
  );
});

test("two subscriptions share no state", () =>
  check(30, anyRun, anyRun, (a, b) => {
    const operator = toProgressReports({ quietMs: Number.POSITIVE_INFINITY });
    const [first, second] = [new Subject(), new Subject()];
    const seen = [first, second].map((source) => observe(source.pipe(operator)));
    for (let i = 0; i < Math.max(a.events.length, b.events.length); i++) {
      if (a.events[i]) first.next(a.events[i]);
      if (b.events[i]) second.next(b.events[i]);
    }
    first.complete();
    second.complete();
    expect(seen.map(({ values }) => values.at(-1))).toEqual([finalOf(a.events), finalOf(b.events)]);
    const replay = replayLog(asKptJson(a.events));
    expect(JSON.stringify(collect(replay))).toBe(JSON.stringify(collect(replay)));
  }));

test("diffReports gives what differs between any two reports of a stream", () =>
  check(80, anyRun, anyRun, fc.nat(), fc.nat(), fc.constantFrom(undefined, 1), (a, b, i, j, keepPlans) => {
    const reports = reportsOf([...a.events, ...announced(b.events)], { keepPlans });
    const [older, newer] = [reports[i % reports.length], reports[j % reports.length]];
    const before = new Set(older.operations.map((it) => JSON.stringify(it)));
    const expected = newer.operations.filter((it) => !before.has(JSON.stringify(it)));
    expect(diffReports(older, newer)).toEqual(expected);
    expect(diffReports(structuredClone(older), structuredClone(newer))).toEqual(expected);
  }));

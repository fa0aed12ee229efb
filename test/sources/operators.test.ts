import { PassThrough, Readable } from "node:stream";
import { decodeApplierLog, fromApplier, replayLog, toProgressReports } from "kube-progress";
import { replayFiles } from "kube-progress/node";
import {
  concat,
  defer,
  EMPTY,
  finalize,
  first,
  firstValueFrom,
  from,
  lastValueFrom,
  NEVER,
  Observable,
  Subject,
  take,
  throwError,
  VirtualTimeScheduler,
} from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { scratch } from "../support/cli.js";
import { announced, apply, applyAndWait, group, wait } from "../support/events.js";
import { asKptJson } from "../support/generated.js";
import { collect, finalOf, fixture, fixturePath, observe, onObjects, replayed } from "../support/reports.js";

const events = applyAndWait("web", "db");
const lines = asKptJson(events).split(/(?<=\n)/);

describe.each([
  ["decodeApplierLog", decodeApplierLog(), lines, []],
  ["toProgressReports", toProgressReports(), events, ["Incomplete"]],
  ["fromApplier", (source) => fromApplier(source), events, ["Incomplete"]],
])("%s", (_, operator, input, whenEmpty) => {
  test("completes on an empty source", () =>
    expect(collect(EMPTY.pipe(operator)).map((it) => it.outcome)).toEqual(whenEmpty));

  test("is silent on a silent source", () =>
    expect(observe(NEVER.pipe(operator))).toEqual({ values: [], completed: false }));

  test("passes on what it has, then its source's error", () => {
    const { values, error } = observe(
      concat(
        input,
        throwError(() => "lost"),
      ).pipe(operator),
    );
    expect(values.length).toBeGreaterThanOrEqual(input.length);
    expect(error).toBe("lost");
  });

  test("stops a synchronous source on early unsubscription", () => {
    let sent = 0;
    const source = new Observable((subscriber) => {
      while (!subscriber.closed && sent < input.length) subscriber.next(input[sent++]);
    });
    expect(collect(source.pipe(operator, take(2)))).toHaveLength(2);
    expect(sent).toBe(2);
  });

  test("releases a waiting source on unsubscription", () => {
    const released = vi.fn();
    concat(input, NEVER).pipe(finalize(released), operator).subscribe().unsubscribe();
    expect(released).toHaveBeenCalledOnce();
  });
});

describe("fromApplier", () => {
  const records = (name) =>
    fixture(name)
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));

  test.each([
    ["an array", (items) => items],
    ["an Observable", from],
    [
      "an async iterable",
      async function* (items) {
        yield* items;
      },
    ],
    ["a Node stream", Readable.from],
    ["a web stream", (items) => Readable.toWeb(Readable.from(items))],
  ])("takes %s of typed events, Go-shaped objects, kpt records or bytes", async (_, channelOf) => {
    const last = (items) => lastValueFrom(fromApplier(channelOf(items)));
    expect(await last(announced(events))).toEqual(finalOf(announced(events)));
    for (const name of ["upstream/cli-utils-v0.26-update-prune.go.jsonl", "recorded/apply-failed.jsonl"]) {
      expect((await last(records(name))).operations).toEqual(replayed(fixture(name)).operations);
      expect((await last([Buffer.from(fixture(name))])).operations).toEqual(replayed(fixture(name)).operations);
    }
  });

  test("warns of an item that is no event, and does not vouch for the run", () => {
    const onWarning = vi.fn();
    expect(collect(fromApplier([null, ...events], { onWarning })).at(-1).outcome).toBe("Incomplete");
    expect(onWarning).toHaveBeenCalledWith({ line: 1, message: expect.stringContaining("unreadable event") });
  });

  describe.each(["unsubscribing", "aborting"])("%s releases a silent", (how) => {
    const stop = (channel) => {
      const abort = new AbortController();
      const subscription = fromApplier(channel, { signal: abort.signal }).subscribe();
      how === "aborting" ? abort.abort() : subscription.unsubscribe();
    };

    test("Node stream", () => {
      const stream = new PassThrough();
      stop(stream);
      expect(stream.destroyed).toBe(true);
    });

    test("web stream", () => {
      const cancel = vi.fn();
      stop(new ReadableStream({ cancel }));
      expect(cancel).toHaveBeenCalledOnce();
    });

    test("iterator", () => {
      const iterator = { next: () => new Promise(() => {}), return: vi.fn(async () => ({ done: true })) };
      stop({ [Symbol.asyncIterator]: () => iterator });
      expect(iterator.return).toHaveBeenCalledOnce();
    });
  });

  test("an abort ends the reports as Incomplete", () => {
    const abort = new AbortController();
    const seen = observe(fromApplier(concat(events.slice(0, 4), NEVER), { signal: abort.signal }));
    abort.abort();
    expect([seen.values.at(-1).outcome, seen.completed]).toEqual(["Incomplete", true]);
  });

  test("a late subscriber gets the latest report at once, even after the end", () => {
    const channel = new Subject();
    const reports = fromApplier(channel);
    const early = observe(reports);
    for (const event of events) channel.next(event);
    expect(observe(reports).values).toEqual([early.values.at(-1)]);
    channel.complete();
    expect(collect(reports).map(({ outcome }) => outcome)).toEqual(["Succeeded"]);
  });

  test("a slow for-await reader skips to the final report, and holds up nobody", async () => {
    const channel = new Subject();
    const reports = fromApplier(channel);
    const fast = observe(reports);
    channel.next(events[0]);
    const slow = [];
    for await (const report of reports) {
      slow.push(report);
      for (const event of events.slice(1)) channel.next(event);
      channel.complete();
      expect(fast.completed).toBe(true);
    }
    expect(slow).toEqual([fast.values[0], fast.values.at(-1)]);
  });

  test("for-await throws the source's error after the final report, and releases the source on break", async () => {
    const outcomes = [];
    const read = async () => {
      for await (const { outcome } of fromApplier(
        concat(
          events,
          throwError(() => new Error("lost")),
        ),
      ))
        outcomes.push(outcome);
    };
    await expect(read()).rejects.toThrow("lost");
    expect(outcomes).toEqual(["Incomplete"]);
    const released = vi.fn();
    for await (const _ of fromApplier(concat(events, NEVER).pipe(finalize(released)))) break;
    expect(released).toHaveBeenCalledOnce();
  });

  describe("a reader who comes after firstValueFrom has left", () => {
    const RELEASED = expect.stringMatching(/released.*firstValueFrom/);
    const firstThenLast = async (reports) => (await firstValueFrom(reports)) && lastValueFrom(reports);

    test.each([
      ["an iterator", () => events.values()],
      ["a Node stream", () => Readable.from(events)],
      ["a web stream", () => Readable.toWeb(Readable.from(events))],
    ])("is told that %s is spent", async (_, channel) =>
      expect(await firstThenLast(fromApplier(channel()))).toMatchObject({
        outcome: "Incomplete",
        warnings: [RELEASED],
      }),
    );

    test.each([
      ["a Subject", (it) => it, "Incomplete"],
      ["any other hot Observable", (it) => it.asObservable(), "Succeeded"],
    ])("is told that %s went on meanwhile", (_, wrap, outcome) => {
      const channel = new Subject();
      const reports = fromApplier(wrap(channel));
      observe(reports.pipe(take(1)));
      channel.next("service/a created\n");
      channel.next('The Service "b" is invalid: no\n');
      const { values } = observe(reports);
      channel.next("service/c created\n");
      channel.complete();
      expect(values.at(-1)).toMatchObject({ outcome, warnings: [RELEASED] });
    });

    test("gets the whole run from a channel that starts over", async () => {
      expect(await firstThenLast(fromApplier(events))).toEqual(finalOf(events));
      expect(await firstThenLast(fromApplier(from(events)))).toEqual(finalOf(events));
      expect((await firstThenLast(fromApplier(defer(() => structuredClone(events))))).outcome).toBe("Succeeded");
    });
  });

  test("a reader who left at a verdict has lost nothing of a Subject's next run", () => {
    const [channel, scheduler] = [new Subject(), new VirtualTimeScheduler()];
    const reports = fromApplier(channel, { scheduler });
    const verdicts = [0, 1].map(() => {
      const { values } = observe(reports.pipe(first(({ outcome }) => outcome !== "Running")));
      for (const event of announced(events)) channel.next(event);
      scheduler.flush();
      return [values[0].outcome, values[0].warnings];
    });
    expect(verdicts).toEqual([
      ["Succeeded", undefined],
      ["Succeeded", undefined],
    ]);
  });

  describe("an applier that keeps no inventory", () => {
    const groups = [...group("Apply", apply("web")), ...group("Wait", wait("web"))];
    const own = announced(groups);
    const outcomeOf = (items) => collect(fromApplier(items)).at(-1).outcome;

    test("is done when the groups that it announced are, whether or not it names them again", () =>
      expect([outcomeOf(own), outcomeOf([own[0], ...groups])]).toEqual(["Succeeded", "Succeeded"]));

    test("is not done any sooner, nor if it announced nothing", () => {
      const cut = [...own.keys()].map((length) => own.slice(0, length));
      for (const items of [...cut, groups, announced([])]) expect(outcomeOf(items)).toBe("Incomplete");
    });

    test("gets its verdict on a channel that stays open", () => {
      const scheduler = new VirtualTimeScheduler();
      const { values } = observe(fromApplier(concat(own, NEVER), { scheduler }));
      scheduler.flush();
      expect(values.at(-1).outcome).toBe("Succeeded");
    });
  });

  test("a scheduler dates events that have no time", () => {
    const scheduler = Object.assign(new VirtualTimeScheduler(), { frame: 5000 });
    expect(onObjects(collect(fromApplier(events, { scheduler })).at(-1))[0].finishedAt).toBe(
      "1970-01-01T00:00:05.000Z",
    );
    expect(onObjects(collect(fromApplier(events)).at(-1))[0]).not.toHaveProperty("finishedAt");
  });
});

describe("replayLog", () => {
  const log = fixture("recorded/reconcile-recovers.jsonl");

  test("paces by the log's clock, and changes nothing else", () => {
    const scheduler = new VirtualTimeScheduler();
    const seen = observe(replayLog(log, { speed: 10, scheduler }));
    expect(seen.completed).toBe(false);
    scheduler.flush();
    expect(scheduler.now()).toBe(1100);
    expect(seen.values).toEqual(collect(replayLog(log)));
  });

  test("stops its timers on unsubscription", () => {
    const scheduler = new VirtualTimeScheduler();
    replayLog(log, { speed: 1, scheduler }).subscribe().unsubscribe();
    scheduler.flush();
    expect(scheduler.now()).toBe(0);
  });

  test("is read with for-await, as files are, and starts over for each reader", async () => {
    const all = collect(replayLog(log));
    const read = async (reports) => {
      const seen = [];
      for await (const report of reports) seen.push(report);
      return seen;
    };
    const reports = replayLog(log);
    expect([await read(reports), collect(reports)]).toEqual([[all.at(-1)], all]);
    const paced = await read(replayLog(log, { speed: 100 }));
    expect([paced[0].outcome, paced.at(-1)]).toEqual(["Running", all.at(-1)]);
    expect((await read(replayFiles([fixturePath("recorded/reconcile-recovers.jsonl")]))).at(-1)).toEqual(all.at(-1));
  });

  test.each([undefined, 100])("stops at an abort as Incomplete, at speed %s", async (speed) => {
    const abort = new AbortController();
    const outcomes = [];
    await replayLog(log, { speed, signal: abort.signal }).forEach(({ outcome }) => {
      if (outcomes.push(outcome) === 2) abort.abort();
    });
    expect(outcomes).toEqual(["Running", "Running", "Incomplete"]);
    expect(replayed(log, { speed, signal: abort.signal })).toMatchObject({ outcome: "Incomplete", operations: [] });
  });

  test("refuses a speed that is not above 0", () =>
    expect(observe(replayLog(log, { speed: 0 })).error.message).toMatch(/speed/));

  test("warns of a log with nothing in it, where replayFiles errors", async () => {
    await expect(lastValueFrom(replayFiles([scratch()("log", "")]))).rejects.toThrow(/no applier output/);
    const onWarning = vi.fn();
    expect(replayed("", { onWarning })).toMatchObject({
      outcome: "Incomplete",
      warnings: [expect.stringMatching(/^no applier output/)],
    });
    expect(onWarning.mock.calls[0][0].message).toMatch(/empty/);
  });
});

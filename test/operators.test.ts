import { PassThrough, Readable } from "node:stream";
import { decodeApplierLog, fromApplier, replayLog, toProgressReports } from "kube-progress";
import {
  concat,
  EMPTY,
  finalize,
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
import { announced, applyAndWait } from "./support/events.js";
import { asKptJson } from "./support/generated.js";
import { collect, finalOf, fixture, observe, onObjects, replayed } from "./support/reports.js";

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

  test("refuses a speed that is not above 0", () =>
    expect(observe(replayLog(log, { speed: 0 })).error.message).toMatch(/speed/));

  test("warns of a log with nothing in it", () => {
    const onWarning = vi.fn();
    expect(replayed("", { onWarning }).outcome).toBe("Incomplete");
    expect(onWarning.mock.calls[0][0].message).toMatch(/empty/);
  });
});

import fc from "fast-check";
import jsonPatch from "fast-json-patch";
import { Hono } from "hono";
import { diffReports, toProgrep, toStageReports } from "kube-progress";
import { followRun } from "kube-progress/client";
import { createReportServer } from "kube-progress/server";
import { concat, firstValueFrom, lastValueFrom, NEVER, of, Subject, throwError, toArray } from "rxjs";
import { afterEach, describe, expect, test, vi } from "vitest";
import { SOON } from "../support/cli.js";
import { announced, applyAndWait, id, timed } from "../support/events.js";
import { anyRun, seeded } from "../support/generated.js";
import { listen, proxy } from "../support/http.js";
import { observe, reportsOf } from "../support/reports.js";

const reports = reportsOf(announced(applyAndWait("web", "db")));
const final = reports.at(-1);

function serverWith(source, options) {
  const server = createReportServer(options);
  server.add(source, { id: "a", title: "A run" });
  const get = (path, init) => server.fetch(new Request(`http://localhost${path}`, init));
  return { server, get };
}

/** Reads one Server-Sent Event at a time. */
async function subscribe(get) {
  const reader = (await get("/api/runs/a/events")).body.getReader();
  const next = async () => {
    const { value } = await reader.read();
    const [, event, data] = /^event: (\w+)\ndata: (.*)\n\n$/.exec(new TextDecoder().decode(value)) ?? [];
    return { bytes: value, event, data: data && JSON.parse(data) };
  };
  return { next, reader };
}

afterEach(() => void vi.useRealTimers());

test("lists runs, and gives the latest report in each schema", async () => {
  const { get } = serverWith(of(...reports));
  const json = async (path) => (await get(path)).json();
  expect(await json("/api/runs")).toEqual([
    {
      id: "a",
      title: "A run",
      startedAt: expect.any(String),
      ended: true,
      outcome: "Succeeded",
      counts: final.counts,
      planned: true,
    },
  ]);
  expect(await json("/api/runs/a")).toEqual(final);
  expect(await json("/api/runs/a?schema=progrep")).toEqual(toProgrep(final));
  expect(await json("/api/runs/a?schema=stages")).toEqual(toStageReports(final));
  expect([(await get("/api/runs/a?schema=constructor")).status, (await get("/api/runs/b/events")).status]).toEqual([
    400, 404,
  ]);
});

test("an independent JSON Patch library arrives at exactly the server's reports, whatever was skipped", async () => {
  vi.useFakeTimers();
  const options = fc.record({ keepPlans: fc.constant(1), desired: fc.constant([id("idle")]) }, { requiredKeys: [] });
  const reads = fc.array(fc.constantFrom(true, false, false), { minLength: 1, size: "large" });
  await fc.assert(
    fc.asyncProperty(anyRun, anyRun, options, reads, async (a, b, options, reads) => {
      const all = reportsOf([...a.events, ...announced(b.events)], options);
      const source = new Subject();
      const { get } = serverWith(concat([all[0]], source));
      const { next } = await subscribe(get);
      let document = (await next()).data;
      const catchUp = async (report) => {
        document = jsonPatch.applyPatch(document, (await next()).data, true).newDocument;
        expect(document).toEqual(report);
      };
      for (const [i, report] of all.slice(1, -1).entries()) {
        source.next(report);
        vi.advanceTimersByTime(100);
        if (reads[i % reads.length]) await catchUp(report);
      }
      source.next(all.at(-1));
      source.complete();
      await catchUp(all.at(-1));
      expect(await next()).toMatchObject({ event: "end", data: { outcome: all.at(-1).outcome } });
      expect(await lastValueFrom(followRun("/api/runs/a", { fetch: get }))).toEqual(document);
    }),
    seeded(30),
  );
});

test("a change is encoded once for all subscribers, and a quiet stream has heartbeats", async () => {
  const source = new Subject();
  const { get } = serverWith(concat([reports[0]], source), { heartbeatMs: 50 });
  const both = [await subscribe(get), await subscribe(get)];
  const readBoth = () => Promise.all(both.map(({ next }) => next()));
  const [first, second] = await readBoth();
  expect(first.bytes).toBe(second.bytes);
  expect(new TextDecoder().decode((await readBoth())[0].bytes)).toBe(": heartbeat\n\n");
  source.next(final);
  source.complete();
  const patches = await readBoth();
  expect([patches[0].event, patches[0].bytes === patches[1].bytes]).toEqual(["patch", true]);
  await Promise.all(both.map(({ reader }) => reader.cancel()));
});

test("a client that asks hears the run's own clock, and others get the same events as ever", async () => {
  const server = createReportServer();
  server.add(concat([reportsOf(timed(announced(applyAndWait("web"))))[0]], new Subject()), { id: "a", speed: 2 });
  const get = (path, init) => server.fetch(new Request(`http://localhost${path}`, init));
  const onClock = vi.fn();
  await firstValueFrom(followRun("/api/runs/a?x=1", { fetch: get, onClock }));
  expect(onClock.mock.calls.map(([time, speed]) => [new Date(time).toISOString().slice(0, 10), speed])).toEqual([
    ["2026-01-01", 2],
  ]);
  const { next, reader } = await subscribe(get);
  expect((await next()).event).toBe("report");
  await reader.cancel();
});

test("a run whose source breaks ends Incomplete", async () => {
  const { get } = serverWith(
    concat(
      [reports[5]],
      throwError(() => new Error("lost")),
    ),
  );
  expect(await (await get("/api/runs/a")).json()).toMatchObject({
    outcome: "Incomplete",
    errors: ["lost"],
    counts: { pending: 0, progressing: 0 },
  });
});

describe("limits", () => {
  test("subscribers past the limit are turned away, until one leaves", async () => {
    const { get } = serverWith(NEVER, { maxSubscribers: 1 });
    await get("/api/runs/a/events", { method: "HEAD" });
    const leaving = new AbortController();
    const first = await get("/api/runs/a/events", { signal: leaving.signal });
    expect([first.status, (await get("/api/runs/a/events")).status]).toEqual([200, 503]);
    leaving.abort();
    await (await subscribe(get)).reader.cancel();
    await (await subscribe(get)).reader.cancel();
    expect((await get("/api/runs/a/events", { method: "HEAD" })).status).toBe(200);
  });

  test("an ended run makes room before a running one does", async () => {
    const { server, get } = serverWith(NEVER, { maxRuns: 2 });
    for (const id of ["b", "c"]) server.add(of(final), { id });
    expect((await (await get("/api/runs")).json()).map(({ id }) => id).sort()).toEqual(["a", "c"]);
    expect(() => server.add(NEVER, { id: "../x" })).toThrow(/run id/);
  });
});

test.each([
  [{}, { host: "127.0.0.1:80" }, 200],
  [{}, { host: "localhost.example.com" }, 403],
  [{ allowedHosts: ["ci.example.com"] }, { host: "CI.example.com:8080" }, 200],
  [{ token: "s3cret" }, {}, 401],
  [{ token: "s3cret" }, { authorization: "Bearer wrong" }, 401],
  [{ token: " s3cret\n" }, { authorization: "bEARER s3cret" }, 200],
  [{ token: "s3cret" }, { authorization: "Bearer s3cret", host: "ci.example.com" }, 200],
])("with %j, a request with %j gets %i", async (options, headers, status) => {
  expect((await serverWith(NEVER, options).get("/api/runs", { headers })).status).toBe(status);
});

test("only the origins asked for may read", async () => {
  const allowed = async (options, origin) =>
    (await serverWith(of(final), options).get("/api/runs/a/events", { headers: { origin } })).headers.get(
      "access-control-allow-origin",
    );
  const options = { allowedOrigins: ["https://a.example"] };
  expect([await allowed({}, "https://a.example"), await allowed(options, "https://b.example")]).toEqual([null, null]);
  expect(await allowed(options, "https://a.example")).toBe("https://a.example");
});

describe("followRun", () => {
  test("follows a handler that is mounted in another server, through a dropped connection", async () => {
    const source = new Subject();
    const { server } = serverWith(concat([reports[0]], source), { token: "s3cret" });
    const link = await proxy((await listen(new Hono().mount("/progress", server.fetch).fetch)).port);
    const onConnection = vi.fn();
    const seen = observe(followRun(`${link.url}/progress/api/runs/a`, { token: "s3cret", onConnection }));
    const reaches = (report) => vi.waitFor(() => expect(seen.values.at(-1)).toEqual(report), SOON);
    await reaches(reports[0]);
    source.next(reports[4]);
    await reaches(reports[4]);
    link.cut();
    await vi.waitFor(() => expect(onConnection).toHaveBeenLastCalledWith(false), SOON);
    source.next(final);
    source.complete();
    link.mend();
    await vi.waitFor(() => expect(seen.completed).toBe(true), SOON);
    expect(seen.values).toEqual([reports[0], reports[4], final]);
    expect(seen.values[2].operations[0]).toBe(seen.values[1].operations[0]);
    expect(diffReports(seen.values[0], seen.values[1])).toEqual(diffReports(reports[0], reports[4]));
  });

  test("follows a report that shrinks", async () => {
    const source = new Subject();
    const { get } = serverWith(concat([final], source));
    const small = reportsOf(applyAndWait("web")).at(-1);
    const seen = observe(followRun("/api/runs/a/events", { fetch: get }));
    await vi.waitFor(() => expect(seen.values).toHaveLength(1));
    source.next(small);
    source.complete();
    await vi.waitFor(() => expect(seen).toMatchObject({ values: [final, small], completed: true }));
  });

  test("does not retry a refusal", async () => {
    const { get } = serverWith(NEVER, { token: "s3cret" });
    await expect(lastValueFrom(followRun("/api/runs/a", { fetch: get }).pipe(toArray()))).rejects.toThrow(
      "401: it needs a valid token",
    );
  });

  test("gives up on a server that goes silent and stays away, with an Incomplete report", async () => {
    const { get } = serverWith(concat([reports[5]], NEVER));
    const fetch = vi.fn().mockImplementationOnce(get).mockRejectedValue(new Error("refused"));
    const seen = observe(followRun("/api/runs/a", { fetch, silenceMs: 200, retries: 1 }));
    await vi.waitFor(() => expect(seen.error?.message).toBe("cannot follow the run: refused"), SOON);
    expect(seen.values.map(({ outcome }) => outcome)).toEqual(["Running", "Incomplete"]);
  });
});

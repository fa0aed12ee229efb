/** A server that is busy, slow or silent. The connections are real, and the time is virtual. */
import { once } from "node:events";
import { createServer } from "node:http";
import { Socket } from "node:net";
import { checkStatus } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { readAccess } from "../../src/io/kubernetes/access.js";
import { connect } from "../../src/io/kubernetes/connection.js";
import { scratch } from "../support/cli.js";
import { web } from "../support/fake-api.js";

const isList = (path) => path.includes("/deployments?") && !path.includes("watch=");
const isWatch = (path) => path.includes("/deployments?") && path.includes("watch=");
const isGroup = (path) => path === "/apis";

afterEach(() => void vi.useRealTimers().restoreAllMocks());

/** A socket's idle time is measured inside Node, where no fake clock reaches. */
function setIdleTimeout(ms) {
  clearTimeout(this.idle);
  if (ms) this.idle = setTimeout(() => this.emit("timeout"), ms);
  return this;
}

/**
 * Checks a Deployment for a minute at most, while `answer` takes the server's place for the first `count` requests that match.
 * Gives the last report, and the pauses between all that matched, in seconds.
 */
async function check({ matches, count, answer, ready = true }, options) {
  const objects = web({ ready });
  const [paths, times] = [[], []];
  const server = createServer(({ url }, response) => {
    paths.push(url);
    response.setHeader("date", new Date().toUTCString());
    const usual = () => {
      if (url.includes("watch=")) return response.flushHeaders();
      const resources = [{ name: "deployments", kind: "Deployment", namespaced: true, shortNames: ["workload"] }];
      const apps = { name: "apps", preferredVersion: { groupVersion: "apps/v1" }, versions: [] };
      const list = { metadata: {}, items: objects.filter(({ kind }) => url.includes(`/${kind.toLowerCase()}s?`)) };
      response.end(JSON.stringify({ ...list, ...apps, groups: [apps], resources: url === "/api/v1" ? [] : resources }));
    };
    if (matches(url) && times.push(Date.now()) <= count) answer(response, usual);
    else usual();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const kubeconfig = {
    "current-context": "shop",
    contexts: [{ name: "shop", context: { cluster: "shop", namespace: "shop" } }],
    clusters: [{ name: "shop", cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
  };

  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout", "setInterval", "clearInterval"] });
  vi.spyOn(Socket.prototype, "setTimeout").mockImplementation(setIdleTimeout);
  const seen = { final: undefined, ended: false };
  const checking = checkStatus({
    kubeconfig: scratch()("kubeconfig", JSON.stringify(kubeconfig)),
    objects: ["deployment/web"],
    ...options,
  }).subscribe({ next: (final) => Object.assign(seen, { final }), complete: () => (seen.ended = true) });
  onTestFinished(() => void server.close().closeAllConnections());
  const pass = async (ms) => {
    await vi.advanceTimersByTimeAsync(ms);
    for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate);
  };
  // Loading the client takes real time.
  while (paths.length === 0 && !seen.ended) await pass(0);
  for (const end = Date.now() + 60_000; !seen.ended && Date.now() < end; ) await pass(50);
  checking.unsubscribe();
  return { final: seen.final, paths, pauses: times.slice(1).map((time, i) => (time - times[i]) / 1000) };
}

const refusal = (code, seconds) => (response) => response.writeHead(code, { "retry-after": seconds }).end();

test.each([429, 503])("a list is asked for again after the Retry-After of a %i", async (code) => {
  const { final, pauses } = await check({ matches: isList, count: 2, answer: refusal(code, 3) });
  expect([final.outcome, pauses.map(Math.round)]).toEqual(["Succeeded", [3, 3]]);
});

test("a list is asked for again ten times, and then it fails", async () => {
  const { final, pauses } = await check({ matches: isList, count: 11, answer: refusal(503, 1) });
  expect([final.outcome, pauses.length]).toEqual(["Incomplete", 10]);
  expect(final.warnings.join("\n")).toContain("503 Service Unavailable");
});

test("a wait outlasts any number of 429s, with no warning", async () => {
  const { final } = await check({ matches: isList, count: 25, answer: refusal(429, 0) }, { wait: true });
  expect([final.outcome, final.warnings]).toEqual(["Succeeded", undefined]);
});

test.each([
  ["status", (it) => it.writeHead(429).end()],
  ["event", (it) => it.end(`${JSON.stringify({ type: "ERROR", object: { code: 429, message: "busy" } })}\n`)],
])("a watch is resumed, with no list and ever later, after a 429 as its %s", async (_, answer) => {
  vi.spyOn(Math, "random").mockReturnValue(0.25);
  const { paths, pauses } = await check({ matches: isWatch, count: 5, answer, ready: false }, { wait: true });
  const asked = paths.filter((it) => isList(it) || isWatch(it)).map((it) => (isList(it) ? "list" : "watch"));
  expect(asked.join(" ")).toContain("watch watch watch watch watch");
  expect(pauses.map(Math.round).join(" ")).toContain("1 2 4 8");
});

test("a watch that falls silent is followed by a list within 45 s", async () => {
  const { paths, pauses } = await check({ matches: isList, count: 0, ready: false }, { wait: true });
  expect(Math.round(pauses.at(-1))).toBe(41);
  expect(paths.find(isWatch)).toContain("timeoutSeconds=30&");
});

test.each([
  ["discovery", isGroup, ["workload/web"]],
  ["list", isList, []],
])("a slow %s is waited for before the objects are chosen", async (_, matches, objects) => {
  const answer = (_response, usual) => setTimeout(usual, 9000);
  const { final } = await check({ matches, count: 1, answer }, { objects, wait: true });
  expect([final.outcome, final.warnings, final.counts.total]).toEqual(["Succeeded", undefined, 1]);
});

test.for([0, 3_600_000])(
  "an answer that is read late does not put a clock behind that is %d ms ahead",
  async (ahead) => {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2025-01-01T00:00:00Z") });
    const server = createServer((_, response) => {
      response.setHeader("date", new Date(Date.now() + ahead).toUTCString()).end();
      vi.setSystemTime(Date.now() + 5000);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const config = {
      "current-context": "shop",
      contexts: [{ name: "shop", context: { cluster: "shop" } }],
      clusters: [{ name: "shop", cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
    };
    const connection = await connect(readAccess({ kubeconfig: { exportConfig: () => JSON.stringify(config) } }, {}));
    await lastValueFrom(connection.text("/api"));
    expect(connection.skew()).toBe(ahead && ahead - 5000);
  },
);

/** What `serve` says of a team's runs, when brokers, publishers and `serve` itself come and go. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { summarize } from "kube-progress";
import { followRun } from "kube-progress/client";
import { publishTo } from "kube-progress/mqtt";
import { lastValueFrom, of } from "rxjs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { cli, jsonLines, SOON } from "../support/cli.js";
import { apply, group, run } from "../support/events.js";
import { getJson, proxy } from "../support/http.js";
import { finalOf, fixture, observe } from "../support/reports.js";
import { startBroker } from "./support/broker.js";
import { exec, freePort } from "./support/processes.js";
import {
  endedRuns,
  FINAL,
  publish,
  RUNNING,
  retain,
  shows,
  startHalfway,
  startServe,
  writeOnly,
} from "./support/team.js";

const isCurrent = (at, current = true) =>
  vi.waitFor(
    async () => {
      const status = await getJson(`${at}/api/status`);
      expect(status.current).toBe(current);
      return status;
    },
    { ...SOON, timeout: 120_000 },
  );
const retained = ({ port }, topic) =>
  exec("mosquitto_sub", ["-h", "127.0.0.1", "-p", `${port}`, "-t", `kube-progress/${topic}`, "-C", "1", "-W", "10"]);

test("with 10,000 runs retained, the newest are listed, and any can be found and opened", async () => {
  const { url } = await startBroker();
  await retain(url, endedRuns(10_000));
  await publish(url, "apply-failed", "broken");
  const { at } = await startServe(url);
  await isCurrent(at);
  const list = await fetch(`${at}/api/runs`);
  const ids = (await list.json()).map(({ id }) => id);
  expect([list.headers.get("x-total-count"), ids.length, ids[0], ids[1]]).toEqual(["10001", 100, "broken", "run-9999"]);
  expect(await getJson(`${at}/api/runs?q=PROD+app-4242`)).toMatchObject([{ id: "run-4242", outcome: "Succeeded" }]);
  expect(await getJson(`${at}/api/runs?outcome=Failed`)).toMatchObject([{ id: "broken" }]);
  const opened = await Promise.all([0, 1, 2, 2].map((i) => getJson(`${at}/api/runs/run-${i}`)));
  expect(opened).toEqual(Array(4).fill(FINAL.report));
  expect(await lastValueFrom(followRun(`${at}/api/runs/run-7`))).toEqual(FINAL.report);
  expect((await fetch(`${at}/api/runs/run-10000`)).status).toBe(404);
});

test.each([
  ["max_packet_size 131072", /limit of 131072 bytes/],
  ["max_packet_size 2000", /limit of 2000 bytes/],
  ["message_size_limit 131072", /limit of \d+ bytes/],
])("a report over the broker's %s arrives shortened", async (setting, limit) => {
  const { url } = await startBroker(() => `allow_anonymous true\n${setting}`);
  const { at } = await startServe(url);
  const applies = Array.from({ length: 900 }, (_, i) => (i === 700 ? apply("odd", "Failed", "quota") : apply(`w${i}`)));
  const [report, onWarning] = [finalOf(run(group("Apply", ...applies))), vi.fn()];
  await lastValueFrom(of(report).pipe(publishTo(url, { id: "a", onWarning })));
  await shows(at, "a", { outcome: "Failed", counts: report.counts });
  const { causes, warnings, shortened } = summarize(await getJson(`${at}/api/runs/a`));
  expect([causes, shortened]).toMatchObject([[{ object: "Deployment shop/odd", message: "quota" }], report.counts]);
  expect(warnings).toEqual([expect.stringMatching(/shortened .* 899 of 900 objects applied, 1 failed$/)]);
  expect(onWarning.mock.calls).toEqual([[{ message: expect.stringMatching(limit) }]]);
});

describe("of two attempts under one id", () => {
  test.each([
    ["can", undefined, ""],
    ["cannot", writeOnly, "ci:ci@"],
  ])("the second stands, for two copies of serve, when the first %s read the broker", async (_, rights, user) => {
    const broker = await startBroker(rights);
    const url = broker.url.replace("//", `//${user}`);
    const early = await startServe(broker.url);
    const first = await startHalfway(url, early.at);
    const second = JSON.parse((await publish(url, "install", "a")).out);
    first.child.kill("SIGTERM");
    expect(JSON.parse((await first.done).out).outcome).toBe("Incomplete");
    const late = await startServe(broker.url);
    for (const { at } of [late, early]) await shows(at, "a", { outcome: "Succeeded", counts: second.counts });
    expect(JSON.parse(retained(broker, "a/report")).report.outcome).toBe(user ? "Incomplete" : "Succeeded");
  });

  test("the will of the first, which froze, does not speak for the second", async () => {
    const broker = await startBroker((file) => writeOnly(file));
    const url = broker.url.replace("//", "//ci:ci@");
    const [early, link] = [await startServe(broker.url), await proxy(broker.port)];
    const first = await startHalfway(`mqtt://ci:ci@127.0.0.1:${link.port}`, early.at, "first");
    first.child.kill("SIGSTOP");
    onTestFinished(() => void first.child.kill("SIGCONT"));
    const second = await startHalfway(url, early.at, "second");
    const subscriber = observe(followRun(`${early.at}/api/runs/a`));
    link.cut();
    await vi.waitFor(
      () => expect(readFileSync(broker.log, "utf8")).toMatch(/Sending PUBLISH .*publisher', ... \(4 bytes/),
      SOON,
    );
    const late = await startServe(broker.url);
    await sleep(4500);
    for (const { at } of [early, late])
      expect(await getJson(`${at}/api/runs`)).toMatchObject([{ title: "second", outcome: "Running" }]);
    second.finish();
    await vi.waitFor(() => expect(subscriber.completed).toBe(true), SOON);
    expect([...new Set(subscriber.values.map(({ outcome }) => outcome))]).toEqual(["Running", "Succeeded"]);
  });

  test.each([
    [["--", "no-such-program"], /no-such-program/],
    [["--plan", "no-such-plan", "--", "true"], /no-such-plan/],
    [["--report", "/no/such/folder/a.md", "--", "true"], /no\/such\/folder/],
  ])("one that cannot start publishes its error: %s", async (args, error) => {
    const { url } = await startBroker();
    await publish(url, "install", "a");
    expect((await cli(["run", "--publish", url, "--id", "a", ...args])).code).toBe(2);
    await shows((await startServe(url)).at, "a", { outcome: "Incomplete", errors: [expect.stringMatching(error)] });
  });
});

test("the API says when the broker is down, or refuses", async () => {
  const broker = await startBroker();
  const { at } = await startServe(broker.url);
  await isCurrent(at);
  await broker.stop();
  expect((await isCurrent(at, false)).reason).toMatch(/the broker at .* is out of reach/);
  const [list, unknown] = [await fetch(`${at}/api/runs`), await fetch(`${at}/api/runs/a`)];
  expect([list.status, list.headers.get("x-current"), unknown.status]).toEqual([200, "false", 503]);
  await broker.start();
  await isCurrent(at);

  const refused = await startServe((await startBroker(() => "allow_anonymous false")).url);
  await vi.waitFor(async () => expect((await isCurrent(refused.at, false)).reason).toMatch(/Not authorized/), SOON);
});

test("a publisher that may not write is told once", async () => {
  const { url } = await startBroker((file) => `allow_anonymous true\nacl_file ${file("acl", "topic read #\n")}`);
  const onWarning = vi.fn();
  await lastValueFrom(of(FINAL.report).pipe(publishTo(url, { finalTimeoutMs: 3500, onWarning })));
  expect(onWarning.mock.calls.map(([{ message }]) => message)).toEqual([
    expect.stringContaining("refuses"),
    expect.stringContaining("Not authorized"),
    expect.stringContaining("did not reach"),
  ]);
});

test("a client follows a run through restarts of serve", async () => {
  const [{ url }, port] = [await startBroker(), `${await freePort()}`];
  await retain(url, endedRuns(1500));
  let server = await startServe(url, "--port", port);
  const running = await startHalfway(url, server.at);
  const subscriber = observe(followRun(`${server.at}/api/runs/a`));
  for (let restart = 0; restart < 3; restart++) {
    await server.stop();
    server = await startServe(url, "--port", port);
    await isCurrent(server.at);
  }
  running.finish();
  await vi.waitFor(() => expect(subscriber.completed).toBe(true), SOON);
  expect(subscriber.values.map(({ outcome }) => outcome)).not.toContain("Incomplete");
  expect(subscriber.values.at(-1).outcome).toBe("Succeeded");
});

describe("retained messages", () => {
  test("of the first release are read, and a run that is long dead is never listed as Running", async () => {
    const { url } = await startBroker();
    const [hourOld, dead] = [604_800 - 3600, { ...RUNNING, startedAt: new Date(Date.now() - 7_200_000) }];
    await retain(url, [
      ["ended/report", FINAL],
      ["live/report", dead, hourOld],
      ["live/publisher", "alive"],
      ["lost/report", dead, hourOld],
      ["lost/publisher", "lost", hourOld],
      ["silent/report", dead, hourOld],
      ["silent/publisher", "alive", hourOld],
    ]);
    const { at } = await startServe(url);
    let runs = [];
    while (runs.length === 0) runs = await getJson(`${at}/api/runs`);
    expect(Object.fromEntries(runs.map(({ id, outcome }) => [id, outcome]))).toEqual({
      ended: "Succeeded",
      live: "Running",
      lost: "Incomplete",
      silent: "Incomplete",
    });
    expect([await getJson(`${at}/api/runs/ended`), await getJson(`${at}/api/runs/live`)]).toEqual([
      FINAL.report,
      RUNNING.report,
    ]);
  });

  test.each([
    ["both of its topics for a will", () => true],
    ["only the topic that all attempts shared", ({ topic }) => !topic.includes("/attempts/")],
  ])("of commit fd6f037 open whole, with %s", async (_, isKept) => {
    const { url } = await startBroker();
    const startedAt = new Date(Date.now() - 60_000).toISOString();
    const messages = jsonLines(fixture("released/messages.jsonl")).filter(isKept);
    await retain(
      url,
      messages.map(({ topic, payload, userProperties }) => {
        const age = topic.includes("/live/") ? 0 : 30;
        // As if the runs had begun a minute ago.
        const moved = (text) => text.replaceAll(userProperties.startedAt, startedAt);
        return [topic.replace("kube-progress/", ""), moved(payload), 604_800 - age, { ...userProperties, startedAt }];
      }),
    );
    const { at } = await startServe(url);
    const reportOf = (id) => JSON.parse(messages.find(({ topic }) => topic.endsWith(`${id}/report`)).payload).report;
    await isCurrent(at);
    expect(await getJson(`${at}/api/runs/ended`)).toEqual(reportOf("ended"));
    expect(await getJson(`${at}/api/runs/live`)).toEqual(reportOf("live"));
    expect(await getJson(`${at}/api/runs/killed`)).toMatchObject({ outcome: "Incomplete" });
  });
});

test("a publisher has one connection, and its verdict arrives although it may write only `report`", async () => {
  const rights = "topic read #\ntopic write kube-progress/+/report\n";
  const broker = await startBroker((file) => `allow_anonymous true\nacl_file ${file("acl", rights)}`);
  const { err } = await publish(broker.url, "install", "a");
  expect(err).toMatch(/^warning: the broker refuses kube-progress\/a\/attempts\/#.*\n$/);
  expect(readFileSync(broker.log, "utf8").match(/New client connected/g)).toHaveLength(1);
  await shows((await startServe(broker.url)).at, "a", { outcome: "Succeeded" });
});

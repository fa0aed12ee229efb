import { readFileSync } from "node:fs";
import { followRun } from "kube-progress/client";
import { publishTo } from "kube-progress/mqtt";
import { concatMap, delay, from, lastValueFrom, of, tap } from "rxjs";
import { expect, test, vi } from "vitest";
import { cli, SOON, startCli } from "../support/cli.js";
import { examples, expectToRun } from "../support/docs.js";
import { announced, applyAndWait } from "../support/events.js";
import { getJson, proxy, servedAt } from "../support/http.js";
import { fixturePath, observe, reportsOf } from "../support/reports.js";
import { startBroker } from "./support/broker.js";
import { exec, selfSign } from "./support/processes.js";
import { shows, startHalfway, startServe } from "./support/team.js";

const serve = async (url) => (await startServe(url)).at;

async function halfway(url, server) {
  const running = await startHalfway(url, server);
  const subscriber = observe(followRun(`${server}/api/runs/a`));
  await vi.waitFor(() => expect(subscriber.values).not.toEqual([]), SOON);
  return Object.assign(running, { subscriber });
}

test("20 publishers and two copies of serve agree on every final report", async () => {
  const { url, port } = await startBroker();
  const early = await serve(url);
  const logs = ["install", "apply-failed", "reconcile-timeout", "interrupted", "destroy"];
  const results = await Promise.all(
    Array.from({ length: 20 }, (_, i) =>
      cli([
        "replay",
        fixturePath(`recorded/${logs[i % 5]}.jsonl`),
        "--speed",
        "2",
        "-o",
        "json",
        "--publish",
        url,
        "--id",
        `run-${i}`,
      ]),
    ),
  );
  const late = await serve(url);
  for (const server of [early, late]) {
    await vi.waitFor(
      async () => expect((await getJson(`${server}/api/runs`)).filter(({ ended }) => ended)).toHaveLength(20),
      SOON,
    );
    for (const [i, { out }] of results.entries())
      expect(await getJson(`${server}/api/runs/run-${i}`)).toEqual(JSON.parse(out));
  }
  expect(await getJson(`${late}/api/runs`)).toEqual(await getJson(`${early}/api/runs`));

  const publish = (...args) => exec("mosquitto_pub", ["-h", "127.0.0.1", "-p", String(port), "-r", ...args]);
  publish("-t", "kube-progress/junk/report", "-m", "{");
  publish("-t", "kube-progress/run-0/report", "-n");
  await vi.waitFor(async () => expect(await getJson(`${early}/api/runs`)).toHaveLength(19), SOON);
});

test("a killed publisher turns Incomplete, for a copy that starts later too", async () => {
  const { url } = await startBroker();
  const { child, subscriber } = await halfway(url, await serve(url));
  child.kill("SIGKILL");
  await vi.waitFor(() => expect(subscriber.completed).toBe(true), SOON);
  expect(subscriber.values.at(-1)).toMatchObject({ outcome: "Incomplete", counts: { progressing: 0 } });
  await shows(await serve(url), "a", subscriber.values.at(-1));
});

test("a publisher that was given up for dead can come back", async () => {
  const broker = await startBroker();
  const [server, link] = [await serve(broker.url), await proxy(broker.port)];
  const running = await halfway(`mqtt://127.0.0.1:${link.port}`, server);
  link.cut();
  await shows(server, "a", { outcome: "Incomplete" });
  link.mend();
  await shows(server, "a", { outcome: "Running" });
  running.finish();
  await shows(server, "a", { outcome: "Succeeded" });
});

test.each([
  ["crashes and forgets all", "SIGKILL", "allow_anonymous true"],
  ["restarts with its store", "SIGTERM", "allow_anonymous true\npersistence true"],
])("no final report is lost when the broker %s in mid-run", async (_, signal, configuration) => {
  const broker = await startBroker(() => configuration);
  const running = await halfway(broker.url, await serve(broker.url));
  await broker.stop(signal);
  running.finish();
  await vi.waitFor(() => expect(running.err).toContain("ECONNREFUSED"), SOON);
  await broker.start();
  const { code, out } = await running.done;
  await vi.waitFor(() => expect(running.subscriber.completed).toBe(true), SOON);
  expect([code, running.subscriber.values.at(-1)]).toEqual([0, JSON.parse(out)]);
});

const reports = reportsOf(announced(applyAndWait(...Array.from({ length: 50 }, (_, i) => `n${i}`))));

test("with the broker down, reports pass at once, and the end comes with a warning", async () => {
  const broker = await startBroker();
  await broker.stop();
  const [onWarning, passed] = [vi.fn(), vi.fn()];
  const last = lastValueFrom(
    from(reports).pipe(publishTo(broker.url, { finalTimeoutMs: 300, onWarning }), tap(passed)),
  );
  expect(passed).toHaveBeenCalledTimes(reports.length);
  expect(await last).toBe(reports.at(-1));
  expect(onWarning.mock.lastCall[0].message).toMatch(/final report did not reach/);
});

test("reports are retained, at QoS 1 and a bounded rate, and they expire", async () => {
  const broker = await startBroker();
  const paced = from(reports).pipe(concatMap((report) => of(report).pipe(delay(10))));
  await lastValueFrom(paced.pipe(publishTo(broker.url, { id: "a", intervalMs: 60_000, expirySeconds: 100 })));
  const published = readFileSync(broker.log, "utf8").match(/Received PUBLISH .*q1, r1.*'kube-progress\/a\/report'/g);
  expect(published.length).toBeLessThanOrEqual(2);
  const stored = exec("mosquitto_sub", [
    "-V",
    "5",
    "-h",
    "127.0.0.1",
    "-p",
    String(broker.port),
    "-t",
    "kube-progress/a/report",
    "-C",
    "1",
    "-W",
    "10",
    "-F",
    "[%E,%p]",
  ]);
  expect(JSON.parse(stored)).toMatchObject([expect.closeTo(100, -2), { ended: true, report: reports.at(-1) }]);
});

test("TLS and credentials work, and credentials are never printed", async () => {
  const broker = await startBroker((file) => {
    selfSign(file("cert"), file("key"), "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1");
    exec("mosquitto_passwd", ["-c", "-b", file("passwords"), "ci", "canary@1"]);
    return `certfile ${file("cert")}\nkeyfile ${file("key")}\npassword_file ${file("passwords")}`;
  });
  const at = (credentials) => `mqtts://${credentials}127.0.0.1:${broker.port}`;
  const trust = ["--broker-ca", broker.file("cert")];
  const env = { KUBE_PROGRESS_MQTT_USERNAME: "ci", KUBE_PROGRESS_MQTT_PASSWORD: "canary@1" };
  expect(
    await cli(["replay", fixturePath("recorded/install.jsonl"), "--publish", at(""), "--id", "a", ...trust], { env }),
  ).toMatchObject({ code: 0, err: "" });

  const [good, wrongPassword, untrusting] = [
    [at("ci:canary%401@"), ...trust],
    [at("ci:canary2@"), ...trust],
    [at("ci:canary%401@")],
  ].map((flags) => startCli(["serve", "--port", "0", "--broker", ...flags]));
  await shows(await servedAt(good), "a", { outcome: "Succeeded" });
  await vi.waitFor(() => expect(wrongPassword.err).toMatch(/Not authorized/), SOON);
  await vi.waitFor(() => expect(untrusting.err).toMatch(/self-signed certificate/), SOON);
  expect(good.err + wrongPassword.err + untrusting.err).not.toContain("canary");
});

test.each(examples("js broker"))("the example in $page prints what it says", async ({ code }) => {
  await expectToRun(code.replace("mqtt://127.0.0.1:1883", (await startBroker()).url));
});

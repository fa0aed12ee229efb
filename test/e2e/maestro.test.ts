import { readFileSync } from "node:fs";
import { connectAsync } from "mqtt";
import { expect, test, vi } from "vitest";
import { cli, jsonLines, SOON, startCli } from "../support/cli.js";
import { bundle, bundleStatus, content, reconciled, STARTING } from "../support/maestro.js";
import { summary } from "../support/reports.js";
import { startBroker } from "./support/broker.js";

/** The test plays Maestro's server and its agent, whose client id is the consumer's name. */
async function publish({ url }, ...messages) {
  const client = await connectAsync(url, { protocolVersion: 5, clientId: "edge-1", reconnectPeriod: 0 });
  for (const { topic, payload, properties } of messages) {
    await client.publishAsync(topic, payload, {
      qos: 1,
      retain: topic.endsWith("/status"),
      properties: properties && { userProperties: properties },
    });
  }
  await client.endAsync();
}

async function watch({ url }, ...flags) {
  const running = startCli(["watch", "maestro", "--broker", url, "--consumer", "edge-1", "-o", "jsonl", ...flags]);
  await vi.waitFor(() => expect(running.err).toContain("listening"), SOON);
  return Object.assign(running, { says: (text) => vi.waitFor(() => expect(running.out).toContain(text), SOON) });
}

test("both protocols through a broker restart, to the verdict and a recording", async () => {
  const broker = await startBroker(() => "allow_anonymous true\npersistence true");
  await publish(broker, reconciled("a", 1));
  const running = await watch(broker, "--expect", "2", "--record", broker.file("run.jsonl"));
  await publish(broker, content("a", 3), reconciled("a", 3, STARTING));
  await running.says("Available: 1/2");

  await broker.stop("SIGTERM");
  await broker.start();
  await publish(broker, bundle(1), reconciled("a", 3), bundleStatus(1));
  const { code, out, err } = await running.done;
  const final = jsonLines(out).at(-1);
  expect([code, final.counts.completed, summary(final).at(-1)]).toEqual([0, 6, "TrackPresence Completed secret/web"]);
  expect(JSON.parse((await cli(["replay", broker.file("run.jsonl"), "-o", "json"])).out)).toEqual(final);
  expect(out + err + readFileSync(broker.file("run.jsonl"), "utf8")).not.toContain("canary");
  const publishers = readFileSync(broker.log, "utf8").match(/(?<=Received PUBLISH from )\S+/g);
  expect(new Set(publishers)).toEqual(new Set(["edge-1"]));
});

test("a silent agent times out", async () => {
  const broker = await startBroker();
  const running = await watch(broker, "--timeout", "3s");
  await publish(broker, content("a", 1));
  const { code, out } = await running.done;
  expect([code, summary(jsonLines(out).at(-1))[0]]).toEqual([1, "Apply Failed Timeout deployment/a"]);
});

test("--follow goes on past a verdict, until it is interrupted", async () => {
  const broker = await startBroker();
  const running = await watch(broker, "--follow");
  await publish(broker, content("a", 1), reconciled("a", 1));
  await running.says('"outcome":"Succeeded"');
  await publish(broker, content("a", 3));
  await running.says('"id":"2/apply');
  running.child.kill("SIGINT");
  expect((await running.done).code).toBe(3);
});

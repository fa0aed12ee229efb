import mqtt from "mqtt";
import { expect, vi } from "vitest";
import { cli, SOON, startCli } from "../../support/cli.js";
import { getJson, servedAt } from "../../support/http.js";
import { fixture, fixturePath } from "../../support/reports.js";
import { exec } from "./processes.js";

/** A copy of `serve`, which soon gives up a publisher that is cut off. */
export async function startServe(url, ...flags) {
  const running = startCli(["serve", "--broker", url, "--port", "0", "--grace", "3s", ...flags]);
  const stop = async () => {
    running.child.kill();
    await running.done;
  };
  return { at: await servedAt(running), stop };
}

export const shows = (at, id, report) =>
  vi.waitFor(async () => expect(await getJson(`${at}/api/runs/${id}`)).toMatchObject(report), SOON);

export const publish = (url, log, id, ...flags) =>
  cli(["replay", fixturePath(`recorded/${log}.jsonl`), "-o", "json", "--publish", url, "--id", id, ...flags]);

/** A publisher of the run `a` that has been given the first half of it, once the server shows that. */
export async function startHalfway(url, at, title = "halfway") {
  const lines = fixture("recorded/install.jsonl").split(/(?<=\n)/);
  const running = startCli([
    "run",
    "--no-observe",
    "-o",
    "json",
    "--publish",
    url,
    "--id",
    "a",
    "--title",
    title,
    "--",
    "cat",
  ]);
  running.child.stdin.write(lines.slice(0, 40).join(""));
  const listed = { title, outcome: "Running", counts: { total: 13 } };
  await vi.waitFor(async () => expect(await getJson(`${at}/api/runs?id=a`)).toMatchObject([listed]), SOON);
  return Object.assign(running, { finish: () => running.child.stdin.end(lines.slice(40).join("")) });
}

/** The configuration of a broker that anyone may read, and that the user `ci:ci` may only write to. */
export function writeOnly(file) {
  exec("mosquitto_passwd", ["-c", "-b", file("passwords"), "ci", "ci"]);
  const rights = file("acl", "topic read kube-progress/#\nuser ci\ntopic write kube-progress/#\n");
  return `allow_anonymous true\npassword_file ${file("passwords")}\nacl_file ${rights}`;
}

/** The payloads that the first release published for one run: while it was under way, and at its end. */
export const [RUNNING, FINAL] = fixture("released/payloads.jsonl")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

/** Retains messages: each is a topic, a payload, and perhaps the seconds that it has left and its user properties. */
export async function retain(url, messages) {
  const client = await mqtt.connectAsync(url, { protocolVersion: 5 });
  client.stream.setNoDelay(true);
  // No more at once than the broker takes in flight.
  for (let i = 0; i < messages.length; i += 20) {
    await Promise.all(
      messages.slice(i, i + 20).map(([topic, payload, messageExpiryInterval = 604_800, userProperties]) => {
        const text = typeof payload === "string" ? payload : JSON.stringify(payload);
        const options = {
          qos: 1,
          retain: true,
          properties: { messageExpiryInterval, ...(userProperties && { userProperties }) },
        };
        return client.publishAsync(`kube-progress/${topic}`, text, options);
      }),
    );
  }
  await client.endAsync();
}

/** Ended runs a second apart, `run-0` the oldest. */
export const endedRuns = (count) =>
  Array.from({ length: count }, (_, i) => [
    `run-${i}/report`,
    { ...FINAL, title: `kpt live apply ./deploy/prod/app-${i}`, startedAt: new Date(Date.now() - 1e8 + i * 1000) },
  ]);

/** `serve` in front of a default Mosquitto that retains 10,000 runs. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { replayLog } from "kube-progress";
import mqtt from "mqtt";
import { freePort } from "../scripts/control-plane.js";
import { kptJson, objects, run } from "./logs.js";
import { CLI, drain, ms, row, temporary } from "./measure.js";

const RUNS = 10_000;
if (spawnSync("mosquitto", ["-h"]).error) throw new Error("this benchmark needs mosquitto on the PATH");

function start(program, ...args) {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"], timeout: 120_000 });
  process.on("exit", () => child.kill());
  return child;
}

const port = await freePort();
const url = `mqtt://127.0.0.1:${port}`;
const broker = start("mosquitto", "-c", temporary(`listener ${port} 127.0.0.1\nallow_anonymous true\n`));
await once(broker.stderr, "data");
const client = await mqtt.connectAsync(url, { protocolVersion: 5, reconnectPeriod: 100 });

client.stream.setNoDelay(true);

const report = drain(replayLog(kptJson(run([objects(20)]))));
let bytes = 0;
for (let i = 0; i < RUNS; i++) {
  const startedAt = new Date(Date.now() - (RUNS - i) * 1000);
  const payload = JSON.stringify({
    version: 1,
    title: `deploy ${i}`,
    startedAt,
    ended: true,
    marksCleared: true,
    report,
  });
  bytes += payload.length;
  await client.publishAsync(`kube-progress/run-${i}/report`, payload, { qos: 1, retain: true });
}
await client.endAsync();

const began = performance.now();
const serve = start(process.execPath, CLI, "serve", "--broker", url, "--port", "0");
const [address] = /http:\S+/.exec(await once(serve.stderr, "data"));
let list = await fetch(`${address}api/runs`);
for (; list.headers.get("x-current") !== "true"; list = await fetch(`${address}api/runs`)) await sleep(50);
const time = performance.now() - began;
if (Number(list.headers.get("x-total-count")) !== RUNS)
  throw new Error(`${list.headers.get("x-total-count")} runs came`);

const peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${serve.pid}/status`, "utf8"))[1]) / 1000;
const figures = `${Math.round(bytes / 1e6)} MB of reports, listed in ${ms(time)}`;
row("`serve` with 10,000 retained runs: peak memory in MB", figures, peak, { most: 300 });
process.exit();

/** 1,000 subscribers on loopback, 50 of which never read, follow a 1,000-object run. The server is a child process. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "@hono/node-server";
import { fromApplier } from "kube-progress";
import { createReportServer } from "kube-progress/server";
import { Subject } from "rxjs";
import { announced, objects, run } from "./logs.js";
import { row } from "./measure.js";

const [SUBSCRIBERS, STALLED, EVENTS_A_SECOND] = [1000, 50, 500];
const now = () => performance.timeOrigin + performance.now();

async function server() {
  const channel = new Subject();
  const reports = fromApplier(channel);
  const { fetch, add } = createReportServer();
  add(reports, { id: "bench" });
  /** When each number of completed operations was first reached. */
  const reached = [];
  reports.subscribe(({ counts }) => {
    reached[counts.completed] ??= now();
  });
  const [init, ...events] = announced(run([objects(1000)]));
  channel.next(init);
  serve({ fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => process.send(port));
  process.on("disconnect", () => process.exit());

  await once(process, "message");
  const start = now();
  for (const [i, event] of events.entries()) {
    const early = start + (i * 1000) / EVENTS_A_SECOND - now();
    if (early > 0) await sleep(early);
    channel.next(event);
  }
  channel.complete();
  await once(process, "message");
  process.send({ reached, peakMb: process.resourceUsage().maxRSS / 1024 });
}

/** Resolves once connected, with the promise of when it saw each count, and of whether the final report came. */
function subscribe(port, stalled) {
  return new Promise((connected, reject) => {
    get({ host: "127.0.0.1", port, path: "/api/runs/bench/events", agent: false }, (response) => {
      if (stalled) return connected({ response: response.pause().on("error", () => {}) });
      const seen = [];
      let tail = "";
      let succeeded = false;
      response.on("data", (chunk) => {
        // A patch ends with its counts, so its last bytes say how far it goes.
        tail = (tail + chunk.subarray(-400).toString("latin1")).slice(-400);
        const completed = [...tail.matchAll(/"completed":(\d+),/g)].at(-1)?.[1];
        if (completed) seen.push([Number(completed), now()]);
        succeeded ||= tail.includes('"path":"/outcome","value":"Succeeded"');
      });
      connected({ response, done: once(response, "end").then(() => ({ seen, succeeded })) });
    }).on("error", reject);
  });
}

async function clients() {
  setTimeout(() => process.exit(1), 120_000).unref();
  const child = fork(import.meta.filename, ["server"]);
  const [port] = await once(child, "message");
  const all = [];
  for (let i = 0; i < SUBSCRIBERS; i++) all.push(await subscribe(port, i % (SUBSCRIBERS / STALLED) === 0));
  await sleep(1000);
  child.send("go");
  const readers = await Promise.all(all.flatMap(({ done }) => done ?? []));
  child.send("measure");
  const [{ reached, peakMb }] = await once(child, "message");
  for (const { response } of all) response.destroy();
  child.disconnect();

  // Every completion counts for every reader, from when it happened to the first patch that held it.
  const delays = readers.flatMap(({ seen }) =>
    seen.flatMap(([count, at], i) => reached.slice((seen[i - 1]?.[0] ?? 0) + 1, count + 1).map((time) => at - time)),
  );
  const sorted = Float64Array.from(delays).sort();
  const percentile = (p) => sorted[Math.floor(sorted.length * p)];
  row("Readers that got the final report", `of ${readers.length}`, readers.filter((it) => it.succeeded).length, {
    least: readers.length,
  });
  row("The server's peak memory, in MB", "", peakMb, { most: 300 });
  row("99th-percentile delay, in ms", `median ${percentile(0.5).toFixed(0)}`, percentile(0.99), { most: 250 });
}

await (process.argv[2] === "server" ? server() : clients());

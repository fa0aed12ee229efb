import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/**
 * Times each task in turn, round after round, so that noise hits all alike. Gives each one's times in milliseconds.
 * A process of its own, or code that has run already, needs no round to warm up.
 */
export async function takeTurns(tasks, rounds, { warmUp = true } = {}) {
  const samples = tasks.map(() => []);
  for (let round = warmUp ? -1 : 0; round < rounds; round++) {
    for (const [i, task] of tasks.entries()) {
      const start = performance.now();
      await task();
      if (round >= 0) samples[i].push(performance.now() - start);
    }
  }
  return samples;
}

/** Each task's median. */
export const race = async (tasks, rounds, options) => (await takeTurns(tasks, rounds, options)).map(median);

export const ms = (time) => `${time.toFixed(time < 100 ? 1 : 0)} ms`;

/** Prints one row of the results. A missed target fails the run. */
export function row(work, figures, value, target) {
  const met = value >= (target.least ?? 0) && value <= (target.most ?? Number.POSITIVE_INFINITY);
  const bound = target.least ? `≥ ${target.least}` : `≤ ${target.most}`;
  console.log(`| ${work} | ${figures} | ${value.toFixed(2)} | ${bound}${met ? "" : ", missed"} |`);
  if (!met) process.exitCode = 1;
}

/** Delivers every report of a synchronous stream, checks the verdict, and returns the last. */
export function drain(reports, outcome = "Succeeded") {
  let last;
  reports.subscribe((report) => {
    last = report;
  });
  if (last?.outcome !== outcome) throw new Error(`the run ended ${last?.outcome}, not ${outcome}`);
  return last;
}

export const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));

/** Runs a program to its end, with its output thrown away. */
export function execute(program, ...args) {
  const { status, error } = spawnSync(program, args, { stdio: ["ignore", "ignore", "inherit"] });
  if (status !== 0) throw error ?? new Error(`${program} exited with ${status}`);
}

export const replay = (...args) => execute(process.execPath, CLI, "replay", ...args);

const folders = [];
process.on("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true });
});

/** Writes a file that lasts until this process exits. */
export function temporary(content) {
  const folder = mkdtempSync(join(tmpdir(), "kube-progress-bench-"));
  folders.push(folder);
  writeFileSync(join(folder, "log"), content);
  return join(folder, "log");
}

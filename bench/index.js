/** Runs the benchmarks that are named, or else the usual ones, each in a process of its own, and prints Markdown. */
import { spawnSync } from "node:child_process";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";

/** `copying`, `scaling` and `cluster` are slower, and run only by name. */
const USUAL = [
  "throughput",
  "first-runs",
  "process",
  "memory",
  "subscribers",
  "broker",
  "bundle",
  "script",
  "output",
  "status",
];

console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : USUAL) {
  console.log(`\n${name}\n\n| Work | Figures | Result | Target |\n|---|---|---|---|`);
  const script = fileURLToPath(new URL(`${name}.js`, import.meta.url));
  if (spawnSync(process.execPath, ["--expose-gc", script], { stdio: "inherit" }).status !== 0) process.exitCode = 1;
}

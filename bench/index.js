/** Runs each benchmark in a process of its own, or only those that are named, and prints their rows as Markdown. */
import { spawnSync } from "node:child_process";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";

const ALL = ["throughput", "copying", "process", "memory", "scaling", "subscribers", "cluster", "bundle"];

console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : ALL) {
  console.log(`\n${name}\n\n| Work | Figures | Result | Target |\n|---|---|---|---|`);
  const script = fileURLToPath(new URL(`${name}.js`, import.meta.url));
  if (spawnSync(process.execPath, ["--expose-gc", script], { stdio: "inherit" }).status !== 0) process.exitCode = 1;
}

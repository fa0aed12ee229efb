/** As `throughput`, before V8 has warmed up: the best of a new process's first three runs. */
import { spawnSync } from "node:child_process";
import { kptJson, objects, run } from "./logs.js";
import { ms, row, takeTurns } from "./measure.js";
import { parseOnly, toReports } from "./reports.js";

const [node, script, count] = process.argv;
if (count) {
  const log = kptJson(run([objects(Number(count))]));
  const times = await takeTurns([() => parseOnly(log), () => toReports(log)], 3, { warmUp: false });
  const [parsing, reporting] = times.map((it) => Math.min(...it));
  const work = `kpt JSON, ${Number(count).toLocaleString("en")} objects, over \`JSON.parse\``;
  row(work, `${ms(reporting)} / ${ms(parsing)}`, reporting / parsing, { most: 9 });
} else {
  for (const size of ["10000", "100000"])
    if (spawnSync(node, [script, size], { stdio: "inherit" }).status !== 0) process.exitCode = 1;
}

import { execFileSync } from "node:child_process";
import { startControlPlane } from "./control-plane.js";
import { CLI, median, ms, row, takeTurns } from "./measure.js";

const { path, write, env } = await startControlPlane();

const run = (program, ...args) => execFileSync(program, args, { env, cwd: path(""), stdio: "pipe" }).toString();
const wrapped = (...command) => run(process.execPath, CLI, "run", "-o", "json", "--", ...command);

{
  const names = Array.from({ length: 20 }, (_, i) => `settings-${i}`);
  for (const name of names)
    write(`${name}.json`, JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } }));
  const lines = names.map((name) => `kubectl apply -f ${name}.json >/dev/null\nkubectl get configmap ${name}\n`);
  const script = write("deploy.sh", `set -e\n${lines.join("")}`);
  const seen = () => {
    const { completed } = JSON.parse(wrapped("sh", script)).counts;
    if (completed < names.length) throw new Error(`only ${completed} operations were seen`);
  };
  const [bare, ours] = await takeTurns([() => run("sh", script), seen], 7);
  const ratio = median(ours.map((time, turn) => time / bare[turn]));
  row("A script of 20 applies and 20 gets, wrapped over bare", `${ms(median(ours))} / ${ms(median(bare))}`, ratio, {
    most: 1.5,
  });
}

{
  // Inside one run, it takes turns between the stand-in and the real program.
  const turns = `
    const time = (program) => {
      const start = performance.now();
      child_process.execFileSync(program, ["get", "namespace", "default"]);
      return performance.now() - start;
    };
    const times = Array.from({ length: 101 }, () => [time(process.argv[1]), time("kubectl")]);
    fs.writeFileSync("times.json", JSON.stringify(times));
    child_process.execSync("kubectl apply -f settings-0.json");`;
  wrapped(process.execPath, "-e", turns, run("sh", "-c", "command -v kubectl").trim());
  const times = JSON.parse(run("cat", "times.json"));
  const more = median(times.map(([bare, ours]) => ours - bare));
  row(
    "Milliseconds added to a call that only reads",
    `on ${ms(median(times.map(([bare]) => bare)))}`,
    Math.max(0, more),
    { most: 10 },
  );
}
process.exit();

/** What wrapping costs a script that prints much. It needs no cluster, since the script deploys only a ConfigMap. */
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { ciJob } from "./logs.js";
import { CLI, ms, race, row, temporary } from "./measure.js";

const BYTES = 100e6;
const SPLIT = `let lines = 0;
  readline.createInterface({ input: process.stdin }).on("line", () => lines++).on("close", () => console.log(lines));`;

/** The reader is a pipe, as in CI. */
const piped = (script, ...args) => execFileSync("sh", ["-c", script, "sh", ...args], { stdio: "pipe" }).toString();

const text = temporary(ciJob(BYTES).replace(/^.* (?:apply|reconcile|inventory) .*\n/gm, ""));
const split = () => piped('cat "$1" | "$2" -e "$3"', text, process.execPath, SPLIT);
const wrapped = (file) => () => {
  const script = '"$2" "$3" run -- sh -c \'cat "$0"; echo configmap/a created\' "$1" | wc -c';
  if (Number(piped(script, file, process.execPath, CLI)) < BYTES) throw new Error("output was lost");
};

const [lines, ours, binary] = await race([split, wrapped(text), wrapped(temporary(randomBytes(BYTES)))], 5);
row("A script that prints a 100 MB log, over readline", `${ms(ours)} / ${ms(lines)}`, ours / lines, { most: 4 });
row("One that prints a 100 MB archive, over the same", `${ms(binary)} / ${ms(lines)}`, binary / lines, { most: 4 });

import { fileURLToPath } from "node:url";
import { ciJob, kptJson, objects, run } from "./logs.js";
import { execute, ms, race, replay, row, temporary } from "./measure.js";

const COLD = { warmUp: false };

const large = temporary(kptJson(run([objects(100_000)])));
const [jq, plain, json] = await race(
  [() => execute("jq", "-c", ".", large), () => replay(large), () => replay(large, "--output", "json")],
  3,
  COLD,
);
row("`replay` of 100,000 objects, over `jq -c .`", `${ms(plain)} / ${ms(jq)}`, plain / jq, { most: 2.5 });
row("The same, with `--output json`", `${ms(json)} / ${ms(jq)}`, json / jq, { most: 1.4 });

const job = temporary(ciJob(200e6));
const SPLIT = `readline.createInterface({ input: fs.createReadStream(process.argv[1]) }).on("line", () => {})`;
const [split, sifted] = await race([() => execute(process.execPath, "-e", SPLIT, job), () => replay(job)], 3, COLD);
row("`replay` of a 200 MB CI log, over `readline`", `${ms(sifted)} / ${ms(split)}`, sifted / split, { most: 2 });

const small = fileURLToPath(new URL("../fixtures/recorded/install.jsonl", import.meta.url));
const [bare, short] = await race([() => execute(process.execPath, "-e", "0"), () => replay(small)], 31);
row("`replay` of a small log, over `node -e 0`", `${ms(short)} / ${ms(bare)}`, short / bare, { most: 2.5 });

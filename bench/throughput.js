import { kptJson, kptText, objects, run } from "./logs.js";
import { ms, race, row } from "./measure.js";
import { parseOnly, toReports } from "./reports.js";

for (const count of [10_000, 100_000]) {
  const layers = [objects(count)];
  const [json, text] = [kptJson(run(layers)), kptText(run(layers))];
  const plan = [{ type: "init", actionGroups: [{ name: "apply-0", action: "Apply", identifiers: layers[0] }] }];
  const [parsing, bare, planned, fromText] = await race(
    [() => parseOnly(json), () => toReports(json), () => toReports(json, { plan }), () => toReports(text)],
    count > 10_000 ? 3 : 9,
    { warmUp: count === 10_000 },
  );
  const size = `${count.toLocaleString("en")} objects`;
  row(`kpt JSON, ${size}, over \`JSON.parse\``, `${ms(bare)} / ${ms(parsing)}`, bare / parsing, { most: 8 });
  row("The same, with a known plan", `${ms(planned)} / ${ms(parsing)}`, planned / parsing, { most: 9.5 });
  row("The same run as kpt text, over its JSON", `${ms(fromText)} / ${ms(bare)}`, fromText / bare, { most: 1.5 });
}

// Says what differs between two reports that `--report FILE.json` saved, such as staging's and production's.
//   node compare.mjs staging.json production.json
import { readFileSync } from "node:fs";
import { progressReportSchema, summarize } from "kube-progress";

function factsOf(path) {
  const report = progressReportSchema.parse(JSON.parse(readFileSync(path, "utf8")));
  const { run, outcome, objects } = summarize(report);
  const facts = new Map(Object.entries({ outcome, commit: run?.commit }));
  // The namespace is left out, since it often differs between two environments.
  for (const { operation, state } of objects) facts.set(`${operation.Kind} ${operation.name}`, state);
  for (const { Kind, name, rollout } of report.operations)
    for (const [container, image] of Object.entries(rollout?.running ?? {}))
      facts.set(`${Kind} ${name}, ${container}`, image);
  return facts;
}

const [before, after] = process.argv.slice(2).map(factsOf);
for (const key of new Set([...before.keys(), ...after.keys()]))
  if (before.get(key) !== after.get(key))
    console.log(`${key}: ${before.get(key) ?? "none"} → ${after.get(key) ?? "none"}`);

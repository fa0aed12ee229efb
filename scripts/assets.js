import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { toJSONSchema } from "zod";
import { recordingLineSchema } from "../src/report/recording.ts";
import { progressReportSchema } from "../src/report/schema.ts";

/** What the CLI and the page have built in. */
const BUNDLED = [
  "@hono/node-server",
  "cli-truncate",
  "commander",
  "eventsource-parser",
  "fflate",
  "hono",
  "js-yaml",
  "preact",
  "rxjs",
  "string-width",
  "zod",
];

const BIN = `#!/usr/bin/env node
import { createRequire } from "node:module";
createRequire(import.meta.url)("./cli.cjs");
`;

/** Writes the files of the package that are not compiled. */
export function writeAssets() {
  mkdirSync("dist", { recursive: true });
  writeFileSync("dist/cli.js", BIN, { mode: 0o755 });
  for (const [name, schema] of Object.entries({ report: progressReportSchema, recording: recordingLineSchema })) {
    // As input, so that fields of later versions are allowed.
    writeFileSync(
      `dist/${name}.schema.json`,
      `${JSON.stringify(toJSONSchema(schema, { io: "input", reused: "ref" }), null, 2)}\n`,
    );
  }

  const names = new Set(BUNDLED);
  const notices = [];
  for (const name of names) {
    const folder = `node_modules/${name}`;
    const { dependencies = {} } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    for (const dependency of Object.keys(dependencies)) names.add(dependency);
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    notices.push(`# ${name}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}`);
  }
  writeFileSync("dist/THIRD-PARTY-LICENSES.txt", notices.join("\n\n"));
}

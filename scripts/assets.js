import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { toJSONSchema } from "zod";
import { recordingLineSchema } from "../src/report/recording.ts";
import { progressReportSchema } from "../src/report/schema.ts";

/** What only the page has built in. It reaches the other bundles as text. */
const PAGE = ["node_modules/preact", "node_modules/eventsource-parser"];

/** Writes the files of the package that are not compiled. */
export function writeAssets() {
  mkdirSync("dist", { recursive: true });
  writeFileSync("dist/cli.js", readFileSync("scripts/bin.js"), { mode: 0o755 });
  for (const [name, schema] of Object.entries({ report: progressReportSchema, recording: recordingLineSchema })) {
    // As input, so that fields of later versions are allowed.
    writeFileSync(
      `dist/${name}.schema.json`,
      `${JSON.stringify(toJSONSchema(schema, { io: "input", reused: "ref" }), null, 2)}\n`,
    );
  }
}

const bundled = new Set();

/** An esbuild plugin that adds the packages of a bundle to the licence notices, as the build itself lists them. */
export const licences = {
  name: "licences",
  setup(build) {
    build.initialOptions.metafile = true;
    build.onEnd(({ metafile }) => {
      for (const path of Object.keys(metafile?.inputs ?? {})) {
        const [folder] = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [];
        if (folder) bundled.add(folder);
      }
      const notices = new Set([...PAGE, ...bundled].map(noticeOf));
      writeFileSync("dist/THIRD-PARTY-LICENSES.txt", [...notices].sort().join("\n\n"));
    });
  },
};

function noticeOf(folder) {
  const { name, license, author } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(?:licen[cs]e|notice)/i.test(file));
  const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8"));
  if (texts.length === 0 && !license) throw new Error(`${name} is bundled, and states no licence`);
  return `# ${name}\n\n${texts.join("\n") || [license, author?.name ?? author].filter(Boolean).join(", by ")}`;
}

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/cli.js";

const SOURCE = "report plan source log";

/** What each folder may import besides itself and `core`. */
const MAY_IMPORT = {
  core: "",
  report: "",
  log: "",
  process: "",
  broker: "",
  plan: "report",
  source: "report plan log",
  "applier/dialects": "applier log",
  applier: `${SOURCE} applier/dialects`,
  recording: SOURCE,
  maestro: `${SOURCE} broker`,
  koupleless: `${SOURCE} process`,
  replay: `${SOURCE} applier applier/dialects recording`,
  node: `${SOURCE} applier recording maestro koupleless replay process`,
  output: "report",
  server: "report output",
  client: "report output",
  page: "report output client",
  mqtt: "report broker",
  cli: "report output node replay process broker server mqtt maestro koupleless",
};
const MAY_USE_NODE = ["process", "node", "cli"];

const src = join(ROOT, "src");
const folderOf = (path) => Object.keys(MAY_IMPORT).find((folder) => path.startsWith(`${folder}/`));

test("imports run one way", () => {
  const files = readdirSync(src, { recursive: true }).filter((path) => /\/.*\.tsx?$/.test(path));
  const strays = files.flatMap((file) => {
    const own = folderOf(file);
    const allowed = [own, "core", ...MAY_IMPORT[own].split(" ")];
    const specifiers = [
      ...readFileSync(join(src, file), "utf8").matchAll(/(?:from |import\()"((?:\.|node:)[^"]*(?<!\.json))"/g),
    ].map((it) => it[1]);
    const isAllowed = (it) =>
      it.startsWith("node:")
        ? MAY_USE_NODE.includes(own)
        : allowed.includes(folderOf(relative(src, join(src, dirname(file), it))));
    return specifiers.filter((it) => !isAllowed(it)).map((it) => `${file} imports ${it}`);
  });
  expect(files.length).toBeGreaterThan(100);
  expect(strays).toEqual([]);
});

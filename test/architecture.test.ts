import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/cli.js";

/** What each folder may import besides itself. */
const MAY_IMPORT = {
  core: "",
  kube: "core",
  io: "core kube",
  report: "core kube",
  engine: "core kube report",
  mapping: "core kube report engine sources tools",
  plans: "core kube io mapping sources",
  tools: "core kube io report engine mapping plans sources",
  sources: "core kube io report engine mapping plans tools",
  outputs: "core kube io report transport",
  transport: "core io report",
  entries: "core io report mapping sources outputs transport",
  cli: "core kube io report sources outputs transport",
};

const src = join(ROOT, "src");
const folderOf = (path) => path.split("/")[0];

test("imports run one way", () => {
  const files = readdirSync(src, { recursive: true }).filter((path) => /\.tsx?$/.test(path));
  const strays = files.flatMap((file) => {
    const allowed = [folderOf(file), ...MAY_IMPORT[folderOf(file)].split(" ")];
    return [...readFileSync(join(src, file), "utf8").matchAll(/(?:from |import\()"(\.[^"]*\.js)"/g)]
      .filter(([, specifier]) => !allowed.includes(folderOf(join(dirname(file), specifier))))
      .map(([, specifier]) => `${file} imports ${specifier}`);
  });
  expect(files.length).toBeGreaterThan(100);
  expect(strays).toEqual([]);
});

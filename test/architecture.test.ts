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
  mapping: "core kube report engine",
  forecasts: "core kube io mapping",
  tools: "core kube io report engine mapping forecasts",
  sources: "core kube io report engine mapping forecasts tools",
  outputs: "core kube io report transport",
  transport: "core io report",
  entries: "core engine tools kube io report mapping sources outputs transport",
  cli: "core kube io report sources outputs transport",
};

const src = join(ROOT, "src");
const files = readdirSync(src, { recursive: true })
  .filter((path) => /\.tsx?$/.test(path))
  .map((path) => ({ path, code: readFileSync(join(src, path), "utf8") }));
const imports = files.flatMap(({ path, code }) =>
  [...code.matchAll(/(?:from |import[ (])"(\.[^"]*\.js)"/g)].map(([, specifier]) => [
    path,
    join(dirname(path), specifier),
  ]),
);
const folderOf = (path, depth) => dirname(path).split("/").slice(0, depth).join("/");
const pathsWith = (pattern) => files.filter(({ code }) => pattern.test(code)).map(({ path }) => path);

test("imports run one way", () => {
  const isAllowed = (from, to) => from === to || MAY_IMPORT[from].split(" ").includes(to);
  expect(imports.length).toBeGreaterThan(500);
  expect(imports.filter(([from, to]) => !isAllowed(folderOf(from, 1), folderOf(to, 1)))).toEqual([]);
});

test.each([
  ["files", (path) => path.replace(/\.\w+$/, "")],
  ["the folders of the second level", (path) => folderOf(path, 2)],
])("%s import each other in no circle, types included", (_, nodeOf) => {
  let edges = imports.map((paths) => paths.map(nodeOf)).filter(([from, to]) => from !== to);
  // Whatever imports none of the rest, or is imported by none of them, is peeled off. Only circles can remain.
  for (let size = -1; size !== edges.length; ) {
    const [importers, imported] = [0, 1].map((end) => new Set(edges.map((it) => it[end])));
    [size, edges] = [edges.length, edges.filter(([from, to]) => imported.has(from) && importers.has(to))];
  }
  expect([...new Set(edges.map((it) => it.join(" imports ")))]).toEqual([]);
});

test("no file outside a tool's folder compares a tool's name", () => {
  const names = readdirSync(join(src, "tools")).filter((it) => it !== "contract" && !it.includes("."));
  const name = `"(?:old-)?(?:oc|${names.join("|")})"`;
  const comparing = pathsWith(new RegExp(`(?:[!=]== |case |includes\\()${name}|${name} [!=]==`));
  expect(comparing).toContain("tools/helm/dialect.ts");
  expect(comparing.filter((path) => !names.some((it) => path.startsWith(`tools/${it}/`)))).toEqual([]);
});

test("the mapping has no message of kubectl's own, and kubectl alone gives it rules for commands", () => {
  expect(pathsWith(/["`]kubectl printed/)).toEqual(["tools/kubectl/no-shows.ts"]);
  expect(pathsWith(/: CommandRules = /)).toEqual(["tools/kubectl/commands.ts"]);
});

test("only the verdict sets an outcome, and a report that was cut off gets its own by the same rule", () => {
  expect(pathsWith(/\.outcome (?:\?\?|\|\||&&)?= /)).toEqual(["engine/verdict/verdict.ts"]);
  expect(pathsWith(/(?<!function )outcomeOf\(\{/).sort()).toEqual(["engine/verdict/verdict.ts", "report/remote.ts"]);
});

test("a doubt becomes a problem in one place", () => {
  expect(pathsWith(/flaw: "Incomplete"/)).toEqual(["engine/verdict/verdict.ts"]);
});

test("command lines have one parser, and runs' bounds one keeper", () => {
  expect(pathsWith(/(?<!function )parseArguments\(/)).toEqual(["tools/index.ts"]);
  // `decodeApplierLog` by itself has no mapping to keep them.
  expect(pathsWith(/new Boundaries\(/).sort()).toEqual(["mapping/to-steps.ts", "sources/log/decode.ts"]);
});

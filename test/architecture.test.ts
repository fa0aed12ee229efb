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
  cli: "core kube io report engine sources outputs transport",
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
  // Whoever reads reports may have to end them, and the verdict for that is the engine's too.
  const checked = imports.filter(
    ([from, to]) => to !== "engine/verdict/cut-off.js" || !/^(?:outputs|transport|cli)\//.test(from),
  );
  expect(checked.filter(([from, to]) => !isAllowed(folderOf(from, 1), folderOf(to, 1)))).toEqual([]);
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
  expect(pathsWith(/["`]kubectl printed/)).toEqual(["tools/kubectl/commands.ts"]);
  expect(pathsWith(/: CommandRules = /)).toEqual(["tools/kubectl/commands.ts"]);
});

test("no source spells kubectl's name, and only a kustomization given as the plan needs its folder", () => {
  expect(pathsWith(/(?<!\[)"kubectl"/).filter((it) => !it.startsWith("tools/"))).toEqual(["report/next-steps.ts"]);
  const importers = imports.filter(([from, to]) => to.startsWith("tools/kubectl/") && !from.startsWith("tools/"));
  expect(importers).toEqual([["sources/command/given-forecast.ts", "tools/kubectl/manifests.js"]]);
});

test("one function says what a call's end means, and it can reach no process, clock or cluster", () => {
  const path = "sources/command/call/meaning.ts";
  expect(pathsWith(/(?<!function )meaningOf\(/)).toEqual(["sources/command/call/events.ts"]);
  expect(pathsWith(/^import (?!type |.*"(?:\.\.\/)+kube\/)/m)).not.toContain(path);
});

test("a seen call does not go through the reader of scripts' text", () => {
  expect(pathsWith(/\bSuspect\b/).filter((it) => !it.startsWith("sources/log/"))).toEqual([]);
  expect(pathsWith(/new ScriptReader\(/)).toEqual(["sources/log/decode.ts"]);
  const readers = pathsWith(/\b(?:to|read)Events\(/).filter((it) => it.startsWith("sources/command/"));
  expect(readers.sort()).toEqual(["sources/command/script/script.ts"]);
});

test("run, status and the track functions watch the cluster through one operator", () => {
  expect(pathsWith(/new Lifecycle\(/)).toEqual(["sources/cluster/watch.ts"]);
  expect(pathsWith(/new Clusters\(/).sort()).toEqual(pathsWith(/(?<!function )watchDeploy\(/).sort());
});

test("the CLI passes no flags on wholesale, and the engine reads its options once", () => {
  expect(pathsWith(/\{[^{}()]*\.\.\.flags\b/).filter((it) => it.startsWith("cli/"))).toEqual([]);
  const readers = pathsWith(/\bReportOptions\b/).filter((it) => it.startsWith("engine/"));
  expect(readers.sort()).toEqual(["engine/model/state.ts", "engine/to-reports.ts", "engine/watch.ts"]);
});

test("each flag that the CLI declares is also read there", () => {
  const code = files.flatMap(({ path, code }) => (path.startsWith("cli/") ? code : [])).join("\n");
  const names = [...code.matchAll(/[oO]ption\(\s*"(?:-\w, )?--(?:no-)?([\w-]+)/g)].map(([, flag]) =>
    flag.replace(/-(\w)/g, (_, letter) => letter.toUpperCase()),
  );
  const isRead = (name) => new RegExp(`flags\\.${name}\\b|[{,] ${name}(?:,|: | = | \\})`).test(code);
  expect(names).toContain("failFast");
  expect(names.filter((name) => !isRead(name))).toEqual([]);
});

test("all that leads to a verdict tells the time by the scheduler that it is given", () => {
  const judging = /^(?:core|kube|engine|mapping|forecasts|tools|sources)\//;
  const clocks = pathsWith(/Date\.now\b|new Date\(\)|performance\.now\b/);
  expect(clocks).toContain("io/kubernetes/connection.ts");
  expect(clocks.filter((it) => judging.test(it))).toEqual([]);
});

test("only the verdict sets an outcome, and a report that was cut off gets its own by the same rule", () => {
  expect(pathsWith(/\.outcome (?:\?\?|\|\||&&)?= /)).toEqual(["engine/verdict/verdict.ts"]);
  expect(pathsWith(/outcome: "(?:Succeeded|Failed|Incomplete)"/)).toEqual([]);
  expect(pathsWith(/(?<!function )outcomeOf\(\{/).sort()).toEqual([
    "engine/verdict/cut-off.ts",
    "engine/verdict/verdict.ts",
  ]);
});

test("a doubt becomes a problem in one place", () => {
  expect(pathsWith(/flaw: "Incomplete"/)).toEqual(["engine/verdict/verdict.ts"]);
  expect(pathsWith(/doubt \?\?= /)).toEqual(["engine/writer.ts"]);
});

test("command lines have one parser, and runs' bounds one keeper", () => {
  expect(pathsWith(/(?<!function )parseArguments\(/)).toEqual(["tools/index.ts"]);
  // `decodeApplierLog` by itself has no mapping to keep them.
  expect(pathsWith(/new Boundaries\(/).sort()).toEqual(["mapping/to-steps.ts", "sources/log/decode.ts"]);
});

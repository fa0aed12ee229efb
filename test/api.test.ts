import { createRequire } from "node:module";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { buildSync } from "esbuild";
import ts from "typescript";
import { expect, test } from "vitest";
import { ROOT } from "./support/cli.js";
import { readPage } from "./support/docs.js";
import { fixture, replayed } from "./support/reports.js";

/** All of these are promises to users. Add to them with care, and never take one away. */
const EXPORTS = {
  ".": {
    values:
      "InputError applierEventSchema compileHealthRules decodeApplierLog diffReports fromApplier healthOf progrepReportSchema progressReportSchema replayLog shareReports stageReportsSchema summarize toMarkdown toProgrep toProgressReports toRecording toStageReports",
    types:
      "ApplierEvent DecodeOptions FromApplierOptions Health HealthOptions HealthRule HealthRules ObjectSummary RootCause Summary Operation Outcome Plan ProgrepReport ProgressOptions ProgressReport ReplayOptions ReportStream StageReports Warning",
  },
  node: {
    values: "checkStatus readPlan recordTo replayFiles runApplier",
    types: "Exit RecordOptions ReplayFilesOptions RunOptions",
  },
  server: { values: "createReportServer", types: "ReportServer ReportServerOptions RunInfo RunSummary" },
  client: { values: "followRun", types: "FollowOptions" },
  mqtt: { values: "followBroker publishTo", types: "FollowBrokerOptions PublishOptions PublishedRun" },
  maestro: {
    values:
      "messageMetaSchema reconcileStatusSchema resourceMessageSchema statusMessageSchema toMaestroReports watchMaestro",
    types:
      "MaestroMessage MaestroOptions MessageMeta ReconcileStatus ResourceMessage StatusMessage WatchMaestroOptions",
  },
  koupleless: {
    values:
      "moduleDeploymentListSchema moduleDeploymentSchema moduleListSchema moduleReplicaSetListSchema moduleReplicaSetSchema moduleSchema moduleTemplateListSchema moduleTemplateSchema toKouplelessReports watchKoupleless",
    types: "KouplelessOptions Module ModuleDeployment ModuleReplicaSet ModuleTemplate WatchKouplelessOptions",
  },
};

const require = createRequire(join(ROOT, "package.json"));
const fileOf = (entry) => join(ROOT, "src/entries", `${entry === "." ? "index" : entry}.ts`);
const program = ts.createProgram(Object.keys(EXPORTS).map(fileOf), {
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  noLib: true,
  types: [],
});
const checker = program.getTypeChecker();

test.each(Object.entries(EXPORTS))("%s exports just what it promises, each with TSDoc", (entry, { values, types }) => {
  expect(
    Object.keys(require(join("kube-progress", entry)))
      .sort()
      .join(" "),
  ).toBe(values);
  const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(fileOf(entry))));
  expect(symbols.map(({ name }) => name).sort()).toEqual(`${values} ${types}`.split(" ").sort());
  const undocumented = symbols.filter(
    (symbol) => checker.getAliasedSymbol(symbol).getDocumentationComment(checker).length === 0,
  );
  expect(undocumented.map(({ name }) => name)).toEqual([]);
  expect(values.split(" ").filter((name) => !readPage("docs/api.md").includes(`\`${name}`))).toEqual([]);
});

test.each(["kube-progress", "kube-progress/client"])("%s bundles for a browser, with nothing of Node", (entry) => {
  const stdin = { contents: `export * from "${entry}"`, resolveDir: ROOT };
  // An import of Node's would throw here.
  const { outputFiles } = buildSync({
    // CEL uses Buffer only where there is one.
    external: ["@marcbachmann/cel-js"],
    logLevel: "error",
    stdin,
    bundle: true,
    write: false,
    platform: "browser",
    format: "esm",
  });
  expect(outputFiles[0].text).not.toMatch(/from "|\bprocess\.env|\bBuffer\./);
});

test("the JSON Schemas accept real reports and recordings, and not just anything", () => {
  const [report, line] = ["report", "recording"].map((name) =>
    new Ajv2020({ validateFormats: false }).compile(require(`kube-progress/${name}.schema.json`)),
  );
  const final = replayed(fixture("recorded/reconcile-timeout.jsonl"));
  expect([report(final), report({ ...final, later: 1 }), report({ ...final, outcome: "Fine" })]).toEqual([
    true,
    true,
    false,
  ]);
  const lines = fixture("recordings/v1.jsonl").trimEnd().split("\n");
  expect([lines.every((text) => line(JSON.parse(text))), line({ time: "" })]).toEqual([true, false]);
});

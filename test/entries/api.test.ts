import { createRequire } from "node:module";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { buildSync } from "esbuild";
import { describe, expect, test } from "vitest";
import { ROOT } from "../support/cli.js";
import { exportsOf, isDocumented, typesMentionedBy } from "../support/declarations.js";
import { readPage } from "../support/docs.js";
import { fixture, replayed } from "../support/reports.js";

/** All of these are promises to users. Add to them with care, and never take one away. */
const EXPORTS = {
  ".": {
    values:
      "InputError applierEventSchema compileHealthRules decodeApplierLog diffReports fromApplier healthOf progrepReportSchema progressReportSchema replayLog shareReports stageReportsSchema summarize toHtml toJUnit toMarkdown toProgrep toProgressReports toRecording toStageReports",
    types:
      "Action ActionGroup ActionResult AdapterEvent ApplierEvent DecodeOptions DesiredObject DialectName FromApplierOptions Health HealthOptions HealthRule HealthRules Identifier Limits ObjectState ObjectSummary Plan ProgrepOperation ProgrepReport ProgressOptions ReplayOptions RootCause StageObject StageOperation StageReports Summary Timed",
  },
  node: {
    values: "checkStatus readPlan recordTo replayFiles runApplier trackApplier trackObjects",
    types:
      "DesiredObject DialectName Exit Health HealthRules Plan RecordOptions ReplayFilesOptions RunOptions StatusOptions TrackOptions",
  },
  server: { values: "createReportServer", types: "Annotated ReportServer ReportServerOptions RunInfo RunSummary" },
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
const COMMON_TYPES =
  "Category Cause Counts ImageChange Operation OperationType Outcome ProgressReport Reason ReportStream Rollout Run Scope Status Warning";

const require = createRequire(join(ROOT, "package.json"));

describe.each(Object.entries(EXPORTS))("%s", (entry, { values, types }) => {
  const exported = exportsOf(entry);

  test("exports just what it promises, each with TSDoc", () => {
    expect(Object.keys(require(join("kube-progress", entry))).sort()).toEqual(values.split(" "));
    expect([...exported.keys()].sort()).toEqual(`${values} ${types} ${COMMON_TYPES}`.split(" ").sort());
    expect([...exported.values()].filter((it) => !isDocumented(it)).map(({ name }) => name)).toEqual([]);
    expect(values.split(" ").filter((name) => !readPage("docs/api.md").includes(`\`${name}`))).toEqual([]);
  });

  test("exports every type that its signatures mention", () => {
    const mentioned = typesMentionedBy(exported.values());
    expect(mentioned.filter((it) => exported.get(it.name) !== it).map(({ name }) => name)).toEqual([]);
  });
});

test("that search reaches types through options, inherited fields and results", () => {
  const names = typesMentionedBy([exportsOf(".").get("replayLog")]).map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["ReplayOptions", "DesiredObject", "Warning", "Cause"]));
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

test("a page that follows a run and sums it up needs neither zod nor a YAML parser", () => {
  const contents =
    'export { followRun } from "kube-progress/client"; export { diffReports, summarize } from "kube-progress"';
  const { metafile } = buildSync({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
  });
  const used = Object.entries(Object.values(metafile.outputs)[0].inputs).filter(([, it]) => it.bytesInOutput > 0);
  const packages = new Set(used.flatMap(([path]) => /node_modules\/([^/]+)/.exec(path)?.[1] ?? []));
  expect([...packages].sort()).toEqual(["eventsource-parser", "rxjs", "tslib"]);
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

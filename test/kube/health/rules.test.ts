import { buildSync } from "esbuild";
import { compileHealthRules, healthOf, InputError } from "kube-progress";
import { checkStatus } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test } from "vitest";
import { ROOT, scratch, start } from "../../support/cli.js";
import { examples, project } from "../../support/docs.js";
import { dumpAt, playedStatus } from "../../support/played.js";

const KILN = { apiVersion: "example.com/v1", kind: "Kiln" };
const judged = async (rule, object) =>
  healthOf({ ...KILN, ...object }, { rules: await compileHealthRules([{ ...KILN, ...rule }]) });

describe("a rule", () => {
  const rule = { inProgress: "status.door == 'open'", failed: "status.degrees < 0", current: "status.degrees >= 200" };

  test.each([
    [{ door: "shut", degrees: 220 }, "Ready Ready"],
    [{ door: "shut", degrees: 200.5, phase: "Failed" }, "Ready Ready"],
    [{ door: "shut", degrees: 20 }, "Progressing Progressing"],
    [{ door: "shut", degrees: -1 }, "Failed RuleFailed"],
    [{ door: "shut", degrees: -1, phase: "HeaterBroken" }, "Failed HeaterBroken"],
    [{ door: "open", degrees: -1 }, "Progressing Progressing"],
    [{ door: "shut", degrees: 220, observedGeneration: 1 }, "Progressing Progressing"],
    [{ degrees: 220 }, "Progressing RuleError"],
    [undefined, "Progressing RuleError"],
  ])("finds %j %s", async (status, expected) => {
    const { state, reason } = await judged(rule, { metadata: { generation: 2 }, status });
    expect(`${state} ${reason}`).toBe(expected);
  });

  test("that cannot be evaluated says which expression, and why", async () => {
    expect((await judged(rule, { status: { door: "shut" } })).message).toMatch(
      /failed expression .* key: degrees at line 1/,
    );
    expect((await judged({ current: "status" }, { status: 1 })).message).toContain("neither true nor false");
  });

  test("with a pattern that RE2 does not have says so", async () =>
    expect(await judged({ current: "kind.matches('K(?=i)')" })).toMatchObject({
      reason: "RuleError",
      message: expect.stringContaining("(?="),
    }));

  test.each([
    "status.n + 1 == 3 && status.n < 2.5",
    "status.?missing.orValue('') == '' && !has(status.missing)",
    "status.conditions.filter(c, c.type == 'Hot').all(c, c.status == 'True')",
    "sets.contains(status.zones, ['a']) && sets.intersects(status.zones, ['b', 'c']) && !sets.equivalent(status.zones, ['a'])",
    "base64.encode(b'hi') == 'aGk=' && string(base64.decode('aGk=')) == 'hi'",
    "kind.replace('K', '$&').charAt(1) == '&' && kind.lowerAscii() == 'kiln'",
    "status.constructor == 'own'",
    "status.?n == optional.of(2) && status.?missing == optional.none() && status.?n != optional.of(3)",
    "status.?n.optMap(n, n + 1).value() == 3 && !status.?missing.optMap(n, n + 1).hasValue()",
    "status.conditions.all(c, status.?zones.optFlatMap(z, z[?1]).optMap(z, z + c.type).orValue('') == 'bHot')",
    "status.zones.first().value() == 'a' && status.zones.last().orValue('') == 'b' && ![].last().hasValue()",
    "status.conditions.filter(c, c.type == 'Hot').first().?status.orValue('') == 'True'",
    "!optional.ofNonZeroValue('').hasValue() && !optional.ofNonZeroValue([]).hasValue() && optional.ofNonZeroValue(1).hasValue()",
    "kind.matches('(?i)^KILN$') && kind.matches('^[[:alpha:]]+$') && matches(kind, 'il') && !kind.matches('^il')",
    "status.zones.all(z, z.matches('^[ab]$')) && status.zones.exists(z, size(z) == 1.0)",
    "size(status.zones) == 2.0 && size(status.zones) != null && (status.n > 1 ? 1 : 'none') == 1",
  ])("may say %s", async (current) => {
    const status = { n: 2, zones: ["a", "b"], conditions: [{ type: "Hot", status: "True" }], constructor: "own" };
    expect(await judged({ current }, { status })).toMatchObject({ state: "Ready" });
  });

  test.each([
    "constructor",
    "globalThis",
    "process.env",
    "status.constructor",
    "status.__proto__",
    "status['__proto__']",
    "status.size",
    "status.zones.length",
    "status.zones['constructor']",
    "kind.constructor",
    "dyn({'a': 1}).constructor",
    "dyn({'__proto__': {'x': 1}}).x",
    "dyn(sets).constructor",
    "dyn(timestamp('2026-01-01T00:00:00Z')).constructor",
    "metadata.managedFields",
    "metadata.annotations['kubectl.kubernetes.io/last-applied-configuration']",
  ])("cannot reach %s", async (path) => {
    const metadata = { managedFields: [], annotations: { "kubectl.kubernetes.io/last-applied-configuration": "{}" } };
    const reaching = (path) => judged({ current: `[${path}].size() == 1` }, { metadata, status: { zones: ["a"] } });
    expect([(await reaching("status.zones")).reason, (await reaching(path)).reason]).toEqual(["Ready", "RuleError"]);
  });
});

test("rules go by group, a kind's own wins, and built-in kinds but for Secrets may have one", async () => {
  const rules = await compileHealthRules([
    { apiVersion: "example.com/v2", current: "false" },
    { apiVersion: "example.com/v2", kind: "Kiln", current: "true" },
    { apiVersion: "v1", current: "data.mode == 'on'" },
  ]);
  const stateOf = (apiVersion, kind, mode) => healthOf({ apiVersion, kind, data: { mode } }, { rules }).state;
  expect([
    stateOf("example.com/v1", "Kiln"),
    stateOf("example.com/v1", "Oven"),
    stateOf("other.io/v1", "Kiln"),
  ]).toEqual(["Ready", "Progressing", "Unknown"]);
  expect([stateOf("v1", "ConfigMap", "on"), stateOf("v1", "ConfigMap", "off"), stateOf("v1", "Secret", "off")]).toEqual(
    ["Ready", "Progressing", "Ready"],
  );
});

describe("status, given no names, takes each kind of a group that has a rule once", () => {
  const events = ["Kiln", "Oven"].map((kind) => ({
    ...{ ms: 0, type: "ADDED" },
    object: {
      ...KILN,
      kind,
      metadata: { name: "a", namespace: "shop", uid: kind, creationTimestamp: "2026-01-01T10:00:00Z" },
    },
  }));
  const rules = [
    { apiVersion: "example.com/v1", current: "false" },
    { ...KILN, current: "true" },
  ];

  test.each([
    ["in a cluster", async (health) => (await playedStatus(events, { namespace: "shop", wait: false, health })).report],
    ["in a dump", (health) => lastValueFrom(checkStatus({ from: scratch()("dump.json", dumpAt(events)), health }))],
  ])("%s", async (_, statusBy) => {
    const { operations } = await statusBy(await compileHealthRules(rules));
    const waits = operations.filter(({ category }) => category === "track");
    expect(waits.map((it) => `${it.Kind} ${it.reason ?? it.status}`)).toEqual(["Kiln Completed", "Oven Unfinished"]);
  });
});

describe("rules as text", () => {
  const rule = JSON.stringify({ ...KILN, current: "true" });
  const held = `{kind: Kustomization, metadata: {name: a}, spec: {healthCheckExprs: [${rule}]}}`;

  test.each([
    `[${rule}]`,
    rule,
    held,
    `healthCheckExprs: [${rule}]`,
    `{kind: List, items: [${held}]}`,
    `---\n{kind: Namespace, metadata: {name: a}}\n---\n${held}\n---\n${held}\n---\n`,
  ])("may be %j", async (text) => {
    expect(healthOf(KILN, { rules: await compileHealthRules(text) }).state).toBe("Ready");
  });

  const kiln = (fields) => JSON.stringify([{ ...KILN, ...fields }]);
  test.each([
    [kiln({ current: "true &&\n  status.a >= " }), /rule 1, for Kiln: in "current", .* at line 2, column 15$/],
    [kiln({ current: "true", failed: "frob(status)" }), /Kiln: in "failed", .*frob/],
    [kiln({ current: "1 + 1" }), /gives int/],
    [kiln({ current: true }), /"current" must be a string/],
    [kiln({}), /Kiln: "current" is missing/],
    [kiln({ current: "true", inprogress: "true" }), /"inprogress" is not one of/],
    [kiln({ current: "true", apiVersion: "example.com" }), /a group and a version/],
    [kiln({ current: "a.all(a, a.all(a, a.all(a, a.all(a, a))))" }), /nested more than 3 deep/],
    [kiln({ current: "cel.bind(a, true, a)" }), /bind/],
    [kiln({ current: `[${"1,".repeat(999)}1] == [1]` }), /Kiln.*maxAstNodes/],
    ["[{apiVersion: v1, kind: Secret, current: 'true'}]", /may not read a Secret/],
    [`[${rule}, ${rule.replace("true", "false")}]`, /rule 2, for Kiln: an earlier rule/],
    [`[${rule.replace("Kiln", "kilns.example.com")}]`, /"kind" must be one word/],
    ["[3]", /rule 1: it must be an object/],
    ["a: b\n c: d", /not valid YAML or JSON at line 2, column 3/],
    ["{kind: Kustomization, metadata: {name: a}, spec: {}}", /no health rules/],
    ["", /no health rules/],
  ])("are refused, case %#", async (text, message) => {
    const error = await compileHealthRules(text).catch((it) => it);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
  });
});

test("the docs' file of rules does what they say", async () => {
  const rules = await compileHealthRules(examples("yaml").find(({ page }) => page === "docs/health.md").code);
  const stateAt = (status) => healthOf({ ...KILN, spec: { degrees: 900 }, status }, { rules }).state;
  expect([{ degrees: 20 }, { degrees: 900 }, { degrees: 20, fuse: "blown" }].map(stateAt)).toEqual([
    "Progressing",
    "Ready",
    "Failed",
  ]);
});

test("CEL is in a browser's bundle only if rules are compiled", () => {
  const hasCel = (name) => {
    const stdin = { contents: `export { ${name} } from "kube-progress"`, resolveDir: ROOT };
    const { outputFiles } = buildSync({
      logLevel: "error",
      stdin,
      bundle: true,
      write: false,
      platform: "browser",
      format: "esm",
    });
    return outputFiles[0].text.includes("no_such_key");
  };
  expect([hasCel("healthOf"), hasCel("compileHealthRules")]).toEqual([false, true]);
});

test("the CommonJS build can load CEL, which is an ES module", async () => {
  const code = `const { compileHealthRules, healthOf } = require("kube-progress");
    const kiln = ${JSON.stringify(KILN)};
    compileHealthRules([{ ...kiln, current: "true" }]).then((rules) => console.log(healthOf(kiln, { rules }).state));`;
  expect(await start(process.execPath, ["-e", code], project()).done).toMatchObject({ code: 0, out: "Ready\n" });
});

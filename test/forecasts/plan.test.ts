import { mkdirSync } from "node:fs";
import { summarize, toProgressReports } from "kube-progress";
import { readPlan } from "kube-progress/node";
import { NEVER } from "rxjs";
import { describe, expect, test } from "vitest";
import { scratch } from "../support/cli.js";
import { announced, apply, applyAndWait, group, run } from "../support/events.js";
import { fixture, fixturePath, observe, onObjects, piped, replayed, reportsOf, summary } from "../support/reports.js";

const ids = ({ operations }) => operations.map(({ id }) => id);
const recorded = (name) => fixture(`recorded/${name}`);

describe("a dry run as the plan", () => {
  test.each(["install", "upgrade-prune", "destroy"])("foretells all of %s before its first event", (name) => {
    const plan = recorded(`${name}.plan.jsonl`);
    const [first] = observe(NEVER.pipe(toProgressReports({ plan }))).values;
    expect(ids(first)).toEqual(ids(replayed(recorded(`${name}.jsonl`))));
    expect(piped([recorded(`${name}.jsonl`)], { plan }).every(({ planned }) => planned)).toBe(true);
  });

  test("gives a text log its namespaces and letter case", () => {
    const [bare, restored] = [undefined, recorded("install.plan.jsonl")].map((plan) =>
      ids(replayed(recorded("install.txt"), { plan })),
    );
    expect(bare).toEqual(
      expect.arrayContaining(["apply/1/0/:example.com:widget:banner", "apply/1/0/:apps:Deployment:web"]),
    );
    expect(restored).toContain("apply/1/0/shop:example.com:Widget:banner");
  });

  test("says so when a text log cannot tell which namesake failed", () => {
    const report = replayed(recorded("same-name.txt"), { plan: recorded("same-name.plan.jsonl") });
    expect(report.operations.find(({ status }) => status === "Failed").message).toMatch(/could be another/);
  });

  test("loses to the run: a no-show is Canceled, and a surprise comes last", () => {
    const plan = run(group("Apply", apply("gone"), apply("web")));
    const final = reportsOf(applyAndWait("web", "new"), { plan }).at(-1);
    expect(summary(final).filter((it) => it.endsWith("gone"))).toEqual([
      "Apply Canceled deployment/gone",
      "TrackReadiness Canceled deployment/gone",
    ]);
    expect(final.operations.slice(-2).map(({ name, dependsOn }) => [name, dependsOn])).toEqual([
      ["new", ["noop/1/0/stage/apply-0/start"]],
      ["new", ["noop/1/0/stage/wait-0/start"]],
    ]);
    expect(final.planned).toBe(false);
  });

  test("is the same plan as the init event that follows it", () => {
    const events = announced(applyAndWait("web"));
    expect(reportsOf(events, { plan: run(group("Apply", apply("web"))) })).toEqual(reportsOf(events));
  });

  test.each([
    ["hello", /neither a dry run's log nor manifests/],
    [recorded("unknown-kind.txt"), /dry run failed: 1 resource types/],
    [
      "apiVersion: v1\nkind: Secret\nstringData: {password: canary\n",
      /^the plan is not valid YAML or JSON at line \d, column \d+$/,
    ],
    ["apiVersion: v1\nkind: Secret\nmetadata: {}\n", /unreadable Secret: metadata.name/],
  ])("refuses %j", (plan, message) =>
    expect(observe(NEVER.pipe(toProgressReports({ plan }))).error.message).toMatch(message),
  );
});

describe("manifests as the plan", () => {
  const plan = recorded("install.objects.yaml");

  test("are ordered as kpt ordered them, and give versions", () => {
    const [first] = piped([recorded("install.txt")], { plan });
    expect(ids(first)).toEqual(ids(replayed(recorded("install.jsonl"))));
    expect(first).toMatchObject({ planned: false, counts: { pending: first.counts.total } });
    expect(new Set(onObjects(first).map(({ Version }) => Version))).toEqual(new Set(["v1"]));
  });

  test("leave prunes to be met", () => {
    const upgraded = plan
      .split("---\n")
      .filter((it) => !it.includes("legacy"))
      .join("---\n");
    const log = recorded("upgrade-prune.txt");
    const report = replayed(log, { plan: upgraded });
    expect([report.outcome, summary(report).sort()]).toEqual(["Succeeded", summary(replayed(log)).sort()]);
  });

  test("are reversed for a destroy, and have no waits for kubectl", () => {
    const [destroy] = piped([recorded("destroy.txt")], { plan });
    expect(summary(destroy)[0]).toBe("Delete Pending deployment/web");
    const json = JSON.stringify({
      apiVersion: "v1",
      kind: "List",
      items: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", namespace: "blog" } }],
    });
    expect(ids(replayed("configmap/a created\n", { plan: json }))).toEqual([
      "noop/1/0/stage/apply-0/start",
      "apply/1/0/blog::ConfigMap:a",
      "noop/1/0/stage/apply-0/end",
    ]);
  });

  test.each(['pod "smoke" deleted', "namespace/shop created (dry run)"])("are not used up by %s", (first) => {
    const report = replayed(`${first}\nnamespace/shop created\n`, { plan });
    expect(report.outcome).toBe("Incomplete");
    expect(report.operations.find(({ id }) => id === "2/apply/1/0/shop::Service:web").status).toBe("Canceled");
  });

  test("come from a package folder, without its local configuration", () => {
    const file = scratch();
    const deployment = (name, more = "") =>
      `apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: ${name}\n${more}`;
    mkdirSync(file("sub"));
    file("Kptfile", "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: pkg}\n");
    file("resourcegroup.yaml", "apiVersion: kpt.dev/v1alpha1\nkind: ResourceGroup\nmetadata: {name: inventory}\n");
    file("local.yaml", deployment("local", '  annotations: {config.kubernetes.io/local-config: "true"}\n'));
    file("sub/web.yml", `\ufeff---\n${deployment("web")}---\n`.replaceAll("\n", "\r\n"));
    const final = reportsOf(applyAndWait("web"), { plan: readPlan(file()) }).at(-1);
    expect(onObjects(final)).toMatchObject([
      { id: "apply/1/0/:apps:Deployment:web", namespace: "shop" },
      { namespace: "shop" },
    ]);
    expect(final.outcome).toBe("Succeeded");
  });
});

const configMaps = (...names) => names.map((name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } }));
const created = (...names) => names.map((name) => `configmap/${name} created\n`).join("");
const planAt = (name) => readPlan(fixturePath(`plans/${name}`));

describe("a plan holds what the applier reads", () => {
  test.each([
    ["date-name.yaml", ["2024-01-15"]],
    ["tag.yaml", ["tagged"]],
    ["stream.json", ["j1", "j2"]],
    ["local.yaml", ["loc"]],
    ["generate.yaml", []],
    ["json-pkg", ["json-pkg", "in-json", "inventory-92774949"]],
  ])("kubectl takes from %s: %j", (name, names) => {
    const [first] = piped([created("other")], { plan: planAt(name) });
    expect(onObjects(first).map((it) => it.name)).toEqual(names);
  });

  test.each(["json-pkg", "ignore-pkg"])("kpt takes one object from %s", (name) => {
    const [first] = reportsOf(applyAndWait("web"), { plan: planAt(name) });
    expect(summary(first)).toEqual([`Apply Pending configmap/${name}`, `TrackReadiness Pending configmap/${name}`]);
  });

  test("a subfolder is due only once kubectl has shown that it recurses", () => {
    const file = scratch();
    mkdirSync(file("sub"));
    for (const path of ["a", "sub/b", "sub/c"]) file(`${path}.json`, JSON.stringify(configMaps(path.at(-1))[0]));
    const outcomes = [created("a"), created("a", "b")].map((log) => replayed(log, { plan: readPlan(file()) }).outcome);
    expect(outcomes).toEqual(["Succeeded", "Incomplete"]);
  });

  test("a broken file matters only if it is read", () => {
    const file = scratch();
    file("Kptfile", "");
    file("template.yaml", "{{ if .x }}: [");
    expect(() => readPlan(file())).toThrow(/template.yaml is not valid/);
    file(".krmignore", "templ*\n");
    expect(readPlan(file())).toEqual([]);
  });

  test.each(["overlay", "overlay/kustomization.yaml"])("a replay warns of %s, and goes on unplanned", (name) => {
    const warnings = [];
    const report = replayed(created("prod-a"), { plan: planAt(name), onWarning: (it) => warnings.push(it.message) });
    expect([report.outcome, warnings]).toEqual(["Succeeded", [expect.stringContaining("kustomization")]]);
  });
});

describe("an error that names no object", () => {
  const conflict = (field) => `error: Apply failed with 1 conflict: conflict with "helm" using v1: .data.${field}\n`;
  const plan = configMaps("a", "b", "c");

  test("goes to the objects with no line, in order", () => {
    const report = replayed(`configmap/b serverside-applied\n${conflict("x")}${conflict("y")}`, { plan });
    expect(onObjects(report)).toMatchObject([
      { name: "a", status: "Failed", message: expect.stringContaining(".data.x") },
      { name: "b", status: "Completed" },
      { name: "c", status: "Failed", message: expect.stringContaining(".data.y") },
    ]);
  });

  test("counts for each object, though kubectl gives them the same words", () => {
    const report = replayed(`configmap/b serverside-applied\n${conflict("x").repeat(2)}`, { plan });
    expect(onObjects(report).map((it) => it.status)).toEqual(["Failed", "Completed", "Failed"]);
    expect([report.errors.length, summarize(report).causes.length]).toEqual([1, 2]);
  });

  test("leaves them unconfirmed if there are more of them", () => {
    const report = replayed(`configmap/b serverside-applied\n${conflict("x")}`, { plan });
    expect(onObjects(report).map((it) => it.reason)).toEqual(["Unconfirmed", undefined, "Unconfirmed"]);
  });

  test("is not pinned on an object if it is about a file", () => {
    const report = replayed(`${created("a", "b")}error: the path "c.yaml" does not exist\n`, { plan });
    expect(summary(report).at(-1)).toBe("Apply Canceled configmap/c");
  });

  test("is cleared by a retry", () => {
    const applied = (...names) => created(...names).replaceAll("created", "serverside-applied");
    expect(replayed(applied("a", "b") + conflict("x") + applied("a", "b", "c"), { plan }).outcome).toBe("Succeeded");
  });
});

import { mkdirSync } from "node:fs";
import { toProgressReports } from "kube-progress";
import { readPlan } from "kube-progress/node";
import { NEVER } from "rxjs";
import { describe, expect, test } from "vitest";
import { scratch } from "./support/cli.js";
import { announced, apply, applyAndWait, group, run } from "./support/events.js";
import { fixture, observe, onObjects, piped, replayed, reportsOf, summary } from "./support/reports.js";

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
      /^the plan is not valid YAML or JSON at line \d$/,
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
    expect(onObjects(first).every(({ Version }) => Version === "v1")).toBe(true);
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

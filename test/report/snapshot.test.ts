import { inspect, isDeepStrictEqual } from "node:util";
import { diffReports, progrepReportSchema, stageReportsSchema, toProgrep, toStageReports } from "kube-progress";
import { describe, expect, test } from "vitest";
import { announced, apply, applyAndWait, group, id, prune, run, timed } from "../support/events.js";
import { finalOf, reportsOf, summary } from "../support/reports.js";

const reports = reportsOf(timed(announced(applyAndWait("web", "db"))));

test("a report acts as plain data", () => {
  const report = reports[5];
  const plain = JSON.parse(JSON.stringify(report));
  expect(Object.keys(plain).sort()).toEqual(["counts", "errors", "operations", "outcome", "planned"]);
  expect(isDeepStrictEqual(report, plain)).toBe(true);
  expect({ ...report }).toStrictEqual(plain);
  expect(structuredClone(report)).toStrictEqual(plain);
  expect(inspect(report)).toBe(inspect(plain));
  expect(Object.freeze(reports[6]).operations).toBe(reports[6].operations);
});

test("a large plan keeps its order, and one event changes only its own operations", () => {
  const names = Array.from({ length: 5000 }, (_, i) => `n${i}`);
  const init = { type: "init", actionGroups: [{ name: "apply-0", action: "Apply", identifiers: names.map(id) }] };
  const all = reportsOf([init, ...names.map((name) => apply(name))]);
  expect(
    all
      .at(-1)
      .operations.slice(1, -1)
      .map(({ name }) => name),
  ).toEqual(names);
  expect(diffReports(all[4095], all[4096]).map(({ name, status }) => `${name} ${status}`)).toEqual([
    "n4095 Completed",
    "n4096 Progressing",
  ]);
  expect(diffReports(undefined, all[0])).toHaveLength(5002);
});

test("toProgrep has exactly the keys of v1.31", () => {
  const progrep = toProgrep(reports.at(-1));
  expect(progrepReportSchema.parse(progrep)).toEqual(progrep);
  expect(Object.keys(progrep.operations[4]).join()).toBe(
    "Group,Version,Kind,name,namespace,type,iteration,id,category,status,dependsOn",
  );
});

describe("toStageReports", () => {
  const web = { Group: "apps", Version: "", Kind: "Deployment", Name: "web", Namespace: "shop" };

  test("waits for direct, unfinished predecessors", () => {
    const [early, late] = [reports[0], reports.at(-1)].map(
      (it) => stageReportsSchema.parse(toStageReports(it)).StageReports[0].Operations,
    );
    expect(early[2]).toEqual({ ...web, Type: "TrackReadiness", Status: "Pending", WaitingFor: [web] });
    expect([early[0], ...late].map((it) => it.WaitingFor)).toEqual([null, null, null, null, null]);
  });

  test("has one report a plan, and only the types and statuses of v1.22", () => {
    const blocked = apply("b", "Skipped", "dependency apply actuation failed: shop_x_apps_Deployment");
    const events = [
      ...run(group("Apply", apply("a", "Unchanged"), blocked)),
      ...run(group("Prune", prune("c", "Skipped"))),
    ];
    const { StageReports } = toStageReports(finalOf(events));
    expect(StageReports.map((it) => it.Operations.map(({ Type, Status }) => `${Type} ${Status}`))).toEqual([
      ["Apply Completed", "Apply Pending"],
      ["Delete Pending"],
    ]);
  });
});

describe("desired", () => {
  const desired = [id("web"), { ...id("idle"), version: "v1" }];
  const untouched = { type: "NoOp", status: "Completed", name: "idle", Version: "v1", dependsOn: [] };

  test("lists untouched objects first, in the first plan only", () => {
    const all = reportsOf([...announced(applyAndWait("web")), ...announced(applyAndWait("db"))], { desired });
    expect(all[0].operations[0]).toMatchObject(untouched);
    expect(all.at(-1).operations.filter(({ type }) => type === "NoOp")).toHaveLength(1);
  });

  test("waits until an unannounced plan has ended", () => {
    const all = reportsOf(applyAndWait("web"), { desired });
    expect(all.at(-2).counts.total).toBe(2);
    expect(all.at(-1).operations[0]).toMatchObject(untouched);
  });
});

test("keepPlans drops old plans, but keeps a failure for as long as it stands", () => {
  const failed = run(group("Apply", apply("db", "Failed", "no"), apply("web")));
  const events = [failed, applyAndWait("web"), applyAndWait("web")].flat();
  const report = finalOf(events, { keepPlans: 1 });
  expect(summary(report)).toEqual([
    "Apply Failed Error deployment/db",
    "Apply Completed deployment/web",
    "TrackReadiness Completed deployment/web",
  ]);
  expect([report.outcome, report.operations[1].id.slice(0, 2), report.operations[1].dependsOn]).toEqual([
    "Failed",
    "3/",
    [],
  ]);
  const retried = finalOf([...events, ...applyAndWait("db"), ...applyAndWait("web")], { keepPlans: 1 });
  expect([retried.outcome, retried.counts.total]).toEqual(["Succeeded", 2]);
});

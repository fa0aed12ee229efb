import { describe, expect, test } from "vitest";
import { fixture, onObjects, replayed, summary } from "../support/reports.js";

const log = (...lines) => `${lines.join("\n")}\n`;
const verdict = (text) => {
  const report = replayed(text);
  return [report.outcome, ...summary(report)];
};

describe("kpt's table", () => {
  const HEADER = "NAMESPACE   RESOURCE   ACTION   STATUS   RECONCILED  CONDITIONS   AGE   MESSAGE";
  const row = (name, action, status) => `shop   Deployment/${name}   ${action}   ${status}   <None>   1s   Why`;
  const table = (...frames) =>
    frames.map((rows) => log(HEADER, ...rows.map((it) => row(...it.split(","))))).join("\x1b[1A\x1b[2K\r");
  const applied = "Apply Completed deployment/a";
  const ready = [applied, "TrackReadiness Completed deployment/a"];
  const removed = ["Delete Completed deployment/b", "TrackAbsence Completed deployment/b"];

  test.each([
    ["a timeout", `${table(["a,Successful,InProgress"])}\n`, ["Failed", "TrackReadiness Failed Timeout deployment/a"]],
    ["a log cut in a wait", table(["a,Successful,InProgress"]), ["Incomplete", applied]],
    ["a log cut before a status", table(["a,Successful,NotFound"]), ["Incomplete", applied]],
    ["a blank action", table(["a,Pending,Unknown"], ["a,,NotFound"]), ["Failed", "Apply Failed Error deployment/a"]],
    ["blank actions with no past", table(["a,,NotFound"]), ["Incomplete"]],
    ["a recovery", table(["a,Successful,Failed"], ["a,Successful,Current"]), ["Succeeded", ...ready]],
    ["a prune", `${table(["a,Successful,Current", "b,Successful,NotFound"])}\n`, ["Succeeded", ...ready, ...removed]],
    ["a destroy", table(["b,,Unknown"], ["b,,Terminatin"], ["b,,NotFound"]), ["Succeeded", ...removed]],
    ["a dry run", `${table(["a,Successful,Unknown"])}\n`, ["Succeeded", applied]],
    ["a cut frame", table(["a,Pending,Unknown", "b,Pending,Unknown"], ["a,Successful,Current"]), ["Incomplete"]],
    ["an unreadable row", table(["a,Successful,Current", "b,Exploded,Current"]), ["Incomplete"]],
    ["two runs", `${table(["b,Successful,Failed"])}\n${table(["a,Successful,Current"])}\n`, ["Failed", ...ready]],
    [
      "old kpt's timeout",
      table(["a,Created,InProgress"]) +
        log("", "Error: Timeout after 5 seconds waiting for 1 out of 1 resources:", "Deployment/a InProgress 0/1"),
      ["Failed", "TrackReadiness Failed Timeout deployment/a"],
    ],
  ])("%s", (_, text, want) => expect(verdict(text)).toEqual(expect.arrayContaining(want)));

  test("rows whose names are cut alike stay apart", () =>
    expect(replayed(fixture("wild/kpt-table-cut-names.log")).counts).toMatchObject({ total: 6, completed: 6 }));
});

test("kubectl's patch error under Skaffold names its object, and not its data", () => {
  const lines = fixture("wild/flux-secret-in-patch-error.log").trimEnd().split("\n").slice(2);
  const report = replayed(log(...["service/web created", ...lines].map((line) => ` - ${line}`)));
  expect(summary(report)).toEqual(["Create Completed service/web", "Apply Failed Error secret/db-login"]);
  expect(JSON.stringify(report)).not.toContain("MADE-UP-VALUE-1");
});

test.each([
  " - shop:deployment/web failed. Error: exceeded its progress deadline.",
  'Failed release "web" (namespace: "shop")',
  "localhost                  : ok=2    changed=1    unreachable=0    failed=1    skipped=0",
])("kubectl's success does not hide %s", (line) =>
  expect(replayed(log("service/web created", "next", line)).outcome).toBe("Failed"),
);

test.each(["== tests/unlimited.yaml", "Trying the next file"])("an error ends before %s", (next) => {
  const { errors } = replayed(fixture("wild/kubectl-kyverno-denials.log").replace("== tests/unlimited.yaml", next));
  expect(errors).toEqual([expect.stringMatching(/labels\/'$/), expect.stringMatching(/limits\/'$/)]);
});

test("a custom kind's failure with no reason counts only if totals confirm it", () => {
  const lines = ["widget.example.com/a failed", "service/web created"];
  const totals = "2 resource(s) applied. 1 created, 0 unchanged, 0 configured, 1 failed";
  expect(verdict(log(...lines))).toEqual(["Succeeded", "Create Completed service/web"]);
  expect(verdict(log(...lines, totals))).toContain("Apply Failed Error widget/a");
});

describe("cli-utils v0.26.0", () => {
  const captured = (name) => replayed(fixture(`upstream/cli-utils-v0.26-${name}`));

  test("text shows the wait between two waves", () =>
    expect(onObjects(captured("two-waves.txt")).map(({ type, name }) => `${type} ${name}`)).toEqual([
      "Create db",
      "TrackReadiness db",
      "Create after",
      "TrackReadiness after",
    ]));

  test.each([
    ["inventory-failed.go.jsonl", "CreateRelease"],
    ["destroy-failed.go.jsonl", "DeleteRelease"],
  ])("%s fails its %s", (name, type) =>
    expect(captured(name).operations.find((it) => it.type === type).status).toBe("Failed"),
  );

  test("the unknown types are named", () =>
    expect(captured("unknown-kind.txt").errors[0]).toMatch(/Widget\.x\.example$/));
});

import { toProgressReports } from "kube-progress";
import { replayFiles } from "kube-progress/node";
import { concat, from, lastValueFrom, NEVER, throwError, VirtualTimeScheduler } from "rxjs";
import { describe, expect, test } from "vitest";
import { scratch } from "../support/cli.js";
import {
  announced,
  apply,
  applyAndWait,
  error,
  finished,
  group,
  prune,
  remove,
  run,
  started,
  wait,
} from "../support/events.js";
import { asKptText } from "../support/generated.js";
import { finalOf, fixture, observe, replayed, reportsOf, summary } from "../support/reports.js";

const outcomeOf = (...events) => finalOf(events.flat()).outcome;
const good = applyAndWait("web");
const bad = run(group("Apply", apply("web", "Failed", "no")));
const killed = [...group("Inventory"), ...group("Apply", apply("web")), started("Wait"), wait("web", "Pending")];
const REFUSAL = "inventory policy prevented actuation (strategy: Apply, status: NoMatch, policy: MustMatch)";

describe("a plan stays Running", () => {
  test("after its last Finished, so that an error can still count", () => {
    const outcomes = reportsOf([...good, error("late")]).map(({ outcome }) => outcome);
    expect(outcomes.filter((it) => it !== "Running")).toEqual(["Failed"]);
  });

  test.each([
    ["until a quiet spell follows its end marker", good, ["Succeeded"]],
    ["through any silence before its end marker", good.slice(0, -1), []],
    ["until a fatal error", [...killed, finished("Wait"), error("context canceled")], ["Failed"]],
  ])("%s", (_, events, verdicts) => {
    const scheduler = new VirtualTimeScheduler();
    const seen = observe(concat(events, NEVER).pipe(toProgressReports({ scheduler })));
    if (verdicts[0] === "Succeeded") expect(seen.values.at(-1).outcome).toBe("Running");
    scheduler.flush();
    expect(seen.values.map(({ outcome }) => outcome).filter((it) => it !== "Running")).toEqual(verdicts);
  });
});

describe("Failed", () => {
  test("when an operation failed", () => expect(outcomeOf(bad)).toBe("Failed"));
  test("before Incomplete", () => expect(outcomeOf(bad.slice(0, -2))).toBe("Failed"));
  test("when there is an error", () =>
    expect(finalOf([error("no cluster")])).toMatchObject({ outcome: "Failed", errors: ["no cluster"] }));

  test("when totals count more failure events than the log showed", () => {
    const totals = (failures) => ({ type: "totals", action: "Wait", failures });
    const recovered = run(group("Apply", apply("web")), group("Wait", wait("web", "Failed"), wait("web")));
    expect(outcomeOf(recovered, totals(1))).toBe("Succeeded");
    expect(finalOf([...recovered, totals(2)])).toMatchObject({
      outcome: "Failed",
      errors: [expect.stringContaining("2 wait failures")],
    });
  });

  test("on a refusal, only if strict", () => {
    const refused = run(group("Apply", apply("web", "Skipped", REFUSAL)));
    expect(outcomeOf(refused)).toBe("Succeeded");
    expect(finalOf(refused, { strict: true }).outcome).toBe("Failed");
    const kept = run(group("Prune", prune("old", "Skipped", "annotation prevents deletion")));
    expect(finalOf(kept, { strict: true }).outcome).toBe("Succeeded");
  });
});

describe("Incomplete", () => {
  test("without the end marker", () => expect(outcomeOf(good.slice(0, -1))).toBe("Incomplete"));
  test("with a malformed event", () => expect(outcomeOf({ type: "malformed" }, good)).toBe("Incomplete"));
  test("with neither an operation nor an end marker", () => expect(outcomeOf([])).toBe("Incomplete"));

  test("when an operation was interrupted", () => {
    const report = finalOf([...killed, finished("Wait"), ...group("Inventory")]);
    expect([report.outcome, summary(report)[1]]).toEqual([
      "Incomplete",
      "TrackReadiness Failed Interrupted deployment/web",
    ]);
  });

  test("when a planned apply never ran, but not when a planned prune never did", () => {
    const events = announced(run(group("Apply", apply("web"), apply("db")), group("Prune", prune("old"))));
    const without = (name) => events.filter(({ identifier }) => identifier?.name !== name);
    expect([outcomeOf(without("db")), outcomeOf(without("old"))]).toEqual(["Incomplete", "Succeeded"]);
  });
});

describe("end markers", () => {
  test("an empty run that has one succeeds", () => expect(outcomeOf(run())).toBe("Succeeded"));

  test("old kpt needs the totals of each action that it began", () => {
    const log = fixture("composed/old-kpt-two-waves.txt");
    expect(replayed(log.slice(0, log.indexOf("4 resource(s) reconciled"))).outcome).toBe("Incomplete");
  });

  test("Config Sync needs its last Reconciles line", () => {
    const log = fixture("composed/config-sync-timeout.txt").replace(
      /Succeeded \(1\): \[(.*?)\],(.*)Timeout \(1\): \[(.*)\]/,
      "Succeeded (2): [$1, $3],$2Timeout (0)",
    );
    expect(replayed(log).outcome).toBe("Succeeded");
    expect(replayed(log.replace(/.*Delete Reconciles.*\n/, "")).outcome).toBe("Incomplete");
  });

  test("a destroy's closing inventory is not the marker of the apply that was killed before it", () => {
    expect(outcomeOf(good.slice(0, -2), group("Delete", remove("other")), group("Inventory"))).toBe("Incomplete");
  });

  test("a retry's opening inventory is not the marker of the run that was killed before it", () => {
    expect(outcomeOf(good.slice(0, -2), applyAndWait("other"))).toBe("Incomplete");
  });
});

describe("across plans", () => {
  test.each([
    ["a retry clears a failure", [bad, good], "Succeeded"],
    ["a retry clears an interruption", [killed, good], "Succeeded"],
    ["one retry clears repeated failures", [bad, bad, good], "Succeeded"],
    ["another object's success clears no failure", [bad, applyAndWait("other")], "Failed"],
    ["another object's success clears no interruption", [killed, applyAndWait("other")], "Incomplete"],
    ["a skip clears nothing", [bad, run(group("Apply", apply("web", "Skipped", REFUSAL)))], "Failed"],
    [
      "a known dry run clears nothing",
      [bad, { type: "start", dryRun: true }, run(group("Apply", apply("web")))],
      "Failed",
    ],
    [
      "an apply does not clear a wait",
      [run(group("Apply", apply("web")), group("Wait", wait("web", "Timeout"))), run(group("Apply", apply("web")))],
      "Failed",
    ],
    [
      "an interruption does not soften a failure",
      [run(group("Apply", apply("web")), group("Wait", wait("web", "Timeout"))), killed],
      "Failed",
    ],
    ["a later run clears a connection error", [error("connection refused"), good], "Succeeded"],
    ["a later run may be of another package", [error("no such package"), good], "Failed"],
  ])("%s", (_, runs, outcome) => expect(outcomeOf(...runs)).toBe(outcome));

  test("another file clears an object's failure, in any dialect, but never a run-level error", async () => {
    const file = scratch();
    const retry = file("retry.txt", asKptText(good));
    const after = async (log) => (await lastValueFrom(replayFiles([file("first", log), retry]))).outcome;
    expect(
      await after(
        '{"error":"no","group":"apps","kind":"Deployment","name":"web","namespace":"shop","status":"Failed","type":"apply"}',
      ),
    ).toBe("Succeeded");
    expect(await after("error: no cluster\n")).toBe("Failed");
  });
});

describe("a bare error line", () => {
  const log = asKptText(good);
  test.each([
    ["inside a run", log.replace("apply phase finished\n", "$&noise\nerror: boom\n"), "Failed", 0],
    ["straight after a run", `${log}\nerror: boom\n`, "Failed", 0],
    ["in an input with no events", "building\nerror: boom\ndone\n", "Failed", 0],
    ["before a run", `error: boom\n${log}`, "Succeeded", 1],
    ["in a later step", `${log}##[group]Run ./notify\nerror: boom\n`, "Succeeded", 1],
    ["from another container", `${log.replace(/^(?=.)/gm, "kpt-1 | ")}db-1 | error: boom\n`, "Succeeded", 1],
  ])("%s", (_, text, outcome, warned) => {
    const warnings = [];
    const report = replayed(text, { onWarning: (warning) => warnings.push(warning) });
    expect([report.outcome, report.errors, warnings.length]).toEqual([outcome, warned ? [] : ["boom"], warned]);
  });
});

test("a failed rollout completes, and a broken source errors after a final report that is not Succeeded", () => {
  expect(observe(from(bad).pipe(toProgressReports())).completed).toBe(true);
  const broken = observe(
    concat(
      good,
      throwError(() => "lost"),
    ).pipe(toProgressReports()),
  );
  expect([broken.values.at(-1).outcome, broken.error]).toEqual(["Incomplete", "lost"]);
});

import fc from "fast-check";
import { summarize } from "kube-progress";
import { moduleDeploymentListSchema, moduleTemplateSchema, toKouplelessReports } from "kube-progress/koupleless";
import { from, Subject, VirtualTimeScheduler } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { seeded } from "../support/generated.js";
import { history, module, replicaSet, SEQUENCES } from "../support/koupleless.js";
import { expectSoundReports, observe, onObjects } from "../support/reports.js";

const reportsOf = (events, options) => expectSoundReports(from(events).pipe(toKouplelessReports(options)));
const finalOf = (events, options) => reportsOf(events, options).at(-1);
/** The report as it stood before the stream ended. */
const during = (events) => reportsOf(events).at(-2);

/** The last plan's operations, but for its stages and its wait to be planned. */
function states({ operations }) {
  const prefix = /^(\d+\/)?/.exec(operations.at(-1).id)[0];
  return operations
    .filter(({ id, category, type }) => id.startsWith(prefix) && category !== "meta" && type !== "TrackPresence")
    .map(({ type, status, reason }) => [type, status, reason].filter(Boolean).join(" "));
}
const times = (count, ...items) => Array.from({ length: count }, () => items).flat();
const UP = ["Apply Completed", "TrackReadiness Completed"];
const DOWN = ["Delete Completed", "TrackAbsence Completed"];
const UNTRACKED = ["Apply Completed", "TrackReadiness Canceled Skipped"];
const { plain, beta, gray } = SEQUENCES;

describe.each([
  ["plain", [...times(2, ...UP), "CreateRelease Completed"]],
  ["beta", [...times(3, ...UP), "CreateRelease Completed"]],
  ["gray", [...times(2, ...UP), "CreateRelease Completed"]],
  ["upgrade", [...times(2, ...UNTRACKED), "UpdateRelease Completed"]],
  ["scaleDown", [...times(2, ...UP), "UpdateRelease Completed"]],
  ["deletion", [...times(2, ...DOWN), "TrackAbsence Completed", "DeleteRelease Completed"]],
  ["nothingToDo", ["NoOp Completed Unchanged", "CreateRelease Completed"]],
])("%s", (name, expected) => {
  const events = history(SEQUENCES[name]);
  const second = ["upgrade", "scaleDown", "deletion"].includes(name);

  test("ends with every batch done", () => {
    const final = finalOf(events);
    expect([final.outcome, ...states(final)]).toEqual(["Succeeded", ...expected]);
    expect(final.operations.at(-1).id.startsWith("2/")).toBe(second);
    expect(final.operations.at(-1).id.startsWith("3/")).toBe(false);
  });

  test("is Incomplete wherever it is cut", () => {
    for (let end = second ? plain.length + 1 : 1; end < events.length; end++)
      expect(finalOf(events.slice(0, end)).outcome, `at ${end}`).toBe("Incomplete");
  });

  test("succeeds however late it is joined, and whatever a relist misses or repeats", () => {
    fc.assert(
      fc.property(fc.subarray(events.slice(0, -1)), fc.boolean(), (seen, twice) => {
        expect(finalOf([...seen, events.at(-1)].flatMap((it) => (twice ? [it, it] : [it]))).outcome).toBe("Succeeded");
      }),
      seeded(150),
    );
  });
});

test("all batches are known ahead, and only the launched one runs", () => {
  const report = during(history(beta.slice(0, 3)));
  expect(report.planned).toBe(true);
  expect(states(report)).toEqual([
    "Apply Completed",
    "TrackReadiness Progressing",
    "Apply Pending Paused",
    "TrackReadiness Pending",
    "Apply Pending",
    "TrackReadiness Pending",
    "CreateRelease Pending",
  ]);
});

test.each([
  [beta.slice(0, 5), "waiting for confirmation: set spec.confirmBatchNum to 1"],
  [[...beta.slice(0, 5), "confirm=2"], "waiting for confirmation: set spec.confirmBatchNum to 1"],
  [
    gray.slice(0, 4),
    "waiting for the gray time, until 2026-01-01T00:01:00Z, and for confirmation: set spec.confirmBatchNum to 1",
  ],
  [gray.slice(0, 5), "waiting for the gray time, until 2026-01-01T00:01:00Z"],
  [[...beta.slice(0, 4), "confirm=1", "Executing/Executing batch=2"], undefined],
])("a pause says what it waits for (%#)", (steps, message) => {
  expect(during(history(steps)).operations.find(({ reason }) => reason === "Paused")?.message).toBe(message);
});

test("launches that outnumber the batches keep the last one running, past a full log", () => {
  const last = onObjects(
    during(history(plain.slice(0, 2), times(13, "Executing/Executing +P", "Executing/Completed"))),
  ).at(-1);
  expect([last.status, last.message]).toEqual(["Progressing", expect.stringContaining("13 launches for 2 batches")]);
});

test("a batch that turns out not to be needed is skipped", () => {
  const final = finalOf(history(beta.slice(0, 12), "Completed/Completed +A"));
  expect([final.outcome, ...states(final).slice(4, 6)]).toEqual([
    "Succeeded",
    "Apply Canceled Skipped",
    "TrackReadiness Canceled Skipped",
  ]);
});

test("a new version in mid-release supersedes it; new replicas, or resolving -1, do not", () => {
  const final = finalOf(history(plain.slice(0, 3), SEQUENCES.upgrade.slice(plain.length)));
  expect([final.outcome, final.counts.canceled]).toEqual(["Succeeded", 5]);
  const moved = finalOf(history("replicas=-1", "replicas=4", plain.slice(1, 3), "replicas=6", plain.slice(3)));
  expect(moved.operations.filter(({ id }) => id.startsWith("2/"))).toEqual([]);
});

test("a deletion lets the release under way finish first", () => {
  const events = history(plain.slice(0, 3), "deleting", plain.slice(3, 5), "Completed/Executing +A");
  expect(states(during(events.slice(0, -1))).at(-1)).toBe("CreateRelease Pending");
  expect(onObjects(during(events)).at(-1).id).toMatch(/^2\/track-presence/);
});

test("Aborted fails what was running, until a release is seen to be ready or the object is deleted", () => {
  const aborted = [...plain.slice(0, 3), "Aborted/Executing"];
  expect(states(finalOf(history(aborted))).slice(1, 3)).toEqual([
    "TrackReadiness Failed Error",
    "Apply Canceled DependencyFailed",
  ]);
  const then = (name) => history(aborted, SEQUENCES[name].slice(plain.length));
  const sequels = [then("upgrade"), then("scaleDown"), [...then("upgrade"), replicaSet(4, 4, "2")], then("deletion")];
  expect(sequels.map((events) => finalOf(events).outcome)).toEqual(["Failed", "Failed", "Succeeded", "Succeeded"]);
});

test("an upgrade is never ready on the ModuleDeployment's word, however late it is joined", () => {
  const events = history(SEQUENCES.upgrade);
  const long = history(
    plain,
    "version=2",
    "Executing/ N=9",
    times(9, "Executing/Executing +P"),
    "Completed/Completed +A",
  );
  const superseding = history(plain.slice(0, 3), SEQUENCES.upgrade.slice(plain.length));
  const joins = events.slice(plain.length).map((_, i) => events.slice(plain.length + i));
  for (const seen of [...joins, long.slice(-1), superseding.slice(-1)]) {
    const final = finalOf(seen);
    expect(states(final)).not.toContain("TrackReadiness Completed");
    expect(final.warnings).toEqual([expect.stringContaining("only its Modules can confirm it")]);
  }
  const counted = finalOf([events.at(-1), replicaSet(4, 4, "2")]);
  expect([states(counted).slice(0, 4), counted.warnings]).toEqual([times(2, ...UP), undefined]);
});

describe("with ModuleReplicaSets and Modules", () => {
  const events = history(plain);

  test("their counts are trusted over batchProgress, either way", () => {
    const early = during([...events.slice(0, 3), replicaSet(2, 1), events[3]]);
    expect(onObjects(early)[2]).toMatchObject({ status: "Progressing", message: "Available: 1/2" });
    expect(finalOf([replicaSet(4, 3), ...events]).outcome).toBe("Incomplete");
    expect(finalOf([...events.slice(0, -1), replicaSet(4, 4)]).outcome).toBe("Succeeded");
  });

  test.each([
    ["ModuleReplicaSets", (available) => [replicaSet(4, available, "2")]],
    [
      "Modules",
      (available) => [0, 1, 2, 3].map((i) => module(`m${i}`, i < available ? "Available" : "Upgrading", {}, "2")),
    ],
  ])("by its %s, a batch waits for its own though the controller has moved on", (_, fleet) => {
    const upgrade = history(SEQUENCES.upgrade).slice(plain.length + 1);
    const waits = (available) =>
      onObjects(during([...fleet(available), ...upgrade]))
        .filter(({ Kind, type }) => Kind === "ModuleDeployment" && type === "TrackReadiness")
        .map(({ status }) => status);
    expect([waits(0), waits(2)]).toEqual([times(2, "Progressing"), ["Completed", "Progressing"]]);
  });

  test("a timeout is blamed on the Modules that never installed, until they are replaced", () => {
    const after = endless();
    const stuck = module("bad", "Upgrading");
    const { causes } = summarize(after([module("good", "Available"), stuck, ...events.slice(0, 3)]));
    expect(causes.map(({ title, message, blocked }) => [title, message, blocked])).toEqual([
      ["ModuleDeployment shop/cart: readiness timed out", "Available: 1/4", []],
      ["Module shop/bad: readiness timed out", "Upgrading", []],
    ]);
    const upgrade = history(plain.slice(0, 3), SEQUENCES.upgrade.slice(plain.length)).slice(3);
    expect(after([{ type: "DELETED", object: stuck }, ...upgrade, replicaSet(4, 4, "2")]).outcome).toBe("Succeeded");
  });

  test("an old status under a new spec is not taken for done", () => {
    const justChanged = history(plain, "version=2").at(-1);
    expect(finalOf([replicaSet(4, 4), justChanged]).outcome).toBe("Incomplete");
  });

  test("each Module shows its own progress, and holds the verdict until it is there or gone", () => {
    const phases = [undefined, "Prepare", "Upgrading", "Completing", "Available"];
    const reports = reportsOf([...events.slice(0, 3), ...phases.map((phase) => module("m1", phase))]);
    const messages = reports.map((it) => it.operations.find(({ Kind }) => Kind === "Module")?.message);
    expect([...new Set(messages)]).toEqual([undefined, "Pending", ...phases.slice(1)]);

    const leaving = module("m1", "Available", { "koupleless.io/delete-module": "true" });
    const departed = [replicaSet(4, 4), ...events, leaving];
    expect([departed, [...departed, { type: "DELETED", object: leaving }]].map((it) => finalOf(it).outcome)).toEqual([
      "Incomplete",
      "Succeeded",
    ]);
  });
});

test("lists and plain objects are read, and another ModuleDeployment needs a choice", () => {
  const { object } = history(plain).at(-1);
  const other = { ...history(plain)[0].object, metadata: { name: "other", namespace: "shop" } };
  const list = {
    apiVersion: object.apiVersion,
    kind: "ModuleDeploymentList",
    items: [object, other].map(({ kind, apiVersion, ...rest }) => rest),
  };
  const onWarning = vi.fn();
  expect([undefined, "cart", "shop/cart"].map((name) => finalOf([list], { name, onWarning }).outcome)).toEqual([
    "Incomplete",
    "Succeeded",
    "Succeeded",
  ]);
  expect(onWarning).toHaveBeenCalledOnce();
  expect(moduleDeploymentListSchema.parse(list).items[0].status).toEqual(object.status);
  expect(moduleTemplateSchema.parse({ metadata: { name: "t" }, template: object.spec.template }).template).toEqual(
    object.spec.template,
  );
});

test("a malformed object is warned of, and spoils success", () => {
  const onWarning = vi.fn();
  const broken = { ...replicaSet(4, 4), spec: { replicas: "canary" } };
  expect(finalOf([broken, ...history(plain)], { onWarning }).outcome).toBe("Incomplete");
  expect(onWarning.mock.calls).toEqual([
    [{ line: 1, message: expect.stringMatching(/^unreadable ModuleReplicaSet: spec.replicas(?!.*canary)/) }],
  ]);
});

/** Feeds events to one stream, lets its timers run out, and gives the latest report. */
function endless() {
  const [scheduler, source] = [new VirtualTimeScheduler(), new Subject()];
  const seen = observe(source.pipe(toKouplelessReports({ scheduler, timeoutMs: 60_000 })));
  return (events) => {
    for (const event of events) source.next(event);
    scheduler.flush();
    return seen.values.at(-1);
  };
}

test("on an endless stream a release times out with what it awaited, and can still get there", () => {
  const after = endless();
  const events = history(beta);
  const late = after(events.slice(0, 5));
  expect([late.outcome, late.operations.find(({ status }) => status === "Failed")]).toMatchObject([
    "Failed",
    { reason: "Timeout", message: expect.stringContaining("confirmBatchNum") },
  ]);
  expect(after(events.slice(5)).outcome).toBe("Succeeded");
});

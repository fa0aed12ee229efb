import { describe, expect, test } from "vitest";
import {
  announced,
  apply,
  applyAndWait,
  error,
  finished,
  group,
  id,
  prune,
  remove,
  run,
  second,
  started,
  status,
  timed,
  wait,
} from "../support/events.js";
import { finalOf, onObjects, reportsOf, summary } from "../support/reports.js";

const states = (report) => summary(report).map((it) => it.replace(" deployment/", " "));

test.each([
  [apply("a", "Created"), "Create Completed"],
  [apply("a", "Configured"), "Update Completed"],
  [apply("a", "ServersideApplied"), "Apply Completed"],
  [apply("a", "Unchanged"), "NoOp Completed Unchanged"],
  [apply("a", "ApplyUnspecified", ""), "Apply Failed Error"],
  [apply("a", "Skipped", 'annotation prevents apply ("mutation": "ignore")'), "NoOp Completed Skipped"],
  [apply("a", "Skipped", "dependency scheduled for delete: shop_b_apps_Deployment"), "NoOp Completed Refused"],
  [
    apply("a", "Skipped", "dependency apply reconcile timeout: shop_b_apps_Deployment"),
    "Apply Canceled DependencyFailed",
  ],
  [prune("a", "Pruned"), "Delete Completed"],
  [prune("a", "PruneUnspecified", "no"), "Delete Failed Error"],
  [prune("a", "PruneSkipped"), "NoOp Completed Skipped"],
  [{ ...prune("a", "PruneSkipped"), reason: 'namespace still in use (namespace: "shop")' }, "NoOp Completed Refused"],
  [
    prune("a", "Skipped", "inventory policy prevented actuation (strategy: Delete, status: NoMatch)"),
    "NoOp Completed Skipped",
  ],
  [remove("a", "Deleted"), "Delete Completed"],
  [remove("a", "DeleteSkipped"), "NoOp Completed Skipped"],
  [
    remove("a", "Skipped", "dependent delete actuation failed: shop_b_apps_Deployment"),
    "Delete Canceled DependencyFailed",
  ],
])("%o is %s", (event, state) => expect(states(finalOf([event]))).toEqual([`${state} a`]));

test("the first report is the whole plan: chained stages, with each wait after its object's own operation", () => {
  const [first] = reportsOf(announced(applyAndWait("web")));
  const stage = (name, edge) => `noop/1/0/stage/${name}/${edge}`;
  const [applyId, trackId] = ["apply", "track-readiness"].map((type) => `${type}/1/0/shop:apps:Deployment:web`);
  expect(first).toMatchObject({ planned: true, outcome: "Running", counts: { total: 2, pending: 2 } });
  expect(first.operations.slice(3, 9).map(({ id, dependsOn }) => [id, dependsOn])).toEqual([
    [stage("apply-0", "start"), [stage("inventory-add-0", "end")]],
    [applyId, [stage("apply-0", "start")]],
    [stage("apply-0", "end"), [applyId]],
    [stage("wait-0", "start"), [stage("apply-0", "end")]],
    [trackId, [stage("wait-0", "start"), applyId]],
    [stage("wait-0", "end"), [trackId]],
  ]);
});

test("inventory groups are release operations", () => {
  const releases = (events) =>
    finalOf(events)
      .operations.filter((it) => it.category === "release")
      .map((it) => `${it.type} ${it.status}`);
  expect(releases(applyAndWait("web"))).toEqual(["CreateRelease Completed", "UpdateRelease Completed"]);
  expect(releases([...group("Delete", remove("web")), ...group("Inventory")])).toEqual(["DeleteRelease Completed"]);
  expect(
    releases([...group("Inventory"), error('task failed (action: "Inventory", name: "inventory-add-0"): no')]),
  ).toEqual(["CreateRelease Failed"]);
});

test("applies run one at a time, waits all at once, and each has its times", () => {
  const reports = reportsOf(timed(announced(applyAndWait("a", "b"))));
  const running = reports.map((it) =>
    onObjects(it)
      .filter(({ status }) => status === "Progressing")
      .map(({ name }) => name)
      .join(""),
  );
  expect(running.filter(Boolean)).toEqual(["a", "b", "ab", "b"]);
  expect(onObjects(reports.at(-1))[1]).toMatchObject({ startedAt: second(4), finishedAt: second(5) });
});

test("a later plan has a prefix, and follows the earlier one", () => {
  const { operations } = finalOf([...applyAndWait("web"), ...applyAndWait("web")]);
  const root = operations.findIndex(({ id }) => id.startsWith("2/"));
  expect(operations[root].dependsOn).toEqual([operations[root - 1].id]);
  expect(operations.slice(root).map(({ id }) => id)).toEqual(operations.slice(0, root).map(({ id }) => `2/${id}`));
});

test("blockedBy names the root of a chain", () => {
  const blocked = (name, cause) => group("Apply", apply(name, "Skipped", `dependency apply ${cause}_apps_Deployment`));
  const report = finalOf(
    run(
      group("Apply", apply("db")),
      group("Wait", wait("db", "Timeout")),
      blocked("api", "reconcile timeout: shop_db"),
      blocked("web", "actuation skipped: shop_api"),
    ),
  );
  const root = "track-readiness/1/0/shop:apps:Deployment:db";
  expect(onObjects(report).map(({ blockedBy }) => blockedBy)).toEqual([undefined, undefined, root, root]);
});

test("validation events wait for the plan, and an object named twice is one operation", () => {
  const invalid = (error) => ({ type: "validation", identifiers: [id("bad")], error });
  const reports = reportsOf([invalid("one"), invalid("two"), ...announced(applyAndWait("web"))]);
  expect(states(reports[0])).toEqual(["Apply Failed Invalid bad", "Apply Pending web", "TrackReadiness Pending web"]);
  expect(reports[0].operations[0].message).toBe("one\ntwo");
  expect(finalOf([invalid("one")]).outcome).toBe("Failed");
});

test("an Unchanged apply whose wait is skipped was blocked", () => {
  const report = finalOf(run(group("Apply", apply("a", "Unchanged")), group("Wait", wait("a", "Skipped"))));
  expect(states(report)[0]).toBe("Apply Canceled DependencyFailed a");
});

describe("with wait events", () => {
  const waiting = [...group("Inventory"), ...group("Apply", apply("a")), started("Wait")];

  test("a status only sets the message, and a repeat of it makes no report", () => {
    const reports = reportsOf([...waiting, status("a", "Current", "stale"), status("a", "Current", "stale")]);
    expect(onObjects(reports.at(-2))[1]).toMatchObject({ status: "Progressing", message: "stale" });
    expect(reports).toHaveLength(waiting.length + 2);
  });

  test("the last event before Finished decides, and keeps its message", () => {
    const events = [
      wait("a"),
      status("a", "InProgress", "0/1"),
      wait("a", "Pending"),
      wait("a", "Timeout"),
      finished("Wait"),
    ];
    const report = finalOf([...waiting, ...events, status("a", "Current", "1/1"), wait("a")]);
    expect(onObjects(report)[1]).toMatchObject({ status: "Failed", reason: "Timeout", message: "0/1" });
  });
});

describe("with no wait events, as in cli-utils v0.26.0", () => {
  const waited = [
    ...group("Inventory"),
    ...group("Apply", apply("a", "Created"), apply("b", "Created")),
    ...group("Wait", status("a", "Current")),
  ];
  const tracks = (...more) => states(finalOf([...waited, ...more])).slice(2);

  test("the run going on proves the wait", () =>
    expect(tracks(...group("Inventory"))).toEqual(["TrackReadiness Completed a", "TrackReadiness Completed b"]));

  test("a stream that stops proves nothing", () =>
    expect(tracks()).toEqual(["TrackReadiness Completed a", "TrackReadiness Failed Interrupted b"]));

  test("a timeout is carried by the objects that were not ready", () => {
    const timeout = error("timeout after 60 seconds waiting for 2 resources to reach condition AllCurrent");
    expect(tracks(timeout)).toEqual(["TrackReadiness Completed a", "TrackReadiness Failed Timeout b"]);
    expect(finalOf([...waited, timeout]).errors).toEqual([]);
  });
});

import { decodeApplierLog, fromApplier } from "kube-progress";
import { of } from "rxjs";
import { describe, expect, test } from "vitest";
import { collect, fixture, onObjects, replayed, summary } from "../support/reports.js";

const log = (...lines) => `${lines.join("\n")}\n`;
const decoded = (text, options) => collect(of(text).pipe(decodeApplierLog(options)));
const verdict = (...lines) => {
  const report = replayed(log(...lines));
  return [report.outcome, ...summary(report), ...report.errors];
};

describe("Go's JSON", () => {
  const goId = (Name) => ({ Namespace: "shop", Name, GroupKind: { Group: "apps", Kind: "Deployment" } });
  const Identifier = goId("web");
  const result = (record) => onObjects(collect(fromApplier([record])).at(-1))[0];

  test.each([
    [{ Type: 3, ApplyEvent: { Identifier, Operation: 3 } }, "NoOp Completed"],
    [{ Type: 3, ApplyEvent: { Identifier, Status: 3, Error: {} } }, "Apply Failed"],
    [{ Type: 3, ApplyEvent: { Identifier, Operation: 0, Error: {} } }, "Apply Failed"],
    [{ Type: "ApplyType", ApplyEvent: { Identifier, Operation: "Created", Error: null } }, "Create Completed"],
    [{ Type: "PruneType", PruneEvent: { Identifier, Status: "PruneSuccessful" } }, "Delete Completed"],
    [{ Type: 7, WaitEvent: { Identifier, Operation: 1 } }, "TrackReadiness Completed"],
    [{ Type: 7, WaitEvent: { Identifier, Status: "ReconcileTimeout" } }, "TrackReadiness Failed"],
  ])("%j is %s", (record, state) => expect(`${result(record).type} ${result(record).status}`).toBe(state));

  const relation = { Object: Identifier, Strategy: 0, Relationship: 1, Relation: goId("db") };
  test.each([
    [{ Annotation: "a", Value: "keep" }, "Skipped"],
    [{ UID: "1" }, "Skipped"],
    [{ Namespace: "shop" }, "Refused"],
    [{ Strategy: 0, Policy: 0, Status: 2 }, "Refused"],
    [{ Strategy: "Delete", Policy: 0, Status: 2 }, "Skipped"],
    [{ ...relation, RelationStrategy: 1 }, "Refused"],
    [
      { ...relation, RelationPhase: 1, RelationActuationStatus: "Succeeded", RelationReconcileStatus: 4 },
      "DependencyFailed",
    ],
  ])("a skip with %j is %s", (cause, reason) =>
    expect(result({ Type: 3, ApplyEvent: { Identifier, Status: 2, Error: cause } }).reason).toBe(reason),
  );

  test("takes only the version from an object's body", () => {
    const Resource = { apiVersion: "apps/v1", data: "canary" };
    const events = decoded(JSON.stringify({ Type: 3, ApplyEvent: { Identifier, Status: 1, Resource } }));
    expect(events[0].identifier.version).toBe("v1");
    expect(JSON.stringify(events)).not.toContain("canary");
  });

  test("v0.26.1's wait event times a group out, and the run goes on", () => {
    const late = { Identifier: { ...Identifier, Namespace: "a" }, Message: "0/1" };
    const timeout = { Timeout: 1e9, Condition: "AllCurrent", TimedOutResources: [late] };
    const marker = '"GroupName":"wait-0","Action":3,"Type":1';
    const lines = fixture("upstream/cli-utils-v0.26-update-prune.go.jsonl").split("\n");
    lines.splice(
      lines.findIndex((line) => line.includes(marker)),
      0,
      JSON.stringify({ Type: 7, WaitEvent: { GroupName: "wait-0", Error: timeout } }),
    );
    expect(verdict(...lines)).toEqual(
      expect.arrayContaining([
        "Failed",
        "TrackReadiness Failed Timeout deployment/web",
        "Delete Completed configmap/old",
      ]),
    );
  });
});

test("Go's String() form of v0.27 to v0.29", () => {
  const events = decoded(
    log(
      'Event{ ActionGroupEvent{ GroupName: "prune-0", Action: "PruneAction", Type: "Started" } }',
      'Event{ PruneEvent{ GroupName: "prune-0", Operation: "PruneSkipped", Identifier: "shop_a_b__ConfigMap", Reason: "say \\"\\u00e9\\", Error: x", Error: %!q(<nil>) } }',
    ),
  );
  expect(events).toMatchObject([
    { action: "Prune" },
    { identifier: { name: "a_b", group: "" }, reason: 'say "é", Error: x', error: undefined },
  ]);
});

describe("old kpt", () => {
  const totals = "1 resource(s) applied. 1 created, 0 unchanged, 0 configured, 0 failed";

  test("a dry run clears no failure", () => {
    const failed = ["service/a apply failed: no", totals.replace("0 failed", "1 failed")];
    expect(verdict(...failed, "service/a created (dry-run)", `${totals} (dry-run)`)[0]).toBe("Failed");
    expect(verdict(...failed, "service/a created", totals)[0]).toBe("Succeeded");
  });

  test("its timeout message names the objects, even where no wait was shown", () => {
    const timeout = [
      "Error: Timeout after 60 seconds waiting for 1 out of 2 resources to reach condition AllCurrent:",
      "",
      "Deployment/web InProgress Available: 1/3",
    ];
    expect(verdict("service/a created", "deployment.apps/web created", totals, ...timeout)).toEqual([
      "Failed",
      "Create Completed service/a",
      "Create Completed deployment/web",
      "TrackReadiness Completed service/a",
      "TrackReadiness Failed Timeout deployment/web",
    ]);
  });
});

describe("kubectl", () => {
  test.each([
    ['The Deployment "web" is invalid: \n* spec.a: Required\n* spec.b: Required', "Apply Failed Error deployment/web"],
    [
      'Error from server (Forbidden): error when creating "a.yaml": networkpolicies.networking.k8s.io "web" is forbidden: no',
      "Apply Failed Error networkpolicy/web",
    ],
    [
      'Error from server (NotFound): error when deleting "a.yaml": services "web" not found',
      "Delete Failed Error service/web",
    ],
    [
      'Error from server (NotFound): error when creating "a.yaml": namespaces "x" not found',
      expect.stringContaining('namespaces "x"'),
    ],
    [
      "The connection to the server localhost:8080 was refused - did you specify the right host or port?",
      expect.stringContaining("refused"),
    ],
  ])("%j fails", (error, what) => expect(verdict(error)).toEqual(["Failed", what]));

  test("a rollout that succeeds does not hide the apply's error", () => {
    expect(
      verdict(
        "deployment.apps/a created",
        'error: error validating "b.yaml": bad',
        'deployment "a" successfully rolled out',
      )[0],
    ).toBe("Failed");
  });

  test("a retry succeeds, however often it failed first", () => {
    const invalid = 'The Service "a" is invalid: spec.ports: Required value';
    expect(verdict(invalid, invalid, "service/a created")[0]).toBe("Succeeded");
  });

  test("waits that do not name their workload", () => {
    expect(
      verdict("Waiting for deployment spec update to be observed...", 'deployment "a" successfully rolled out'),
    ).toEqual(["Succeeded", "TrackReadiness Completed deployment/a"]);
    const stuck = [
      "statefulset.apps/db serverside-applied",
      "Waiting for 2 pods to be ready...",
      "error: timed out waiting for the condition",
    ];
    expect(verdict(...stuck)).toEqual([
      "Failed",
      "Apply Completed statefulset/db",
      "TrackReadiness Failed Timeout statefulset/db",
    ]);
  });

  const denied = 'Error from server (Forbidden): error when creating "a.yaml": deployments.apps is forbidden: no';
  const timedOut = "error: timed out waiting for the condition";
  test.each([
    ["an unprefixed error", ["service/a created", "The request is invalid: patch: no"], "Failed"],
    [
      "an error, then a retry",
      ["service/a created", denied, "service/a unchanged", "deployment.apps/a created"],
      "Succeeded",
    ],
    ["an error, then what may be another file", [denied, "deployment.apps/a created"], "Failed"],
    ["an error, then a clean-up", [denied, 'pod "smoke" deleted'], "Failed"],
    ["an error, then a dry run", [denied, "service/a created (dry run)"], "Failed"],
    [
      "a retry of what failed under another spelling",
      [
        'The Widget "w" is invalid: no',
        'The deployments "a" is invalid: no',
        "widget.example.com/w created",
        "deployment.apps/a created",
      ],
      "Succeeded",
    ],
    [
      "another group's kind of the same name",
      ['The Service "a" is invalid: no', "service.serving.knative.dev/a created"],
      "Failed",
    ],
    [
      "one unnamed wait times out, and another succeeds",
      ["Waiting for 1 pods to be ready...", timedOut, "partitioned roll out complete: 1 new pods have been updated..."],
      "Failed",
    ],
    [
      "an unnamed wait is retried",
      [
        "deployment.apps/a configured",
        "Waiting for deployment spec update to be observed...",
        timedOut,
        'deployment "a" successfully rolled out',
      ],
      "Succeeded",
    ],
    [
      "an error after the command's echo",
      ["deployment.apps/a configured", "+ kubectl -n shop rollout status deploy/a", timedOut],
      "Failed",
    ],
    [
      "an error after another command's echo",
      ["deployment.apps/a configured", "+ kubectl get pods", "error: boom"],
      "Succeeded",
    ],
  ])("%s", (_, lines, outcome) => expect(verdict(...lines)[0]).toBe(outcome));

  test("a rollout that fails and is tried again is two plans, and paths are not objects", () => {
    const lines = [
      'error: deployment "a" exceeded its progress deadline',
      "dist/app.js created",
      "origin/main deleted",
      'deployment "a" successfully rolled out',
    ];
    expect(verdict(...lines)).toEqual([
      "Succeeded",
      "TrackReadiness Failed Error deployment/a",
      "TrackReadiness Completed deployment/a",
    ]);
  });

  test("same-named objects stay apart, and a dry run is its own plan", () => {
    const report = replayed(log("service/a created (dry run)", "service/a created", "service/a unchanged"));
    expect(onObjects(report).map(({ id }) => id)).toEqual([
      "apply/1/0/::Service:a",
      "2/apply/1/0/::Service:a",
      "2/apply/1/1/::Service:a",
    ]);
  });
});

describe("Config Sync", () => {
  const timedOut = fixture("composed/config-sync-timeout.txt");
  const klog = (message) => `I0312 09:00:00.000123       1 applier.go:500] ${message}`;
  const ready = timedOut.replace(
    /Succeeded \(1\): \[(.*?)\],(.*)Timeout \(1\): \[(.*)\]/,
    "Succeeded (2): [$1, $3],$2Timeout (0)",
  );

  test("many runs are consecutive plans", () => {
    const report = replayed(timedOut + ready + ready);
    expect([report.outcome, report.counts.total]).toEqual(["Succeeded", 12]);
  });

  test("v1.14 has real newlines, and a log viewer may drop klog's header", () => {
    expect(verdict(timedOut.replaceAll("\\n", "\n").replaceAll("applier.go", "kpt_applier.go"))).toEqual(
      verdict(timedOut),
    );
    expect(verdict(timedOut.replace(/^.*?\] /gm, ""))).toEqual(verdict(timedOut));
  });

  test("at raised verbosity an event's own cause outlives the closing lines", () => {
    const failure = klog(
      'ApplyEvent{ GroupName: "apply-0", Status: "Failed", Identifier: "shop_web_apps_Deployment", Error: "quota" }',
    );
    const report = replayed(timedOut.replace(/"apply-0", Action: "Apply", Type: "Started" }\n/, `$&${failure}\n`));
    expect(onObjects(report)[1]).toMatchObject({ status: "Failed", message: "quota" });
  });

  test("a run that fails before its plan, or that says it failed, is Failed", () => {
    expect(verdict(ready, klog("Applier starting..."), klog('ErrorEvent{ Err: "no inventory" }')).at(-1)).toBe(
      "no inventory",
    );
    expect(verdict(ready.replace("Applier succeeded", "Applier failed: KNV2009: conflict")).at(-1)).toBe(
      "KNV2009: conflict",
    );
  });
});

test("a prefix's time becomes the event's, unless it has no zone or the event has its own", () => {
  const times = decoded(
    log(
      "2026-01-05T18:30:20.4092408Z service/a created",
      "[2026-01-05 18:30:21+0100] service/b created",
      "2026/01/05 18:30:22 service/c created",
      '2026-01-05T18:30:23Z {"action":"Apply","status":"Started","timestamp":"2020-01-01T00:00:00Z","type":"group"}',
      '{"action":"Apply","status":"Finished","timestamp":"2020-02-31T00:00:00Z","type":"group","future":1}',
    ),
  ).map(({ time }) => time);
  expect(times).toEqual([
    "2026-01-05T18:30:20.409Z",
    "2026-01-05T18:30:21+01:00",
    undefined,
    "2020-01-01T00:00:00Z",
    undefined,
  ]);
});

test.each([
  '{"group":"","kind":"Service","name":"a","namespace":"","status":"Exploded","type":"apply"}',
  '{"group":"","kind":"Service","name":"a","namespace":"","timestamp":"2026-01-01T00:00:00Z","type":"teleport"}',
  '{"group":"","kind":"Service","na',
  '{"Type":12,"InitEvent":{}}',
  'ApplyEvent{ GroupName: "apply-0", Status: "Succ',
  "service/a apply exploded",
])("%s is malformed: a warning names its line, and the run is not vouched for", (line) => {
  const warnings = [];
  const report = replayed(fixture("recorded/install.txt").replace("apply phase started\n", `$&${line}\n`), {
    onWarning: (it) => warnings.push(it),
  });
  expect(warnings).toMatchObject([{ line: 4 }]);
  expect([report.outcome, report.counts.completed]).toEqual(["Incomplete", 24]);
});

test("format forces one dialect", () => {
  const both = fixture("composed/go-string.txt") + fixture("recorded/kubectl-delete.txt");
  expect(new Set(decoded(both, { format: "kubectl" }).map(({ type }) => type))).toEqual(new Set(["delete"]));
  expect(() => decoded(both, { format: "kapp" })).toThrow(/unknown format "kapp"/);
});

test("an RBAC object that is reconciled is kubectl's work, unless old kpt has applied it", () => {
  const role = "role.rbac.authorization.k8s.io/reader";
  const reconciled = [`${role} reconciled`, "\treconciliation required create"];
  for (const echo of [[], ["+ kubectl auth reconcile -f role.yaml"]])
    expect(verdict(...echo, ...reconciled)).toEqual(["Succeeded", "Apply Completed role/reader"]);
  expect(verdict(`${role} created`, `${role} reconciled`)).toContain("TrackReadiness Completed role/reader");
});

import fc from "fast-check";
import { toMaestroReports } from "kube-progress/maestro";
import { concat, from, NEVER, Subject, VirtualTimeScheduler } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { cli } from "../support/cli.js";
import { seeded } from "../support/generated.js";
import {
  bundle,
  bundleDeletion,
  bundleStatus,
  content,
  deleted,
  deletion,
  manifest,
  READY,
  reconciled,
  rejected,
  STARTING,
} from "../support/maestro.js";
import { collect, expectSoundReports, observe, onObjects, summary } from "../support/reports.js";

const reportsOf = (messages, options) => expectSoundReports(from(messages).pipe(toMaestroReports(options)));
const states = (report) => [report.outcome, ...summary(report).map((it) => it.replace(/ \S+$/, ""))].join(", ");
const APPLIED = "Apply Completed, TrackReadiness Completed";
const UNANSWERED = "Apply Failed Interrupted, TrackReadiness Canceled";
const SUPERSEDED = "Apply Canceled Superseded, TrackReadiness Canceled Superseded";
const empty = (leaf) => ({ topic: `v1/edge-1/a/${leaf}`, payload: new Uint8Array() });
const born = (year, at) => ({ creationTimestamp: `${year}-01-01T00:00:00Z`, at });

test.each([
  ["ready", [content("a", 1), reconciled("a", "1", STARTING), reconciled("a", 1)], `Succeeded, ${APPLIED}`],
  [
    "applied is not ready",
    [content("a", 1), reconciled("a", 1, STARTING)],
    "Incomplete, Apply Completed, TrackReadiness Failed Interrupted",
  ],
  [
    "ready can regress",
    [content("a", 1), reconciled("a", 1), reconciled("a", 1, STARTING)],
    "Incomplete, Apply Completed, TrackReadiness Failed Interrupted",
  ],
  ["rejected", [content("a", 1), rejected("a", 1)], "Failed, Apply Failed Error, TrackReadiness Canceled Skipped"],
  [
    "rejected, then applied",
    [content("a", 1), rejected("a", 1), reconciled("a", 1)],
    `Succeeded, Apply Failed Error, TrackReadiness Canceled Skipped, ${APPLIED}`,
  ],
  [
    "a failure stands until a newer generation succeeds",
    [content("a", 1), rejected("a", 1), content("a", 3)],
    `Failed, Apply Failed Error, TrackReadiness Canceled Skipped, ${UNANSWERED}`,
  ],
  ["a status with no content", [reconciled("a", 1)], "Incomplete"],
  ["a status ahead of its content", [reconciled("a", 1), content("a", 1)], `Succeeded, ${APPLIED}`],
  [
    "a stale status",
    [content("a", 1), content("a", 3), reconciled("a", 1), rejected("a", 1)],
    `Incomplete, ${SUPERSEDED}, ${UNANSWERED}`,
  ],
  [
    "two statuses swapped",
    [content("a", 1), reconciled("a", 1, READY, { at: 5 }), reconciled("a", 1, STARTING)],
    `Succeeded, ${APPLIED}`,
  ],
  [
    "old content replayed",
    [content("a", 1), content("a", 3), reconciled("a", 1), content("a", 1)],
    `Incomplete, ${SUPERSEDED}, ${SUPERSEDED}, ${UNANSWERED}`,
  ],
  ["empty payloads", [content("a", 1), empty("content"), reconciled("a", 1), empty("status")], `Succeeded, ${APPLIED}`],
  [
    "two UIDs for one object",
    [content("a", 1), content("b", 1, manifest("a")), rejected("a", 1), reconciled("b", 1)],
    `Succeeded, ${SUPERSEDED}, ${APPLIED}`,
  ],
  [
    "a blocked deletion",
    [deletion("a", 3), deleted("a", 3, "False")],
    "Incomplete, Delete Completed, TrackAbsence Failed Interrupted",
  ],
  [
    "a deletion under the apply's id",
    [content("a", 1), deletion("a", 1), deleted("a", 1)],
    `Succeeded, ${SUPERSEDED}, Delete Completed, TrackAbsence Completed`,
  ],
  [
    "Reconciled confirms no deletion",
    [deletion("a", 1), reconciled("a", 1, null)],
    "Incomplete, Delete Failed Interrupted, TrackAbsence Canceled",
  ],
  [
    "a retained Deleted confirms no later deletion",
    [deleted("a", 1), content("a", 1), deletion("a", 1)],
    `Incomplete, ${SUPERSEDED}, Delete Failed Interrupted, TrackAbsence Canceled`,
  ],
  [
    "made anew",
    [content("a", 1), reconciled("a", 1, READY, born(2020, 0)), reconciled("a", 1, READY, born(2021, 1))],
    `Succeeded, ${APPLIED}, Recreate Completed, TrackReadiness Completed`,
  ],
  [
    "any topic prefix",
    [content("a", 1), reconciled("a", 1)].map((it) => ({ ...it, topic: it.topic.replace("v1", "") })),
    `Succeeded, ${APPLIED}`,
  ],
])("%s", (_, messages, expected) => expect(states(reportsOf(messages).at(-1))).toBe(expected));

test("a duplicate makes no report", () => {
  const once = [content("a", 1), reconciled("a", 1)];
  expect(reportsOf([...once, content("a", "1"), reconciled("a", 1, READY, { at: 9 })])).toEqual(reportsOf(once));
});

test("repeating a message straight away, or a status before its content, changes no verdict", () => {
  const answers = fc.array(fc.constantFrom("ready", "starting", "rejected", "failing"), { maxLength: 3 });
  const generation = fc.record({ uid: fc.constantFrom("a", "b"), deleting: fc.boolean(), answers, early: fc.nat(3) });
  const failing = { conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }] };
  fc.assert(
    fc.property(
      fc.array(generation, { minLength: 1, maxLength: 5 }),
      fc.array(fc.boolean(), { minLength: 1 }),
      (generations, repeats) => {
        const exchanges = generations.map(({ uid, deleting, answers, early }, id) => {
          const answer = (kind) => {
            if (deleting) return deleted(uid, id, kind === "ready" ? "True" : "False");
            return kind === "rejected"
              ? rejected(uid, id)
              : reconciled(uid, id, { ready: READY, starting: STARTING, failing }[kind]);
          };
          const statuses = answers.map(answer);
          const request = (deleting ? deletion : content)(uid, id);
          return { inOrder: [request, ...statuses], swapped: statuses.toSpliced(early, 0, request) };
        });
        const verdict = (messages) => reportsOf(messages).at(-1).outcome;
        const inOrder = exchanges.flatMap((it) => it.inOrder);
        expect(verdict(inOrder.flatMap((it, i) => (repeats[i % repeats.length] ? [it, it] : [it])))).toBe(
          verdict(inOrder),
        );
        expect(verdict(exchanges.flatMap((it) => it.swapped))).toBe(verdict(inOrder));
      },
    ),
    seeded(400),
  );
});

test("held statuses are bounded: the oldest go first", () => {
  const held = Array.from({ length: 10_001 }, (_, i) => reconciled(`n${i}`, 1));
  const verdict = (uid) => collect(from([...held, content(uid, 1)]).pipe(toMaestroReports())).at(-1).outcome;
  expect([verdict("n0"), verdict("n1")]).toEqual(["Incomplete", "Succeeded"]);
});

test.each([
  [{ topic: "v1/edge-1/b/content", payload: '{"content":{"stringData":"canary' }, /unreadable Maestro message/],
  [content("b", 1, { kind: "Secret", stringData: "canary" }), /content.apiVersion/],
  [{ ...bundle(1), properties: undefined }, /without its MQTT 5 properties/],
  [{ ...content("b", 1), topic: "v1/edge-2/b/content" }, /only the consumer edge-1 is followed, not edge-2/],
])("what cannot be followed is warned of, quotes no content, and spoils success (%#)", (message, complaint) => {
  const onWarning = vi.fn();
  expect(reportsOf([content("a", 1), message, reconciled("a", 1)], { onWarning }).at(-1).outcome).toBe("Incomplete");
  expect(onWarning.mock.calls).toEqual([[{ line: 2, message: expect.stringMatching(complaint) }]]);
  expect(JSON.stringify(onWarning.mock.calls)).not.toContain("canary");
});

describe("readiness", () => {
  const is = (type, status = "True", reason = undefined) => ({ conditions: [{ type, status, reason }] });
  const set = {
    replicas: 2,
    readyReplicas: 2,
    currentReplicas: 2,
    updatedReplicas: 1,
    currentRevision: "a",
    updateRevision: "b",
  };
  const daemons = {
    observedGeneration: 1,
    desiredNumberScheduled: 2,
    currentNumberScheduled: 2,
    updatedNumberScheduled: 2,
    numberAvailable: 2,
  };
  test.each([
    ["apps/v1 Deployment", {}, READY, "Completed"],
    ["apps/v1 Deployment", { replicas: 1 }, READY, "Progressing"],
    ["apps/v1 Deployment", {}, { ...READY, observedGeneration: 0 }, "Progressing"],
    ["apps/v1 Deployment", {}, { ...READY, ...is("Available") }, "Progressing"],
    ["apps/v1 Deployment", {}, is("Progressing", "False", "ProgressDeadlineExceeded"), "Failed"],
    ["apps/v1 StatefulSet", { replicas: 2 }, set, "Progressing"],
    ["apps/v1 StatefulSet", { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } }, set, "Completed"],
    ["apps/v1 StatefulSet", { updateStrategy: { type: "OnDelete" } }, {}, "Progressing"],
    ["apps/v1 DaemonSet", {}, null, "Progressing"],
    ["apps/v1 DaemonSet", {}, { ...daemons, numberReady: 2 }, "Completed"],
    [
      "apps/v1 ReplicaSet",
      { replicas: 2 },
      { ...READY, fullyLabeledReplicas: 2, ...is("ReplicaFailure") },
      "Progressing",
    ],
    ["v1 Pod", {}, { phase: "Running", ...is("Ready") }, "Completed"],
    ["v1 Pod", {}, { phase: "Failed" }, "Failed"],
    [
      "v1 Pod",
      {},
      { phase: "Running", containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] },
      "Progressing",
    ],
    ["v1 Pod", {}, { phase: "Pending", ...is("PodScheduled", "False", "Unschedulable") }, "Progressing"],
    ["batch/v1 Job", {}, { startTime: "2026-01-01T00:00:00Z" }, "Progressing"],
    ["batch/v1 Job", {}, is("Failed"), "Failed"],
    ["batch/v1 Job", { suspend: true }, is("Suspended"), "Completed"],
    ["v1 PersistentVolumeClaim", {}, { phase: "Lost" }, "Failed"],
    ["v1 Service", { type: "LoadBalancer" }, { loadBalancer: {} }, "Progressing"],
    ["v1 Service", { type: "LoadBalancer" }, { loadBalancer: { ingress: [{}] } }, "Completed"],
    ["apiextensions.k8s.io/v1 CustomResourceDefinition", {}, is("Established", "False", "Installing"), "Progressing"],
    ["apiextensions.k8s.io/v1 CustomResourceDefinition", {}, is("NamesAccepted", "False"), "Failed"],
    ["v1 ConfigMap", undefined, null, "Completed"],
    ["example.com/v1 Widget", {}, is("Ready", "Unknown"), "Progressing"],
    ["example.com/v1 Widget", {}, is("Stalled"), "Failed"],
    ["example.com/v1 Widget", {}, { conditions: "none" }, "Progressing"],
  ])("%s %j with %j is %s", (type, spec, live, expected) => {
    const [apiVersion, kind] = type.split(" ");
    const messages = [
      content("a", 1, { ...manifest("a"), apiVersion, kind, spec }),
      reconciled("a", 1, live, { observedGeneration: 1, ...born(2020) }),
    ];
    expect(onObjects(reportsOf(messages).at(-2))[1].status).toBe(expected);
  });
});

describe("bundles", () => {
  const BOTH = `${APPLIED}, Apply Completed, TrackPresence Completed`;
  const NEITHER = `${UNANSWERED}, Apply Failed Interrupted, TrackPresence Canceled`;
  test.each([
    ["readiness by feedback, presence without", [bundle(1), bundleStatus(1)], `Succeeded, ${BOTH}`],
    [
      "one manifest fails",
      [bundle(1), bundleStatus(1, { secretApplied: "False" })],
      `Failed, ${APPLIED}, Apply Failed Error, TrackPresence Canceled Skipped`,
    ],
    [
      "conditions of an older version",
      [bundle(2), bundleStatus(2, { observedGeneration: 1 })],
      `Incomplete, ${NEITHER}`,
    ],
    [
      "sequence ids past 2^53",
      [bundle(1), bundleStatus(1, { sequence: 1n }), bundleStatus(1, { live: STARTING })],
      `Succeeded, ${BOTH}`,
    ],
    [
      "resyncs and older versions",
      [bundle(2), bundleStatus(2), bundle(2, "resync_response"), bundle(1), bundle(3, "resync_request")],
      `Succeeded, ${BOTH}`,
    ],
    [
      "the deletion of an unseen bundle",
      [bundleDeletion(1), bundleStatus(1, { also: ["Deleted"] })],
      "Succeeded, Delete Completed, TrackAbsence Completed",
    ],
  ])("%s", (_, messages, expected) => expect(states(reportsOf(messages).at(-1))).toBe(expected));

  test("each request is a release, and a deletion needs Deleted", () => {
    const messages = [
      bundle(1),
      bundle(2),
      bundleStatus(2),
      bundleDeletion(2),
      bundleStatus(2),
      bundleStatus(2, { also: ["Deleting"] }),
    ];
    expect(reportsOf(messages).at(-1).outcome).toBe("Incomplete");
    const { outcome, operations } = reportsOf([...messages, bundleStatus(2, { also: ["Deleted"] })]).at(-1);
    const releases = operations
      .filter(({ category }) => category === "release")
      .map(({ type, status }) => `${type} ${status}`);
    expect([outcome, ...releases]).toEqual([
      "Succeeded",
      "CreateRelease Canceled",
      "UpdateRelease Completed",
      "DeleteRelease Completed",
    ]);
  });

  const ofOther = (it) => ({ ...it, properties: { ...it.properties, "ce-resourceid": "other" } });
  const releasesOf = ({ outcome, operations }) => [
    outcome,
    ...operations.filter(({ category }) => category === "release").map(({ status }) => status),
  ];

  test("a bundle whose objects another has taken over is superseded", () => {
    const messages = [bundle(1), ofOther(bundle(1)), ofOther(bundleStatus(1))];
    expect(releasesOf(reportsOf(messages).at(-1))).toEqual(["Succeeded", "Canceled", "Completed"]);
  });

  test("a slow bundle's release follows its objects into a new plan", () => {
    const others = Array.from({ length: 1100 }, (_, i) => [content(`n${i}`, 1), reconciled(`n${i}`, 1)]).flat();
    const reports = collect(from([bundle(1), ...others, bundleStatus(1)]).pipe(toMaestroReports({ keepPlans: 2 })));
    expect(releasesOf(reports.at(-1))).toEqual(["Succeeded", "Completed"]);
  });

  test("structured CloudEvents replay from a file", async () => {
    const structured = ({ properties, payload }) => ({
      ...Object.fromEntries(Object.entries(properties).map(([name, value]) => [name.slice(3), value])),
      resourceversion: 1,
      data: JSON.parse(payload),
    });
    const input = [bundle(1), bundleStatus(1)].map((it) => JSON.stringify(structured(it), null, 2)).join("\n");
    expect(states(JSON.parse((await cli(["replay", "-o", "json"], { input })).out))).toBe(`Succeeded, ${BOTH}`);
  });
});

describe("on an endless stream", () => {
  function watch(options) {
    const [scheduler, messages] = [new VirtualTimeScheduler(), new Subject()];
    const seen = observe(messages.pipe(toMaestroReports({ scheduler, ...options })));
    return (...sent) => {
      for (const message of sent) messages.next(message);
      scheduler.flush();
      return seen.values.at(-1);
    };
  }

  test("the verdict waits for the expected work, is final, and later work is the next plan", () => {
    const after = watch({ expect: ["a", "Deployment/b"] });
    expect(after(content("a", 1), reconciled("a", 1)).outcome).toBe("Running");
    const verdict = after(content("b", 1), reconciled("b", 1));
    expect([verdict.outcome, after(reconciled("a", 1, STARTING)) === verdict]).toEqual(["Succeeded", true]);
    expect(onObjects(after(content("a", 3))).at(-1).id).toMatch(/^2\//);
  });

  test("silence times out, and a late success clears that", () => {
    const after = watch({ timeoutMs: 60_000 });
    const late = after(content("a", 1), content("b", 1), reconciled("b", 1, STARTING));
    expect(states(late)).toBe(
      "Failed, Apply Failed Timeout, TrackReadiness Canceled Skipped, Apply Completed, TrackReadiness Failed Timeout",
    );
    expect(onObjects(late)[3].message).toBe("Available: 1/2");
    expect(after(reconciled("a", 1), reconciled("b", 1)).outcome).toBe("Succeeded");
  });

  test("work that never comes times out", () => {
    expect(watch({ timeoutMs: 1, expect: 2 })(content("a", 1), reconciled("a", 1))).toMatchObject({
      outcome: "Failed",
      errors: [expect.stringContaining("1 of 2")],
    });
  });

  test.each([
    ["generations", (i) => [content("a", i), reconciled("a", i)], 20],
    ["objects", (i) => [content(`n${i}`, 1), reconciled(`n${i}`, 1)], 2100],
  ])("keepPlans bounds endless %s beside a stuck object and a standing failure", (_, exchange, bound) => {
    const messages = [
      content("stuck", 1),
      content("bad", 1),
      rejected("bad", 1),
      content("bad", 3),
      ...Array.from({ length: 5000 }, (_, i) => exchange(i)).flat(),
    ];
    const reports = observe(concat(messages, NEVER).pipe(toMaestroReports({ keepPlans: 1 }))).values;
    expect(Math.max(...reports.map(({ counts }) => counts.total))).toBeLessThan(bound);
    expect(summary(reports.at(-1))).toEqual(
      expect.arrayContaining(["Apply Failed Error deployment/bad", "Apply Progressing deployment/stuck"]),
    );
    const verdict = (...more) =>
      collect(from([...messages, reconciled("stuck", 1), ...more]).pipe(toMaestroReports({ keepPlans: 1 }))).at(-1)
        .outcome;
    expect([verdict(), verdict(reconciled("bad", 3))]).toEqual(["Failed", "Succeeded"]);
  });

  const comeAndGone = (count) =>
    Array.from({ length: count }, (_, i) => `n${i}`).flatMap((uid) => [
      content(uid, 1),
      reconciled(uid, 1),
      deletion(uid, 2),
      deleted(uid, 2),
    ]);

  test("keepPlans holds no more operations after 10,000 objects have come and gone than after 1,000", () => {
    const [few, many] = [1000, 10_000].map((count) => {
      const reports = collect(
        from([content("stuck", 1), ...comeAndGone(count)]).pipe(toMaestroReports({ keepPlans: 1 })),
      );
      expect(summary(reports.at(-2))).toContain("Apply Progressing deployment/stuck");
      return reports.reduce((most, { counts }) => Math.max(most, counts.total), 0);
    });
    expect(many).toBeLessThan(few * 1.1);
  });

  test("keepPlans knows a recent deletion that is sent again, and counts forgotten objects as seen", () => {
    const messages = [...comeAndGone(1500), deletion("n1400", 2)];
    expect(collect(from(messages).pipe(toMaestroReports({ keepPlans: 1, expect: 1500 }))).at(-1).outcome).toBe(
      "Succeeded",
    );
  });
});

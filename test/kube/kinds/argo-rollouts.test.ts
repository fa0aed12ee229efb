/** What Argo Rollouts' controller wrote, played in virtual time. Some cases edit a recording into a variant. */
import { healthOf } from "kube-progress";
import { checkStatus } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test } from "vitest";
import { shellLineOf, undoCommands } from "../../../src/report/next-steps.js";
import { scratch } from "../../support/cli.js";
import { dumpAt, objectsAt, playedStatus, recording } from "../../support/played.js";
import { waitOn } from "../../support/pods.js";

/** The moment at which the new template has been applied, and the controller has not yet written it back. */
const appliedAt = (events) =>
  events.find(({ object }) => object.kind === "Rollout" && object.metadata.generation === 3).ms;

async function follow(events, options) {
  const { namespace } = events[0].object.metadata;
  const run = await playedStatus(events, { objects: ["rollout/web"], namespace, start: appliedAt(events), ...options });
  const wait = waitOn(run.report, "web");
  return { ...run, wait, state: `${run.report.outcome} ${wait.reason ?? wait.status}` };
}

function edited(events, edits) {
  for (const { object, ms } of events) edits[object.kind]?.(object, ms);
  return events;
}

const isCanary = ({ metadata }) => metadata.name.startsWith("web-8498cd4ffc");

test("a timed pause is waited out, and the report says what went out", async () => {
  const { state, wait, endedAt, report } = await follow(recording("rollout-good"));
  expect([state, report.warnings]).toEqual(["Succeeded Completed", undefined]);
  expect(endedAt).toBeGreaterThan(18_279);
  expect(wait.rollout).toMatchObject({
    ...{ revision: 2, previous: 1 },
    images: [{ container: "app", from: "example.com/shop/web:1.0", to: "example.com/shop/web:1.1" }],
  });
});

test.each([
  [{ cpu: 0.5, memory: "1024Mi" }, "Succeeded Completed"],
  [{ cpu: "600m", memory: "1Gi" }, "Incomplete Interrupted"],
])("limits of %j that are written back as 500m and 1Gi give %s", async (given, expected) => {
  const events = edited(recording("rollout-good"), {
    Rollout({ metadata, spec }) {
      const written = { resources: { limits: { cpu: "500m", memory: "1Gi" } } };
      const applied = { resources: { limits: given }, env: [], stdin: false };
      Object.assign(spec.template.spec.containers[0], metadata.generation === 3 ? applied : written);
    },
  });
  expect((await follow(events)).state).toBe(expected);
});

describe("a pause", () => {
  const pausedBy = (reason, spec) =>
    edited(recording("rollout-paused"), {
      Rollout(it) {
        Object.assign(it.spec, spec);
        for (const condition of it.status.pauseConditions ?? []) condition.reason = reason;
      },
    });
  const timed = { canary: { steps: [{ setWeight: 50 }, { pause: { duration: "1h" } }] } };

  test.each([
    ["CanaryPauseStep", {}, "paused at step 2 of 2, and awaits promotion"],
    [
      "BlueGreenPause",
      { strategy: { blueGreen: { autoPromotionEnabled: false } } },
      "preview up, and awaits promotion",
    ],
    ["InconclusiveAnalysisRun", { strategy: timed }, "InconclusiveAnalysisRun"],
    ["CanaryPauseStep", { strategy: timed, paused: true }, "until someone resumes it"],
  ])("by %s with %j is held after a while", async (reason, spec, says) => {
    const { state, wait, endedAt } = await follow(pausedBy(reason, spec));
    expect([state, wait.message]).toEqual(["Incomplete Held", expect.stringContaining(says)]);
    expect(Math.abs(endedAt - 8877 - 15_000)).toBeLessThan(2000);
  });

  test.each([
    ["CanaryPauseStep", timed],
    ["BlueGreenPause", { blueGreen: { autoPromotionSeconds: 3600 } }],
  ])("by %s that ends by itself is not held", async (reason, strategy) => {
    expect((await follow(pausedBy(reason, { strategy }), { timeoutMs: 60_000 })).state).toBe("Failed Timeout");
  });

  test("of a canary that cannot start fails with the pod's cause", async () => {
    const events = edited(recording("rollout-paused"), {
      Pod(pod) {
        const state = { waiting: { reason: "InvalidImageName", message: "no such name" } };
        if (isCanary(pod)) pod.status = { phase: "Pending", containerStatuses: [{ name: "app", state }] };
      },
    });
    const { report, wait } = await follow(events, { start: 9100 });
    expect([report.outcome, wait.cause.reason]).toEqual(["Failed", "InvalidImageName"]);
  });

  test("of one that is fully promoted is only a warning", () => {
    const object = objectsAt(recording("rollout-good")).find(({ kind }) => kind === "Rollout");
    const paused = { ...object, spec: { ...object.spec, paused: true }, status: { ...object.status, phase: "Paused" } };
    expect(healthOf(paused)).toMatchObject({ state: "Ready", message: "It is paused" });
  });
});

describe("a failed analysis", () => {
  test("aborts it, and the cause goes down to the Job's pod", async () => {
    const { state, wait, endedAt } = await follow(recording("rollout-analysis-fails"));
    expect([state, endedAt >= 16_595]).toEqual(["Failed Error", true]);
    expect(wait.cause).toMatchObject({
      reason: "RolloutAborted",
      message: expect.stringMatching(/Metric "smoke" assessed Failed.*BackoffLimitExceeded.*exit/),
      object: expect.stringMatching(/^Pod .*\.smoke\.1-/),
    });
    expect(shellLineOf(undoCommands(wait))).toBe(
      "kubectl-argo-rollouts --context prod -n rollout-analysis-fails undo web --to-revision 1",
    );
  });

  test("of a metric says what was measured", async () => {
    const events = edited(recording("rollout-analysis-fails"), {
      AnalysisRun({ status }) {
        for (const it of status.metricResults ?? []) it.measurements = [{ phase: it.phase, value: "[0.31]" }];
      },
    });
    expect((await follow(events)).wait.cause.message).toMatch(/; metric smoke: measured \[0.31\]$/);
  });

  test("is told without the right to read AnalysisRuns", async () => {
    const refusal = (path) => (path.includes("analysisruns") ? 403 : undefined);
    const { state, wait, report } = await follow(recording("rollout-analysis-fails"), { refusal });
    expect([state, wait.cause.reason]).toEqual(["Failed Error", "RolloutAborted"]);
    expect(report.warnings.join()).toContain("cannot watch AnalysisRuns");
  });

  test("Job does not end the wait while the Rollout goes on", async () => {
    const events = recording("rollout-analysis-fails").filter(({ ms }) => ms < 16_100);
    expect((await follow(events, { timeoutMs: 60_000 })).state).toBe("Failed Timeout");
  });
});

test("an undo by someone else is RolledBack, although it ends Healthy", async () => {
  expect((await follow(recording("rollout-undone"))).state).toBe("Failed RolledBack");
});

describe("with a workloadRef", () => {
  /** Moves the template to a Deployment, whose changes the Rollout's status follows. */
  const referring = (name) =>
    recording(name).flatMap((event) => {
      const { kind, metadata, spec, status } = event.object;
      if (kind !== "Rollout") return event;
      // The controller's own writes, which are every second one, go to the Rollout alone.
      const generationOf = (it) => Math.ceil(it / 2);
      const generation = generationOf(metadata.generation);
      const deployment = {
        ...{ apiVersion: "apps/v1", kind: "Deployment", status: { observedGeneration: generation } },
        metadata: { name: "lender", namespace: metadata.namespace, uid: "lender", generation },
        spec: { replicas: 0, template: structuredClone(spec.template) },
      };
      deployment.spec.template.spec.containers[0].resources = {};
      Object.assign(spec, { template: undefined, workloadRef: { kind: "Deployment", name: "lender" } });
      status.workloadObservedGeneration = `${generationOf(status.observedGeneration)}`;
      status.observedGeneration = `${metadata.generation}`;
      return [{ ...event, object: deployment }, event];
    });

  test("the old status does not count once the Deployment has changed", async () => {
    const { state, wait, endedAt } = await follow(referring("rollout-good"), { settleMs: 0 });
    expect([state, wait.rollout.revision, endedAt >= 18_279]).toEqual(["Succeeded Completed", 2, true]);
  });

  test("an undo of the Deployment is noticed", async () => {
    expect((await follow(referring("rollout-undone"))).state).toBe("Failed RolledBack");
  });
});

test.each([
  ["rollout-good", 10_000, "Incomplete", "goes on by itself"],
  ["rollout-good", Infinity, "Succeeded", ""],
  ["rollout-paused", Infinity, "Incomplete", "awaits promotion"],
  ["rollout-analysis-fails", Infinity, "Failed", "BackoffLimitExceeded"],
])("a dump of %s at %d ms is %s", async (name, moment, outcome, says) => {
  const report = await lastValueFrom(checkStatus({ from: scratch()("dump.json", dumpAt(recording(name), moment)) }));
  const waits = report.operations.filter(({ category }) => category === "track");
  expect([report.outcome, waits.map(({ Kind }) => Kind)]).toEqual([outcome, ["Rollout"]]);
  expect(waits[0].cause?.message ?? waits[0].message ?? "").toContain(says);
});

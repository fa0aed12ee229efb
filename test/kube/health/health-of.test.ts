import fc from "fast-check";
import { load } from "js-yaml";
import { healthOf } from "kube-progress";
import { checkStatus } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test } from "vitest";
import { KINDS } from "../../../src/kube/kinds/index.js";
import { OPERATORS } from "../../../src/kube/kinds/operators.js";
import { scratch } from "../../support/cli.js";
import { readPage } from "../../support/docs.js";
import { seeded } from "../../support/generated.js";
import { fixture } from "../../support/reports.js";

function objectOf({ type = "example.com Widget", kind = type.split(" ")[1], annotations, spec, status, conditions }) {
  const written = conditions?.map(([type, status, reason, message, rest]) => ({
    ...{ type, status, reason, message },
    ...rest,
  }));
  return {
    apiVersion: `${type.split(" ")[0]}/v1`,
    kind,
    metadata: { name: "web", namespace: "shop", uid: "1", generation: 2, annotations },
    spec,
    status: written ? { ...status, conditions: written } : status,
  };
}

/** What `status` finds wrong with it. */
async function causeOf(object) {
  const from = scratch()("dump.json", JSON.stringify(object));
  const objects = [`${object.kind}.${object.apiVersion.split("/")[0]}/web`];
  const { operations } = await lastValueFrom(checkStatus({ from, objects }));
  return operations.find(({ category }) => category === "track").cause;
}

describe.each(["conventions", "kinds"])("%s", (file) => {
  test.each(Object.entries(load(fixture(`health/${file}.yaml`))))("%s", async (_, { is, says, ...shape }) => {
    const object = objectOf(shape);
    const { state, reason, message } = healthOf(object);
    const cause = await causeOf(object);
    expect(cause ? `${state} trouble` : state).toBe(is);
    for (const told of says ? [{ reason, message }, cause ?? []].flat() : [])
      expect(`${told.reason}: ${told.message}`).toContain(says);
  });
});

const STALE = fixture("health/stale.jsonl")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const STATES = { Healthy: ["Ready"], Progressing: ["Progressing"], Degraded: ["Failed", "Progressing"] };

test.each(STALE)("$file is $is", ({ is, object }) => expect(STATES[is]).toContain(healthOf(object).state));

test.each([
  ["pod-resize-infeasible", "Failed Infeasible"],
  ["knative-revision-failed", "Failed RevisionFailed"],
  ["job-kueue-queued", "Progressing Queued"],
  ["route-one-parent-missing", "Progressing ParentPending"],
])("%s is %s", (name, expected) => {
  const { state, reason } = healthOf(STALE.find(({ file }) => file === name).object);
  expect(`${state} ${reason}`).toBe(expected);
});

test.each([
  [{ currentPods: 1, readyPods: 3 }, 0, "Incomplete"],
  [{ currentPods: 3, readyPods: 2 }, 0, "Incomplete"],
  [{ currentPods: 3, readyPods: 3 }, 0, "Succeeded"],
  [{ currentPods: 3, readyPods: 3 }, 5, "Incomplete"],
])("a KafkaNodePool with brokers %j, whose set is %d minutes older, is %s", async (status, minutes, outcome) => {
  const pool = objectOf({
    type: "kafka.strimzi.io KafkaNodePool",
    spec: { replicas: 3 },
    status: { observedGeneration: 2 },
  });
  const set = objectOf({ type: "core.strimzi.io StrimziPodSet", status });
  const time = "2026-01-01T10:05:00Z";
  Object.assign(pool.metadata, {
    labels: { "strimzi.io/cluster": "bus" },
    managedFields: [{ time }, { time, subresource: "status" }],
  });
  Object.assign(set.metadata, { name: "bus-web", uid: "2", creationTimestamp: `2026-01-01T10:0${5 - minutes}:00Z` });
  const from = scratch()("dump.json", JSON.stringify({ kind: "List", items: [pool, set] }));
  expect((await lastValueFrom(checkStatus({ from }))).outcome).toBe(outcome);
});

test("a failure from before the spec was last written is not final", () => {
  const stateAt = (time) => {
    const object = objectOf({ status: { phase: "Failed" } });
    object.metadata.managedFields = [{ time: "2026-01-01T10:05:00Z" }, { time, subresource: "status" }];
    return healthOf(object).state;
  };
  expect([stateAt("2026-01-01T10:00:00Z"), stateAt("2026-01-01T10:06:00Z")]).toEqual(["Progressing", "Failed"]);
});

test.each([
  [{ apiVersion: "v1", kind: "ConfigMap" }, "Ready Ready"],
  [{ apiVersion: "apps/v1", kind: "Deployment", spec: { replicas: 2 } }, "Progressing Progressing"],
  [
    { apiVersion: "v1", kind: "Secret", metadata: { deletionTimestamp: "2026-01-01T10:00:00Z" } },
    "Progressing Terminating",
  ],
  [{ status: { phase: "Failed" } }, "Unknown NoKind"],
  [null, "Unknown NoKind"],
])("%j is %s", (object, expected) => {
  const { state, reason } = healthOf(object);
  expect(`${state} ${reason}`).toBe(expected);
});

test("a message has no secrets or control characters, and is bounded", () => {
  const said = `failed to reach postgres://app:hunter2@db/shop \x1b[31m${"and so on ".repeat(5000)}`;
  const { message } = healthOf(objectOf({ conditions: [["Ready", "False", "Error", said]] }));
  expect(message).toMatch(/^failed to reach postgres:.*@db\/shop and so on/);
  expect(message).not.toContain("hunter2");
  expect(Buffer.byteLength(message)).toBeLessThanOrEqual(8192);
});

describe("whatever the JSON", () => {
  const KEYS =
    `conditions type status reason message observedGeneration lastTransitionTime phase state health sync ready
    error replicas readyReplicas updatedReplicas parents template spec containerStatuses generation annotations
    managedFields operationState workloadObservedGeneration __proto__ constructor toString valueOf`.split(/\s+/);
  const word = fc.constantFrom("Ready", "True", "False", "Failed", "Degraded", "Stalled", "Running", "1", "");
  const { value, fields } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, word, fc.jsonValue({ maxDepth: 1 }), tie("fields"), tie("list")),
    list: fc.array(tie("value"), { maxLength: 3 }),
    fields: fc.array(fc.tuple(fc.constantFrom(...KEYS), tie("value")), { maxLength: 6 }).map(Object.fromEntries),
  }));
  const type = fc
    .oneof(fc.constantFrom(...KINDS), fc.constant({ group: "example.com", kind: "Widget" }))
    .map(({ group, kind }) => ({ apiVersion: group ? `${group}/v1` : "v1", kind }));
  const parts = fc.record({ metadata: value, spec: value, status: fc.oneof(fields, value) });
  const object = fc.tuple(type, parts).map(([type, parts]) => ({ ...type, ...parts }));

  test("there is an answer, which does not come from an error that was caught", () => {
    const property = fc.property(fc.oneof({ arbitrary: object, weight: 9 }, fc.jsonValue()), (json) => {
      expect(healthOf(json)).toEqual({
        state: expect.stringMatching(/^(?:Ready|Progressing|Failed|Unknown)$/),
        reason: expect.not.stringMatching(/^Unreadable$/),
        message: expect.any(String),
      });
    });
    fc.assert(property, seeded(3000));
  });

  test("nesting too deep for the stack does not throw", () => {
    const deep = JSON.parse(`${'{"spec":'.repeat(100_000)}1${"}".repeat(100_000)}`);
    expect(healthOf(objectOf({ status: deep })).state).toBe("Unknown");
    expect(healthOf(objectOf({ type: "apps Deployment", spec: { template: deep } })).state).not.toBe("Ready");
  });
});

test("the docs list the kinds that have a rule, and those that are only configuration", () => {
  const rows = [...readPage("docs/health.md").matchAll(/^\| `([a-z0-9.-]+\.[a-z]+)` \|(.*)\|(.*)\|$/gm)];
  const listed = rows.flatMap(([, group, ...columns]) =>
    columns.flatMap((kinds, column) => (kinds.match(/\w+/g) ?? []).map((kind) => `${group} ${kind} ${column === 0}`)),
  );
  expect(listed.sort()).toEqual(OPERATORS.map((it) => `${it.group} ${it.kind} ${!!it.isListed}`).sort());
});

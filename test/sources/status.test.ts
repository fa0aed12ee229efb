/** `status` on dumps. The live form is in `e2e/status.test.ts`. */
import { gzipSync } from "node:zlib";
import { dump } from "js-yaml";
import { InputError, summarize } from "kube-progress";
import { checkStatus } from "kube-progress/node";
import { asyncScheduler, lastValueFrom } from "rxjs";
import { describe, expect, test } from "vitest";
import { cli, scratch } from "../support/cli.js";
import { DUMPS, dumpOf } from "../support/dumps.js";
import { eventOn, web } from "../support/fake-api.js";
import { waitOn } from "../support/pods.js";
import { fixturePath } from "../support/reports.js";

const statusOf = (content, options) => lastValueFrom(checkStatus({ from: scratch()("dump", content), ...options }));
const listOf = (items) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
const judged = ({ operations }) =>
  operations
    .filter(({ category }) => category === "track")
    .map((it) => `${it.Kind} ${it.name} ${it.reason ?? it.status}`);
const versioned = (it) => ({ apiVersion: /^(?:Deployment|ReplicaSet)$/.test(it.kind) ? "apps/v1" : "v1", ...it });
const shop = (shape) => web(shape).map(versioned);

test.each(Object.entries(DUMPS))("%s", async (name, { outcome, object, mentions, never = [] }) => {
  const report = await lastValueFrom(checkStatus({ from: fixturePath(`dumps/${name}`) }));
  const causes = JSON.stringify(report.operations.flatMap((it) => (it.name === object && it.cause) || [])).replaceAll(
    '\\"',
    '"',
  );
  expect([report.outcome, causes === "[]"]).toEqual([outcome, outcome === "Succeeded"]);
  expect([mentions.filter((it) => !causes.includes(it)), never.filter((it) => causes.includes(it))]).toEqual([[], []]);
});

test("the time that a dump takes to read is not told as the length of a run", async () => {
  let time = Date.UTC(2026, 0, 1);
  const scheduler = { now: () => (time += 100), schedule: (...args) => asyncScheduler.schedule(...args) };
  const report = await statusOf(listOf(shop({ ready: true })), { scheduler });
  expect(summarize(report)).toMatchObject({ outcome: "Succeeded", durationMs: 0 });
});

describe("a dump", () => {
  const list = dumpOf("multi-attach.yaml");
  const crlf = dump(list).replaceAll("\n", "\r\n");
  const newEvent = ({ involvedObject, message, lastTimestamp, ...rest }) => ({
    ...rest,
    ...{
      apiVersion: "events.k8s.io/v1",
      regarding: involvedObject,
      note: message,
      deprecatedLastTimestamp: lastTimestamp,
    },
  });
  const typedList = ({ apiVersion, kind, ...item }) =>
    JSON.stringify({ apiVersion, kind: `${kind}List`, items: [item] });

  test.each([
    ["as JSON", JSON.stringify(list, null, 4)],
    ["as documents", list.items.map((it) => dump(it)).join("---\n")],
    ["as answers that were appended to one file", list.items.map((it) => dump(it)).join("")],
    ["as lists of one kind each", list.items.map(typedList).join("\n")],
    ["with the newer form of Events", listOf(list.items.map((it) => (it.kind === "Event" ? newEvent(it) : it)))],
    ["from Notepad", `\ufeff${crlf}`],
    ["from PowerShell", Buffer.from(`\ufeff${crlf}`, "utf16le")],
  ])("reads the same %s", async (_, content) =>
    expect(waitOn(await statusOf(content), "web").cause).toMatchObject({
      reason: "FailedAttachVolume",
      message: expect.stringContaining("Multi-Attach"),
    }),
  );

  test.each([
    ["", "holds no Kubernetes objects"],
    ["NAME  READY  STATUS\nweb   1/1    Running\n", "holds no Kubernetes objects"],
    ["apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n", "holds manifests"],
    ["items:\n- password: [canary\n", "not valid YAML or JSON at line 3"],
    [dump(list).split("\n").slice(0, 90).join("\n"), "cut short"],
    [JSON.stringify(list).slice(0, 5000), "not valid YAML or JSON"],
  ])("that is none is refused: %#", async (content, why) => {
    const error = await statusOf(content).catch((it) => it);
    expect([error instanceof InputError, error.message]).toEqual([true, expect.stringContaining(why)]);
    expect(error.message).not.toContain("canary");
  });

  test("over the limit is refused, though its gzip file is small", async () => {
    const member = gzipSync(`---\nnote: ${"x".repeat(1 << 20)}\n`);
    await expect(statusOf(Buffer.concat(Array(129).fill(member)))).rejects.toThrow("over 128 MiB");
  });

  describe("that is long enough to be parsed in parts", () => {
    const items = Array.from({ length: 600 }, (_, i) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: `p${i}`, uid: `u${i}`, annotations: { note: `items:\n- "}, {\n---\n${"é✓ ".repeat(99)}` } },
      spec: { volumes: [{ configMap: { items: [{ key: "a" }, { key: "b" }] } }] },
      status: { phase: i % 100 === 7 ? "Failed" : "Succeeded" },
    }));
    const yamlOf = (items, options, kind = "List") => dump({ apiVersion: "v1", items, kind }, options);
    const bare = items.map(({ apiVersion, kind, ...item }) => item);
    const halves = [items.slice(0, 300), items.slice(300)];

    test.each([
      ["as kubectl prints YAML", yamlOf(items, { noArrayIndent: true })],
      ["with indented items and CRLF", yamlOf(items).replaceAll("\n", "\r\n")],
      ["with aliases", yamlOf(items.map((it) => ({ ...it, spec: items[0].spec })))],
      ["with its items' kind at its end", yamlOf(bare, {}, "PodList")],
      ["as two answers", halves.map((it) => yamlOf(it)).join("")],
      ["as documents", items.map((it) => dump(it)).join("---\n")],
      ["as kubectl prints JSON", JSON.stringify({ apiVersion: "v1", items, kind: "List" }, null, 4)],
      ["as the API server sends it", JSON.stringify({ kind: "PodList", apiVersion: "v1", metadata: {}, items: bare })],
      ["as two JSON answers", halves.map(listOf).join("")],
      ["as a JSON array", JSON.stringify(items, null, 2)],
    ])("has each object once, %s", async (_, content) => {
      const objects = items.map(({ metadata }) => `pod/${metadata.name}`);
      const all = judged(await statusOf(content, { objects }));
      expect([all.length, all.filter((it) => it.endsWith(" Completed")).length]).toEqual([600, 594]);
    });

    test.each([
      ["YAML", yamlOf(items)],
      ["JSON", JSON.stringify({ apiVersion: "v1", items, kind: "List" }, null, 4)],
    ])("names the line of a mistake in %s, and is refused if it is cut short", async (_, text) => {
      const line = text.split("\n").findIndex((it) => it.includes("p400")) + 1;
      await expect(statusOf(text.replace(/"?p400"?/, "@"))).rejects.toThrow(new RegExp(`at line ${line}$`));
      await expect(statusOf(text.slice(0, text.indexOf("u500")))).rejects.toThrow(/cut short|not valid/);
    });
  });

  test("keeps its Secrets, and comes on standard input too", async () => {
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "db", namespace: "shop" },
      stringData: { a: "canary" },
    };
    const input = listOf([...list.items, secret]);
    const { code, out, err } = await cli(["status", "secret/db", "deploy/web", "--from", "-", "-o", "json"], { input });
    expect([code, judged(JSON.parse(out))]).toEqual([1, ["Secret db Completed", "Deployment web Error"]]);
    expect(out + err).not.toContain("canary");
  });
});

describe("a pod that has not started", () => {
  async function waitWith(status, { spec, conditions = [], events = [] } = {}) {
    const [deployment, replicaSet, pod] = shop();
    deployment.status.conditions = conditions;
    const stuck = { ...pod, spec: { ...pod.spec, ...spec }, status: { phase: "Pending", ...status } };
    const told = events.map((it) => versioned(eventOn(stuck, ...it)));
    const report = await statusOf(listOf([deployment, replicaSet, stuck, ...told]));
    return { outcome: report.outcome, ...waitOn(report, "web") };
  }
  const running = { running: { startedAt: "2020-01-01T00:00:00Z" } };
  const initialising = { initContainerStatuses: [{ name: "db", state: running }] };

  test("names the init container that it is on, but no sidecar", async () => {
    const message = "init container db is still running";
    expect(await waitWith(initialising)).toMatchObject({ outcome: "Incomplete", message });
    const spec = { initContainers: [{ name: "db", restartPolicy: "Always" }] };
    expect((await waitWith(initialising, { spec })).message).not.toContain("db");
  });

  test("has failed on it once its Deployment has given up", async () => {
    const conditions = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];
    const { outcome, cause } = await waitWith(initialising, { conditions });
    expect([outcome, cause.message]).toEqual(["Failed", expect.stringContaining("init container db")]);
  });

  test("has the word of a scheduler that writes only Events", async () => {
    const { cause } = await waitWith({}, { events: [["Warning", "FailedScheduling"]] });
    expect(cause).toMatchObject({ reason: "Unschedulable", message: "it said FailedScheduling" });
  });

  test("has the word of a node that blocks it", async () => {
    const containerStatuses = [{ name: "app", state: { waiting: { reason: "Blocked" } } }];
    const { cause } = await waitWith({ message: "profile is not loaded", containerStatuses });
    expect(cause.message).toBe("container app: profile is not loaded");
  });
});

describe("what is judged", () => {
  const [deployment, replicaSet, pod] = shop({ ready: true });
  const labelled = { ...pod, metadata: { ...pod.metadata, labels: { app: "web", tier: "front" } } };
  const lone = (name, metadata, status = { phase: "Pending" }) => ({
    ...pod,
    metadata: { name, namespace: "shop", uid: name, ...metadata },
    status,
  });
  const nightly = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: lone("nightly", { ownerReferences: [{ kind: "CronJob", uid: "c" }] }).metadata,
  };
  const all = listOf([
    ...[deployment, replicaSet, labelled, nightly],
    lone("debug", { annotations: { "meta.helm.sh/release-name": "tools" } }),
    lone("far", { namespace: "other" }, { phase: "Succeeded" }),
    lone("nightly-a", { ownerReferences: [{ uid: "nightly" }] }),
    lone("evicted", { ownerReferences: [{ uid: "not-in-the-dump" }] }, { phase: "Failed", reason: "Evicted" }),
  ]);
  const [WEB, DEBUG, FAR] = ["Deployment web Completed", "Pod debug Unfinished", "Pod far Completed"];

  test.each([
    [{}, "Incomplete", [WEB, FAR, DEBUG]],
    [{ namespace: "other" }, "Succeeded", [FAR]],
    [{ objects: ["deploy", "web"] }, "Succeeded", [WEB]],
    [{ objects: ["all"] }, "Incomplete", [WEB, FAR, DEBUG]],
    [{ objects: ["deployments"] }, "Succeeded", [WEB]],
    [{ objects: ["deployment/wbe"] }, "Failed", ["Deployment wbe Error"]],
    [{ selector: "app=web, tier in (back, front), !canary" }, "Succeeded", [WEB]],
    [{ selector: "app,tier!=front" }, "Incomplete", []],
    [{ release: "tools" }, "Incomplete", [DEBUG]],
    [{ namespace: "nowhere" }, "Incomplete", []],
  ])("with %j", async (options, outcome, objects) => {
    const report = await statusOf(all, options);
    expect([report.outcome, judged(report)]).toEqual([outcome, objects]);
    if (objects.length === 0) expect(report.warnings[0]).toMatch(/^nothing to check was found in /);
  });

  test("a dump with no pods says so, if a workload is not ready", async () => {
    const warningsOf = async (ready) => (await statusOf(listOf(shop({ ready }).slice(0, 2)))).warnings;
    expect(await warningsOf(false)).toContainEqual(expect.stringContaining("the dump has no pods"));
    expect(await warningsOf(true)).toBeUndefined();
  });

  test("a pod stands for itself if its owner is not in the dump", async () =>
    expect(judged(await statusOf(listOf([pod])))).toEqual(["Pod web-app2-a Completed"]));

  test("the objects of manifests", async () => {
    const manifests = scratch();
    manifests(
      "app.yaml",
      "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n---\n{apiVersion: v1, kind: Service, metadata: {name: web}}",
    );
    const report = await statusOf(all, { manifests: [manifests()], namespace: "shop" });
    expect([judged(report), waitOn(report, "web").message]).toEqual([[WEB, "Service web Error"], "Not found"]);
  });

  test.each([
    [1, "Succeeded"],
    [6, "Failed"],
  ])("a container that is ready just after restart %i is %s", async (restartCount, outcome) =>
    expect((await statusOf(listOf(shop({ ready: true, container: { restartCount } })))).outcome).toBe(outcome),
  );

  test.each([
    [{ objects: ["widgets"] }, 'no kind "widgets"'],
    [{ objects: ["deploy/"] }, "KIND/NAME"],
    [{ selector: "app=web,,a" }, "selector cannot be read"],
    [{ selector: "a", objects: ["deploy/web"] }, "selector goes with kinds only"],
    [{ wait: true }, "cannot be waited for"],
    [{ manifests: ["/no/such.yaml"] }, "cannot read /no/such.yaml"],
  ])("%j is refused", (options, why) => expect(statusOf(all, options)).rejects.toThrow(why));
});

describe("a custom kind in a dump", () => {
  const metadata = { name: "a", namespace: "shop", uid: "1" };
  const status = { conditions: [{ type: "Ready", status: "True" }] };
  const names = { kind: "Cactus", plural: "cacti", shortNames: ["cac"] };
  const items = [
    ...["Gateway", "Prometheus", "Mesh", "Policy", "Cactus"].map((kind) => ({
      apiVersion: "example.com/v1",
      kind,
      metadata,
      status,
    })),
    {
      ...{ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" },
      ...{ metadata: { name: "cacti.example.com" }, spec: { group: "example.com", names } },
    },
  ];

  test.each([
    ["gateways", "Gateway"],
    ["prometheuses", "Prometheus"],
    ["meshes.example.com", "Mesh"],
    ["policies", "Policy"],
    ["cacti", "Cactus"],
    ["cac", "Cactus"],
  ])("is found as %s", async (spelling, kind) => {
    expect(judged(await statusOf(listOf(items), { objects: [spelling] }))).toEqual([`${kind} a Completed`]);
  });
});

describe("what else is wrong now", () => {
  const at = (hour) => `2026-01-01T0${hour}:00:00.000Z`;
  const meta = (name, hour, more) => ({ name, namespace: "shop", uid: name, creationTimestamp: at(hour), ...more });
  const cronJob = { apiVersion: "batch/v1", kind: "CronJob", metadata: meta("backup", 0) };
  const jobOf = (type, hour) => ({
    ...{ apiVersion: "batch/v1", kind: "Job" },
    metadata: meta(`backup-${hour}`, hour, { ownerReferences: [{ kind: "CronJob", name: "backup", uid: "backup" }] }),
    status: { conditions: type ? [{ type, status: "True", reason: type, lastTransitionTime: at(hour) }] : [] },
  });
  const healthy = shop({ ready: true });

  test.each([
    [["Complete", "Failed"], "Failed", ["Job backup-1 Error"]],
    [["Failed", "Complete"], "Succeeded", ["Job backup-1 Completed"]],
    [["Failed", undefined], "Succeeded", []],
  ])("a CronJob whose Jobs are %j", async (ends, outcome, jobs) => {
    for (const objects of [[], ["cronjob/backup"]]) {
      const report = await statusOf(listOf([...healthy, cronJob, ...ends.map(jobOf)]), { objects });
      expect([report.outcome, judged(report).filter((it) => it.startsWith("Job"))]).toEqual([outcome, jobs]);
    }
  });

  test("a release whose newest revision failed, unless it is ignored or other objects are named", async () => {
    const record = (name, version, status) => ({
      ...{ apiVersion: "v1", kind: "Secret" },
      metadata: meta(`${name}.v${version}`, 0, { labels: { owner: "helm", name, version, status } }),
    });
    const shop = [record("shop", "9", "deployed"), record("shop", "10", "failed")];
    const all = listOf([...healthy, ...shop, record("mail", "1", "failed"), record("mail", "2", "deployed")]);
    expect(await statusOf(all)).toMatchObject({ outcome: "Failed", errors: ["release shop/shop: revision 10 failed"] });
    for (const options of [{ ignore: ["release/shop"] }, { objects: ["deployment/web"] }])
      expect((await statusOf(all, options)).outcome).toBe("Succeeded");

    const [deployment, ...rest] = healthy;
    const asRelease = (release) => {
      const annotations = { ...deployment.metadata.annotations, "meta.helm.sh/release-name": release };
      const annotated = { ...deployment, metadata: { ...deployment.metadata, annotations } };
      return statusOf(listOf([annotated, ...rest, ...shop]), { release });
    };
    expect([(await asRelease("shop")).outcome, (await asRelease("mail")).outcome]).toEqual(["Failed", "Succeeded"]);
  });

  test("a custom resource of an unknown kind counts only if it shows a failure", async () => {
    const app = (name, type) => ({
      ...{ apiVersion: "example.com/v1", kind: "App", metadata: meta(name, 0) },
      status: { conditions: [{ type, status: "True", message: "no such template", lastTransitionTime: at(3) }] },
    });
    const report = await statusOf(
      listOf([app("good", "Ready"), app("busy", "Reconciling"), app("bad", "ReconcileFailed")]),
    );
    expect([judged(report), waitOn(report, "bad").cause.since]).toEqual([["App bad Error"], at(3)]);
  });

  test("a crash loop dates from its first back-off, although its pod has been ready since", async () => {
    const objects = shop({ container: { restartCount: 40, state: { terminated: { exitCode: 1 } } } });
    const sinceWith = async (...events) => waitOn(await statusOf(listOf([...objects, ...events])), "web").cause.since;
    const pod = objects[2];
    pod.status.conditions[0].lastTransitionTime = at(5);
    expect(await sinceWith()).toBe(at(5));
    expect(await sinceWith(versioned({ ...eventOn(pod, "Warning", "BackOff"), firstTimestamp: at(1) }))).toBe(at(1));
  });
});

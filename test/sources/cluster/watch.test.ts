/** The wait after a command, in virtual time. Its public entries need a real clock, so this starts one level below them. */

import fc from "fast-check";
import { summarize } from "kube-progress";
import { asyncScheduler, concat, map, NEVER, of, timer } from "rxjs";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { parseApiVersion } from "../../../src/kube/api.js";
import { readEvent } from "../../../src/kube/events.js";
import { judge } from "../../../src/kube/judgement/judge.js";
import { readObject } from "../../../src/kube/objects.js";
import { surroundingsOf } from "../../../src/kube/surroundings.js";
import { Clusters } from "../../../src/sources/cluster/clusters.js";
import { liveClusters } from "../../../src/sources/cluster/live.js";
import { watchDeploy } from "../../../src/sources/cluster/watch.js";
import { toLiveSteps } from "../../../src/sources/command/context.js";
import { settingsOf } from "../../../src/sources/command/options.js";
import { checkStatus } from "../../../src/sources/status/check.js";
import * as origins from "../../../src/sources/status/origin.js";
import { DUMPS, dumpOf } from "../../support/dumps.js";
import { eventOn, fakeApi, job, stamp, web } from "../../support/fake-api.js";

const SECOND = 1000;
const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * SECOND);
const DEPLOYMENT = { group: "apps", kind: "Deployment", name: "web" };
const JOB = { group: "batch", kind: "Job", name: "migrate" };

const SITE = { key: "shop", namespace: "shop", context: "prod" };

const clusterOf = (api) => liveClusters(async () => api.connection);

/** Follows reports for half a second. The result keeps the newest, with its first wait and the state of both. */
async function follow(reports, api) {
  const run = { api, report: undefined, put: (all) => all.forEach(api.put) };
  reports.subscribe((report) => {
    const wait = report.operations.find(({ category }) => category === "track");
    Object.assign(run, { report, wait, state: `${report.outcome} ${wait?.reason ?? wait?.status}` });
  });
  await pass(0.5);
  return run;
}

/** Runs a command that applies an object, or two, and ends after `takes` seconds, against a cluster that holds `objects`. */
function deploy(objects, { applies = DEPLOYMENT, also, takes = 0, api = fakeApi(), ...options } = {}) {
  for (const it of objects) api.put(it);
  const settings = settingsOf(options);
  const place = { access: SITE, namespaceKnown: true, clusterKnown: true, began: Date.now() };
  const applied = [applies, also ?? []].flat().map((it) => ({
    type: "apply",
    producer: "kubectl",
    identifier: { ...it, namespace: "shop" },
    operation: "Configured",
  }));
  const exit = timer(takes * SECOND).pipe(map(() => ({ type: "exit", code: 0, signal: null })));
  const steps = concat(applied, exit).pipe(
    toLiveSteps({ settings }, undefined, {}),
    map((step) => ({ is: "step", step, actor: { place } })),
  );
  const watching = watchDeploy({
    ...settings.waiting,
    scheduler: asyncScheduler,
    reports: settings.reports,
    clusters: new Clusters(clusterOf(api), { scheduler: asyncScheduler }),
    guess: () => place,
    stop: (limit) => expect.unreachable(`the command was stopped by ${limit}`),
  });
  return follow(concat(steps, of({ is: "ended", how: "succeeded" })).pipe(watching), api);
}

/** Runs `status deployment/web --wait` against a cluster that holds `objects`. */
function status(objects, options) {
  const api = fakeApi();
  for (const it of objects) api.put(it);
  const origin = { site: SITE, namespace: "shop", connection: api.connection, open: clusterOf(api) };
  vi.spyOn(origins, "originOf").mockResolvedValue(origin);
  return follow(checkStatus({ objects: ["deployment/web"], wait: true, ...options }), api);
}

const crashed = (restartCount) => ({
  restartCount,
  state: { waiting: { reason: "CrashLoopBackOff" } },
  lastState: { terminated: { exitCode: 137, reason: "OOMKilled" } },
});

describe("in virtual time", () => {
  beforeEach(() => void vi.useFakeTimers({ now: Date.UTC(2026, 0, 1) }));
  afterEach(() => void vi.useRealTimers().restoreAllMocks());

  test.each([
    ["with a probe", {}, {}, 5, "checking that it stays so"],
    ["with no probe", { probe: false }, {}, 15, "container app has no readiness probe"],
    ["with minReadySeconds", { probe: false, spec: { minReadySeconds: 10 } }, {}, 5, "checking that it stays so"],
    ["with a time of the user's", { probe: false }, { settleMs: 40 * SECOND }, 40, "checking that it stays so"],
  ])("a workload %s must stay ready for a while", async (_, shape, options, seconds, why) => {
    const run = await deploy(web(shape), options);
    run.put(web({ ...shape, ready: true }));
    await pass(seconds - 1);
    expect([run.state, run.wait.message]).toEqual(["Running Progressing", expect.stringContaining(why)]);
    await pass(2);
    expect(run.state).toBe("Succeeded Completed");
  });

  test("status ends at its time limit, although it has not chosen its objects yet", async () => {
    const api = fakeApi();
    api.connection.text = () => NEVER;
    const origin = { site: SITE, namespace: "shop", connection: api.connection, open: clusterOf(api) };
    vi.spyOn(origins, "originOf").mockResolvedValue(origin);
    const run = await follow(checkStatus({ wait: true, timeoutMs: 2 * SECOND }), api);
    await pass(6);
    expect(run.report?.outcome).toBe("Failed");
  });

  test("a workload that did not change says what it runs", async () => {
    const objects = web({ ready: true });
    await pass(60);
    const run = await deploy(objects);
    expect([run.state, run.wait.rollout]).toEqual(["Succeeded Completed", { running: { app: "app:2" } }]);
  });

  test("a wait is marked once the pod of its cause has been deleted", async () => {
    const pod = { ...web({ container: crashed(0) })[2], spec: { restartPolicy: "Never" } };
    pod.metadata.ownerReferences = [{ kind: "Job", uid: job().metadata.uid }];
    const run = await deploy([job(), pod], { applies: JOB });
    expect([run.wait.cause.reason, run.wait.gone]).toEqual(["OOMKilled", undefined]);
    run.api.remove(pod);
    run.put([job("Failed")]);
    await pass(5);
    expect([run.state, run.wait.gone, summarize(run.report).causes[0].look]).toEqual(["Failed Error", true, undefined]);
  });

  const mount = (subPath) => ({ volumeMounts: [{ name: "files", subPath }] });
  test.each([
    ["as variables", "ConfigMap", { envFrom: [{ configMapRef: { name: "settings" } }] }, {}, true],
    ["as one variable", "Secret", { env: [{ valueFrom: { secretKeyRef: { name: "settings" } } }] }, {}, true],
    ["by subPath", "Secret", mount("a"), {}, true],
    ["as a volume, which is kept up to date", "Secret", mount(), {}, false],
    ["under another kind", "Secret", { envFrom: [{ configMapRef: { name: "settings" } }] }, {}, false],
    ["after the change", "Secret", mount("a"), { restarted: true }, false],
    ["that the server left as it was", "Secret", mount("a"), { same: true }, false],
  ])("pods that read settings %s", async (_, kind, reads, { restarted, same }, warns) => {
    const [created, api] = [stamp(), fakeApi()];
    const objects = web({ ready: true });
    const volumes = [{ name: "files", secret: { secretName: "settings" } }];
    objects[2].spec = { containers: [{ name: "app", ...reads }], volumes };
    await pass(60);
    if (restarted) objects[2].status.containerStatuses[0].state.running.startedAt = stamp();
    const managedFields = [{ time: same ? created : stamp(), fieldsV1: { "f:data": {} } }];
    api.put({ kind, metadata: { name: "settings", namespace: "shop", creationTimestamp: created, managedFields } });
    const run = await deploy(objects, { api, applies: { group: "", kind, name: "settings" } });
    await pass(1);
    const warning = `${kind} shop/settings has changed, but the pods that read it at their start were not replaced: restart Deployment web`;
    expect([run.report.outcome, run.report.warnings]).toEqual(["Succeeded", warns ? [warning] : undefined]);
  });

  test("a death that a busy kubelet reports after 9 s is not missed, and stays the cause while the container is back", async () => {
    const run = await deploy(web({ probe: false, ready: true }));
    await pass(9);
    run.put(web({ probe: false, container: crashed(0) }));
    await pass(1);
    run.put(web({ probe: false, ready: true, container: { restartCount: 1 } }));
    await pass(10);
    expect([run.state, run.wait.cause.reason]).toEqual(["Running Progressing", "OOMKilled"]);
    await pass(6);
    expect([run.state, run.wait.cause]).toEqual(["Succeeded Completed", undefined]);
  });

  test("while nothing changes it asks nothing, and at the limit it lists each kind once more", async () => {
    const run = await deploy(web());
    run.api.lists.length = 0;
    await pass(598);
    expect([run.state, run.api.lists, vi.getTimerCount()]).toEqual(["Running Progressing", [], 1]);
    await pass(3);
    expect(run.state).toBe("Failed Timeout");
    expect(run.api.lists.sort()).toEqual([...new Set(run.api.lists)]);
    expect([run.api.lists, vi.getTimerCount()]).toEqual([expect.arrayContaining(["deployments", "pods"]), 0]);
  });

  test("a dropped watch misses nothing", async () => {
    const run = await deploy(web());
    run.api.dropWatches();
    run.put(web({ ready: true }));
    await pass(8);
    expect(run.state).toBe("Succeeded Completed");
  });

  test("a silent watch hides neither a failure nor a success", async () => {
    const bad = await deploy(web({ ready: true }), { timeoutMs: 60 * SECOND });
    const good = await deploy(web(), { timeoutMs: 60 * SECOND });
    bad.api.silent = good.api.silent = true;
    bad.put(web({ container: crashed(1) }));
    good.put(web({ ready: true }));
    await pass(70);
    expect([bad.state, bad.wait.cause.reason, good.state]).toEqual([
      "Failed Timeout",
      "OOMKilled",
      "Succeeded Completed",
    ]);
  });

  test("an API server that stays away leaves it unchecked", async () => {
    const run = await deploy(web());
    run.api.refusal = () => 503;
    run.api.dropWatches();
    await pass(15);
    expect(run.state).toBe("Running Progressing");
    await pass(10);
    expect([run.state, run.report.warnings]).toEqual([
      "Incomplete Interrupted",
      expect.arrayContaining(["cannot reach the cluster: refused with 503"]),
    ]);
  });

  test.each([
    ["Events that are down", (plural) => plural === "events" && 500],
    ["a 429 for half a minute", () => Date.now() < Date.UTC(2026, 0, 1, 0, 0, 30) && 429],
  ])("a good deploy outlasts %s", async (_, refusal) => {
    const run = await deploy(web(), { api: Object.assign(fakeApi(), { refusal }) });
    await pass(25);
    run.put(web({ ready: true }));
    await pass(120);
    expect(run.state).toBe("Succeeded Completed");
  });

  test.each([
    ["deploys over it", { image: "app:3", revision: 3, ready: true }, "Incomplete Interrupted", "deployed over it"],
    ["scales it to nothing", { replicas: 0, ready: true }, "Incomplete Interrupted", "scaled it to nothing"],
    ["scales it up", { replicas: 4, ready: true }, "Succeeded Completed", undefined],
  ])("someone else %s", async (_, change, state, message) => {
    const run = await deploy(web());
    await pass(10);
    run.put(web(change));
    await pass(message ? 1 : 7);
    expect([run.state, run.wait.message]).toEqual([state, message && expect.stringContaining(message)]);
  });

  test("someone else rolls it back", async () => {
    const back = web({ image: "app:1", revision: 3, ready: true });
    await pass(3600);
    const run = await deploy(web());
    await pass(10);
    run.put(back);
    await pass(1);
    expect(run.state).toBe("Failed RolledBack");
  });

  test("someone else deletes it", async () => {
    const objects = web();
    const run = await deploy(objects);
    run.api.remove(objects[0]);
    await pass(1);
    expect([run.state, run.wait.message]).toEqual(["Incomplete Interrupted", "it was deleted before it was ready"]);
  });

  test("what happens to it after it was live is a warning", async () => {
    const objects = web({ ready: true });
    const run = await deploy([...objects, job()], { also: JOB });
    await pass(10);
    run.api.remove(objects[0]);
    run.put([job("Complete")]);
    await pass(1);
    expect([run.state, run.report.warnings]).toEqual([
      "Succeeded Completed",
      ["Deployment shop/web was ready, but then it was deleted"],
    ]);
  });

  test("a paused Deployment whose old pods are ready is ready, with a warning", async () => {
    const objects = web({ ready: true, spec: { paused: true } });
    objects[0].status.updatedReplicas = 0;
    const run = await deploy(objects);
    await pass(7);
    expect([run.state, run.report.warnings]).toEqual([
      "Succeeded Completed",
      ["Deployment shop/web is paused, so its new template runs in only 0 of 1 pod"],
    ]);
  });

  test.each([
    ["Complete", "Succeeded Completed"],
    ["Failed", "Failed Error"],
  ])("a Job that deletes itself when %s, while the script goes on", async (end, state) => {
    const run = await deploy([job()], { applies: JOB, takes: 30 });
    run.api.remove(job(end));
    await pass(31);
    expect(run.state).toBe(state);
  });

  test.each([
    ["Normal", "Completed", "Succeeded Completed"],
    ["Warning", "DeadlineExceeded", "Failed Error"],
    ["Warning", "FailedCreate", "Incomplete Interrupted"],
  ])("a Job that was never seen goes by its Event: %s %s", async (type, reason, state) => {
    const run = await deploy([eventOn(job(), type, reason)], { applies: JOB });
    expect(run.state).toBe(state);
  });

  test("while an old crash loop has time to mend, only the restarts since the command began count", async () => {
    const [objects, later, last] = [5, 7, 8].map((restarts) => web({ container: crashed(restarts) }));
    await pass(3600);
    const run = await deploy(objects);
    run.put(later);
    await pass(30);
    expect(run.state).toBe("Running Progressing");
    run.put(last);
    await pass(1);
    expect(run.state).toBe("Failed Error");
  });

  test("a failure that is older than the command gets a minute to mend", async () => {
    const objects = web({ container: crashed(5) });
    await pass(3600);
    const [lasting, cured] = [await deploy(objects), await deploy(objects)];
    await pass(57);
    expect([lasting.state, lasting.wait.cause.reason]).toEqual(["Running Progressing", "OOMKilled"]);
    cured.put(web({ ready: true, container: { restartCount: 6 } }));
    await pass(3);
    expect([lasting.state, lasting.wait.cause.reason]).toEqual(["Failed Error", "OOMKilled"]);
    await pass(20);
    expect(cured.state).toBe("Succeeded Completed");
  });

  test("status --wait gives an old failure no time, unless it is told not to fail fast", async () => {
    const objects = web({ container: crashed(5) });
    await pass(3600);
    const [run, patient] = [await status(objects), await status(objects, { failFast: false })];
    expect([run.state, run.wait.cause.reason]).toEqual(["Failed Error", "OOMKilled"]);
    await pass(590);
    expect(patient.state).toBe("Running Progressing");
    await pass(15);
    expect(patient.state).toBe("Failed Timeout");
  });

  test("status --wait sees whether a container that is back from a crash loop stays ready", async () => {
    const old = web();
    await pass(3600);
    const pod = web({ ready: true, container: { restartCount: 5 } })[2];
    const run = await status([...web({ ready: true }).slice(0, 2), { ...pod, metadata: old[2].metadata }]);
    expect(run.state).toBe("Running Progressing");
    await pass(65);
    expect(run.state).toBe("Succeeded Completed");
  });

  test("a crash loop is not hopeless while another object is on its way, and then one more crash decides", async () => {
    const start = () => deploy([...web(), job()], { also: JOB });
    const [broken, cured] = [await start(), await start()];
    for (const run of [broken, cured]) run.put(web({ container: crashed(4) }));
    await pass(120);
    for (const run of [broken, cured]) run.put([job("Complete")]);
    await pass(60);
    expect([broken.state, cured.state]).toEqual(["Running Progressing", "Running Progressing"]);

    broken.put(web({ container: crashed(5) }));
    cured.put(web({ ready: true, container: { restartCount: 5 } }));
    await pass(1);
    expect([broken.state, broken.wait.cause.reason]).toEqual(["Failed Error", "OOMKilled"]);
    await pass(20);
    expect(cured.state).toBe("Succeeded Completed");
  });

  test("a crash loop ends the wait at its third restart, or with failFast: false at the time limit", async () => {
    const [run, patient] = [await deploy(web()), await deploy(web(), { failFast: false })];
    run.put(web({ container: crashed(2) }));
    await pass(10);
    expect(run.state).toBe("Running Progressing");
    for (const it of [run, patient]) it.put(web({ container: crashed(3) }));
    await pass(1);
    expect(run.state).toBe("Failed Error");
    await pass(580);
    expect(patient.state).toBe("Running Progressing");
    await pass(15);
    expect([patient.state, patient.wait.cause.reason]).toEqual(["Failed Timeout", "OOMKilled"]);
  });

  test("the default time limit counts from the command's end, and never stops it", async () => {
    const run = await deploy(web(), { takes: 900 });
    await pass(900 + 590);
    expect(run.state).toBe("Running Progressing");
    await pass(15);
    expect(run.state).toBe("Failed Timeout");
  });
});

test.each(Object.keys(DUMPS))("the order in which the objects of %s arrive does not change the judgement", (name) => {
  const { items } = dumpOf(name);
  const kindOf = ({ apiVersion, kind }) => ({ group: parseApiVersion(apiVersion).group, kind });
  const subject = items.find((it) => it.metadata.name === DUMPS[name].object && it.kind !== "Service");
  const target = { ...kindOf(subject), ...subject.metadata, absence: false };
  const judged = (all) => {
    const objects = all.filter(({ kind }) => kind !== "Event").map((it) => readObject(it, kindOf(it)));
    const events = all.flatMap((it) => (it.kind === "Event" && readEvent(it)) || []);
    return judge(target, surroundingsOf(objects, events, { now: Date.UTC(2026, 2, 10, 10) }), {});
  };
  const expected = judged(items);
  expect(expected.state).not.toBe("Missing");
  fc.assert(
    fc.property(
      fc.shuffledSubarray(items, { minLength: items.length }),
      (it) => void expect(judged(it)).toEqual(expected),
    ),
    { seed: 7, numRuns: 15 },
  );
});

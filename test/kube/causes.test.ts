import { chmodSync, existsSync } from "node:fs";
import { fromApplier } from "kube-progress";
import { runApplier } from "kube-progress/node";
import { lastValueFrom, toArray } from "rxjs";
import { describe, expect, test } from "vitest";
import { causeOf } from "../../src/kube/causes/cause.js";
import { readEvent } from "../../src/kube/events.js";
import { toCause } from "../../src/kube/finding.js";
import { readObject } from "../../src/kube/objects.js";
import { surroundingsOf } from "../../src/kube/surroundings.js";
import { cli, scratch } from "../support/cli.js";
import { recordingOf, waitOn } from "../support/pods.js";
import { fixture, summary } from "../support/reports.js";

const groupOf = ({ apiVersion }) => (apiVersion.includes("/") ? apiVersion.split("/")[0] : "");
const read = (object) => readObject(object, { group: groupOf(object), kind: object.kind });

/** The cause of the first of these objects, with whether it is hopeless. */
function causeAmong(objects, { past, ...time } = {}) {
  const events = objects.filter(({ kind }) => kind === "Event").flatMap((it) => readEvent(it) ?? []);
  const seen = objects.filter(({ kind }) => kind !== "Event").map((it) => ({ ...read(it), past }));
  const finding = causeOf(seen[0], surroundingsOf(seen, events, time));
  return finding && { ...toCause(finding), hopeless: !!finding.hopeless };
}

/** What the cluster held after each event of a recording, with the workload first. */
function momentsOf(name) {
  const held = new Map();
  const isWorkload = ({ kind }) => kind === "Deployment" || kind === "Job";
  return recordingOf(name).flatMap(({ type, object }) => {
    if (type === "DELETED") held.delete(object.metadata.uid);
    else held.set(object.metadata.uid, object);
    const objects = [...held.values()].sort((a, b) => isWorkload(b) - isWorkload(a));
    return objects.some(isWorkload) ? [objects] : [];
  });
}
const causesOf = (name, around) => momentsOf(name).map((objects) => causeAmong(objects, around));

describe("recorded pods", () => {
  const failures = Object.entries(JSON.parse(fixture("pods/expected.json"))).filter(([, it]) => it.reason);

  test.each(failures)("%s ends with its cause, which never went once it had come", (name, want) => {
    const causes = causesOf(name);
    const last = causes.at(-1);
    expect(want.reason).toContain(last.reason);
    for (const text of want.mentions) expect(`${last.reason}: ${last.message}`).toContain(text);
    expect(causes.some((it) => it?.hopeless)).toBe(!!want.hopeless);
    expect(causes.slice(causes.findIndex(Boolean))).not.toContain(undefined);
  });

  test.each(["crash-loop", "out-of-memory", "init-crash", "missing-image", "registry-down"])(
    "the reason of %s never goes back to an earlier one",
    (name) => {
      const reasons = causesOf(name).flatMap((it) => it?.reason ?? []);
      const changes = reasons.filter((it, i) => it !== reasons[i - 1]);
      expect(reasons).not.toEqual([]);
      expect(changes).toEqual([...new Set(reasons)]);
    },
  );

  test.each(["healthy", "job-succeeds"])("%s never has a cause", (name) =>
    expect(new Set(causesOf(name))).toEqual(new Set([undefined])),
  );

  test.each([
    ["crash-once", "CrashLoopBackOff"],
    ["slow-start", "Unhealthy"],
  ])("%s is explained on the way, is never hopeless, and recovers", (name, reason) => {
    expect(new Set(causesOf(name).flatMap((it) => (it ? `${it.reason} ${it.hopeless}` : [])))).toEqual(
      new Set([`${reason} false`]),
    );
    expect(causesOf(name, { now: Number.POSITIVE_INFINITY }).at(-1)).toBeUndefined();
  });

  test("restarts from before the deploy do not make a crash hopeless", () => {
    const hopeless = causesOf("crash-loop", { past: { restartsBefore: { app: 1 }, lastEnds: {} } }).filter(
      (it) => it?.hopeless,
    );
    expect(hopeless.filter((it) => it.message.includes("3 times"))).toEqual([]);
    expect(causesOf("crash-loop").find((it) => it?.hopeless).message).toContain("3 times");
  });

  test("a workload whose controller has not seen its latest spec has no cause", () => {
    const [deployment, ...rest] = momentsOf("crash-loop").at(-1);
    expect(
      causeAmong([{ ...deployment, metadata: { ...deployment.metadata, generation: 2 } }, ...rest]),
    ).toBeUndefined();
  });

  test("an unbound claim's own Event is added", () =>
    expect(causesOf("unbound-claim").at(-1).message).toMatch(/; claim \S+: .*not found/));
});

describe("composed pods", () => {
  const pod = (status, spec) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "web", namespace: "shop", uid: "1" },
    spec: { containers: [{ name: "app", image: "shop/app:2" }], ...spec },
    status,
  });
  const app = (status) => pod({ containerStatuses: [{ name: "app", ...status }] });
  const crashed = (terminated, restartCount = 1) => ({
    restartCount,
    state: { waiting: { reason: "CrashLoopBackOff" } },
    lastState: { terminated },
  });
  const warning = (reason, message, uid = "1") => ({
    kind: "Event",
    type: "Warning",
    metadata: { name: "web.1" },
    involvedObject: { uid, kind: "Pod", name: "web", fieldPath: "spec.containers{app}" },
    reason,
    message,
  });
  const liveness = "Liveness probe failed: HTTP probe failed with statuscode: 500";

  test("a sidecar must not end, though an init container may", () => {
    const status = { initContainerStatuses: [{ name: "proxy", ...crashed({ exitCode: 0 }, 3) }] };
    const withInit = (more) => causeAmong([pod(status, { initContainers: [{ name: "proxy", ...more }] })]);
    expect(withInit()).toBeUndefined();
    expect(withInit({ restartPolicy: "Always" })).toMatchObject({
      message: "sidecar container proxy ended with exit code 0, and has restarted 3 times",
      container: "proxy",
      hopeless: true,
    });
  });

  test("the runtime's reason for not starting a container is told, and so is the last line of a termination message, masked", () => {
    const ended = (reason) => causeAmong([app(crashed({ exitCode: 128, reason, message: "no such file" }))]).message;
    expect(ended("StartError")).toBe("container app ended with exit code 128, and has restarted 1 time: no such file");
    const message = "starting\ncannot reach postgres://web:hunter2@db/shop\n\n";
    expect(causeAmong([app(crashed({ exitCode: 1, reason: "Error", message }))]).message).toBe(
      "container app ended with exit code 1, and has restarted 1 time: cannot reach postgres://[omitted]@db/shop",
    );
  });

  test.each([
    [137, "1", true],
    [0, "1", true],
    [1, "1", false],
    [137, "an earlier pod's", false],
  ])("exit code %i, with a liveness Event for the UID %s, blames the probe: %s", (exitCode, uid, blamed) => {
    const { message } = causeAmong([app(crashed({ exitCode })), warning("Unhealthy", liveness, uid)]);
    expect(message.includes(liveness)).toBe(blamed);
  });

  test("an image that may never be pulled is hopeless", () =>
    expect(
      causeAmong([app({ state: { waiting: { reason: "ErrImageNeverPull", message: "not present" } } })]),
    ).toMatchObject({
      reason: "ErrImageNeverPull",
      message: "image shop/app:2: not present",
      hopeless: true,
    }));

  test("an evicted pod says why", () =>
    expect(causeAmong([pod({ phase: "Failed", reason: "Evicted", message: "low on\nmemory" })])).toMatchObject({
      reason: "Evicted",
      message: "low on memory",
    }));
});

test("a Go channel's generated resources give a cause, which goes when the object is ready", async () => {
  const objects = momentsOf("crash-loop").at(-1);
  const polled = (kind, generated) => {
    const Resource = objects.find((it) => it.kind === kind);
    const { namespace: Namespace, name: Name } = Resource.metadata;
    const Identifier = { Namespace, Name, GroupKind: { Group: groupOf(Resource), Kind: kind } };
    return { Identifier, Resource, Status: "InProgress", GeneratedResources: generated ? [generated] : null };
  };
  const info = polled("Deployment", polled("ReplicaSet", polled("Pod")));
  const { Identifier } = info;
  const event = (Type, fields) => ({
    Type: `${Type}Type`,
    WaitEvent: { Identifier },
    [`${Type}Event`]: { Identifier, ...fields },
  });
  const channel = [
    event("Apply", { Status: 1 }),
    event("Wait", { Status: 0 }),
    event("Status", { PollResourceInfo: info }),
    event("Status", { PollResourceInfo: { ...info, Status: "Current" } }),
    event("Wait", { Status: 1 }),
  ];
  const reports = await lastValueFrom(fromApplier(channel).pipe(toArray()));
  const waits = reports.map((it) => waitOn(it, Identifier.Name));
  expect(waits.find((it) => it?.cause).cause).toMatchObject({
    reason: "CrashLoopBackOff",
    message: expect.stringContaining("exit code 3"),
  });
  expect([waits.at(-1).status, waits.at(-1).cause]).toEqual(["Completed", undefined]);
});

describe("with no cluster", () => {
  function fakeKubectl(script) {
    const path = scratch()("kubectl", `#!/bin/sh\n${script}\n`);
    chmodSync(path, 0o755);
    return path;
  }
  async function run(flags, command) {
    const { code, out } = await cli(["run", "-o", "json", "--no-plan", ...flags, "--", ...command]);
    return { code, final: JSON.parse(out) };
  }

  test("--timeout interrupts the command, and fails what is awaited", async () => {
    const heard = scratch()("signal");
    const program = `process.on("SIGINT", () => { fs.writeFileSync(process.argv[1], ""); process.exit(0); });
      console.log('Waiting for deployment "web" rollout to finish: 0 of 1 updated replicas are available...');
      setInterval(() => {}, 1000);`;
    const { code, final } = await run(["--timeout", "3s"], [process.execPath, "-e", program, heard]);
    expect([code, final.outcome, summary(final)]).toEqual([
      1,
      "Failed",
      ["TrackReadiness Failed Timeout deployment/web"],
    ]);
    expect(existsSync(heard)).toBe(true);
  });

  test("--timeout fails a command that has printed nothing", async () => {
    const final = await lastValueFrom(runApplier(["sleep", "600"], { timeoutMs: 100 }));
    expect([final.outcome, JSON.stringify(final.errors)]).toEqual(["Failed", expect.stringContaining("timed out")]);
  });

  test.each([
    ["no kubeconfig", [], "cannot ask the cluster"],
    ["a server that cannot be followed", ["--server", "ftp://127.0.0.1"], "not an HTTP(S) URL"],
  ])("with %s, the run is Incomplete, and under --no-wait the verdict is the command's", async (_, flags, why) => {
    const command = [fakeKubectl("echo deployment.apps/web created"), "apply", "-f", "app.yaml", ...flags];
    const { code, final } = await run([], command);
    expect([code, final.outcome]).toEqual([3, "Incomplete"]);
    expect(waitOn(final, "web")).toMatchObject({ reason: "Interrupted", message: expect.stringContaining(why) });
    expect(await run(["--no-wait"], command)).toMatchObject({ code: 0, final: { outcome: "Succeeded" } });
  });

  test("nothing is waited for once the command has failed", async () => {
    const kubectl = fakeKubectl(
      "echo deployment.apps/web created; echo 'error: no objects passed to apply' >&2; exit 1",
    );
    const { code, final } = await run([], [kubectl, "apply", "-f", "app.yaml"]);
    expect([code, summary(final)]).toEqual([1, ["Create Completed deployment/web"]]);
  });

  test("--wait with --no-observe is refused", async () =>
    expect(await cli(["run", "--wait", "--no-observe", "--", "true"])).toMatchObject({
      code: 2,
      err: expect.stringContaining("need the cluster"),
    }));
});

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { SOON } from "../support/cli.js";
import { waitOn } from "../support/pods.js";
import { replayed, summary } from "../support/reports.js";
import { useCluster } from "./support/cluster.js";
import { after, configMap, secret, stuck } from "./support/objects.js";
import { asUser, openSpace, script, template, workload } from "./support/observed.js";
import { exec } from "./support/processes.js";

const cluster = useCluster();
const open = (context) => openSpace(cluster, context);

const web = (plays) => workload("Deployment", "web", plays);
const job = (name, plays) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name },
  spec: { backoffLimit: 0, template: template(name, plays) },
});
const causesIn = (reports) => reports.flatMap((it) => it.operations.flatMap(({ cause }) => cause ?? []));
const verdictOf = ({ code, final }) => [code, final.outcome];
const [SUCCEEDED, FAILED, INCOMPLETE] = [
  [0, "Succeeded"],
  [1, "Failed"],
  [3, "Incomplete"],
];

beforeAll(() => {
  exec("kpt", ["live", "install-resource-group"], { env: { ...process.env, ...cluster.env } });
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const definition = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "databases.example.com" },
    spec: {
      group: "example.com",
      scope: "Namespaced",
      names: { kind: "Database", plural: "databases" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
  cluster.kubectl(["apply", "-f", "-"], JSON.stringify(definition));
  cluster.kubectl(["wait", "--for=condition=Established", "crd/databases.example.com"]);
});

describe.concurrent("the connection", () => {
  test("an API server that goes away leaves readiness unchecked", async (context) => {
    const proxy = await (await open(context)).behindProxy();
    const run = proxy.apply([], stuck);
    await run.until("TrackReadiness");
    proxy.stop();
    const result = await run;
    expect(verdictOf(result)).toEqual(INCOMPLETE);
    expect(summary(result.final)).toEqual([
      "Create Completed deployment/stuck",
      "TrackReadiness Failed Interrupted deployment/stuck",
    ]);
    expect(result.final.warnings.join("\n")).toContain("cannot reach the cluster");
  });

  test("a gateway that answers 404 to everything does not show that an object is gone", async (context) => {
    const space = await open(context);
    const proxy = await space.behindProxy();
    proxy.intercept = (_, response) => response.writeHead(404).end("404 page not found");
    const held = { ...stuck, metadata: { name: "held", finalizers: ["example.com/backup"] } };
    await space.kubectl("create", "-f", space.write(held));
    const command = `kubectl -n ${space.namespace} delete deployment held --wait=false`;
    const result = await space.run(proxy.flags, ["sh", "-c", command]);
    expect(verdictOf(result)).toEqual(INCOMPLETE);
    expect(result.final.warnings).toContain("cannot reach the cluster: 404 Not Found");
  });

  test("only reads, never gets a Secret's data, and watches each kind once", async (context) => {
    const space = await open(context);
    const proxy = await space.behindProxy();
    const objects = ["a", "b", "c"].map((name) => workload("Deployment", name));
    await space.kubectl("create", "secret", "generic", "other", "--from-literal=password=canary");
    const result = await proxy.apply([], ...objects, secret("Opaque"));
    expect([...verdictOf(result), result.final.warnings ?? []]).toEqual([...SUCCEEDED, []]);
    expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
    const watched = proxy.requests.flatMap(({ path }) => path.match(/(\w+)\?.*watch=/)?.[1] ?? []);
    // Events are watched too, if a pod is seen before it has started, and these for trouble beside the deploy.
    const others = ["events", "services", "statefulsets", "daemonsets", "jobs"];
    expect([...new Set(watched)].filter((it) => !others.includes(it)).sort()).toEqual([
      "deployments",
      "pods",
      "replicasets",
    ]);
    // While the command runs, after it, and before the verdict.
    expect(watched.filter((it) => it === "pods").length).toBeLessThanOrEqual(3);
    expect(proxy.answers).not.toMatch(/canary|Y2FuYXJ5/);
  });

  test("a Secret's deletion is followed without its data", async (context) => {
    const space = await open(context);
    const proxy = await space.behindProxy();
    const held = { ...secret("Opaque"), metadata: { name: "login", finalizers: ["example.com/backup"] } };
    await space.kubectl("create", "-f", space.write(held));
    const run = space.run(proxy.flags, ["sh", "-c", `kubectl -n ${space.namespace} delete secret login --wait=false`]);
    await run.until("its deletion waits for example.com/backup");
    await space.kubectl("patch", "secret", "login", "--type=merge", "-p", '{"metadata":{"finalizers":null}}');
    const result = await run;
    expect(verdictOf(result)).toEqual(SUCCEEDED);
    expect(waitOn(result.final, "login")).toMatchObject({ type: "TrackAbsence", status: "Completed" });
    expect(waitOn(result.final, "login").cause).toBeUndefined();
    expect(proxy.answers).toContain("example.com/backup");
    expect(proxy.answers).not.toMatch(/canary|Y2FuYXJ5/);
  });

  test.for(["is dropped", "gets a 410"])("a watch that %s misses nothing", async (fate, context) => {
    const space = await open(context);
    const proxy = await space.behindProxy();
    const run = proxy.apply([], stuck);
    await vi.waitFor(() => expect(proxy.watches.size).toBe(4), SOON);
    const expired = { type: "ERROR", object: { kind: "Status", code: 410, message: "too old resource version" } };
    const gone = (response) => response.end(`${JSON.stringify(expired)}\n`);
    // No watch works from here on, so only listing again can show the change.
    if (fate === "gets a 410") proxy.intercept = (path, response) => path.includes("watch=") && gone(response);
    for (const response of proxy.watches) fate === "gets a 410" ? gone(response) : response.destroy();
    await space.kubectl("annotate", "pods", "--all", "never-ready-");
    const result = await run;
    expect(verdictOf(result)).toEqual(SUCCEEDED);
    if (fate === "gets a 410") expect(result.final.warnings).toBeUndefined();
  });

  test("the documented Role is enough, in one namespace", async (context) => {
    const proxy = await asUser(await open(context));
    const { final } = await proxy.apply(["--logs"], web("init-crash"));
    expect(waitOn(final, "web").cause).toMatchObject({ reason: "CrashLoopBackOff", container: "migrate" });
    expect(waitOn(final, "web").cause.logs.join("\n")).toContain("already exists");
    expect(final.warnings).toBeUndefined();
  });

  test("with no right to list pods, readiness is still checked, with a warning", async (context) => {
    const proxy = await asUser(await open(context), "pods");
    const result = await proxy.apply([], web());
    expect(verdictOf(result)).toEqual(SUCCEEDED);
    expect(waitOn(result.final, "web").status).toBe("Completed");
    expect(result.final.warnings).toEqual([expect.stringMatching(/cannot watch Pods: .*forbidden/)]);
  });
});

describe.concurrent("kinds", () => {
  test.for(["StatefulSet", "DaemonSet"])("a %s turns ready, and then its upgrade fails", async (kind, context) => {
    const space = await open(context);
    expect(verdictOf(await space.apply([], workload(kind, "db")))).toEqual(SUCCEEDED);
    const result = await space.apply([], workload(kind, "db", "missing-image"));
    expect(verdictOf(result)).toEqual(FAILED);
    expect(waitOn(result.final, "db")).toMatchObject({
      reason: "Error",
      cause: { reason: "ImagePullBackOff", object: expect.stringContaining(`Pod ${space.namespace}/db-`) },
    });
  });

  test("Jobs are followed to their end", async (context) => {
    const result = await (await open(context)).apply(
      ["--no-fail-fast"],
      job("good", "job-succeeds"),
      job("bad", "job-fails"),
    );
    expect(verdictOf(result)).toEqual(FAILED);
    expect(waitOn(result.final, "good").status).toBe("Completed");
    expect(waitOn(result.final, "bad").cause).toMatchObject({
      reason: "BackoffLimitExceeded",
      message: expect.stringContaining("exit code"),
    });
  });

  test("a bare Pod may restart once, but not go on crashing", async (context) => {
    const space = await open(context);
    const pod = (name) => {
      const { metadata, spec } = template(name, name);
      return { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name }, spec };
    };
    expect(verdictOf(await space.apply([], pod("crash-once")))).toEqual(SUCCEEDED);
    const { final } = await space.apply([], pod("out-of-memory"));
    expect(waitOn(final, "out-of-memory")).toMatchObject({ status: "Failed", cause: { reason: "OOMKilled" } });
  });

  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const balancer = { type: "LoadBalancer", ports: [{ port: 80 }] };
  test.for([
    ["PersistentVolumeClaim", claim, "ProvisioningFailed", { phase: "Bound" }],
    ["Service", balancer, "SyncLoadBalancerFailed", { loadBalancer: { ingress: [{ hostname: "lb.example.com" }] } }],
  ])("a %s is explained by its Event until it is ready", async ([kind, spec, reason, status], context) => {
    const { namespace, apply } = await open(context);
    const run = apply([], { apiVersion: "v1", kind, metadata: { name: "it" }, spec });
    await run.until("TrackReadiness");
    const path = `/api/v1/namespaces/${namespace}/${kind.toLowerCase()}s/it`;
    const { uid } = (await cluster.call("GET", path)).metadata;
    await cluster.call("POST", `/api/v1/namespaces/${namespace}/events`, {
      metadata: { name: "it.1" },
      involvedObject: { kind, namespace, name: "it", uid },
      type: "Warning",
      reason,
      message: "the cloud refused",
    });
    await run.until(`"reason":"${reason}","message":"the cloud refused"`);
    await cluster.call("PATCH", `${path}/status`, { status });
    const result = await run;
    expect([...verdictOf(result), causesIn([result.final])]).toEqual([...SUCCEEDED, []]);
  });

  test("a custom resource's failing condition is its cause, and is hopeless once it is Stalled", async (context) => {
    const { namespace, apply } = await open(context);
    const notReady = { type: "Ready", status: "False", reason: "Provisioning", message: "no disk yet" };
    const database = { apiVersion: "example.com/v1", kind: "Database", metadata: { name: "orders" } };
    const run = apply([], { ...database, status: { conditions: [notReady] } });
    await run.until('"reason":"Provisioning","message":"no disk yet"');
    const stalled = { type: "Stalled", status: "True", reason: "BadVersion", message: "there is no version 99" };
    await cluster.call("PATCH", `/apis/example.com/v1/namespaces/${namespace}/databases/orders`, {
      status: { conditions: [notReady, stalled] },
    });
    const result = await run;
    expect(verdictOf(result)).toEqual(FAILED);
    expect(waitOn(result.final, "orders").cause).toMatchObject({ reason: "BadVersion", message: stalled.message });
  });

  test("a quota that refuses the pods is the cause", async (context) => {
    const space = await open(context);
    await space.kubectl("create", "quota", "small", "--hard=pods=0");
    await space.kubectl("wait", "quota/small", "--for=jsonpath={.status.used.pods}=0");
    const run = space.apply([], web());
    await run.until("exceeded quota");
    run.interrupt();
    const result = await run;
    expect([result.signal, result.final.outcome]).toEqual(["SIGINT", "Incomplete"]);
    expect(causesIn(result.reports).at(-1).reason).toBe("FailedCreate");
  });

  test("a held finalizer is named when time runs out", async (context) => {
    const space = await open(context);
    const manifests = space.write(configMap("held", { finalizers: ["example.com/backup"] }), configMap("free"));
    await space.kubectl("apply", "-f", manifests);
    const result = await space.run(["--timeout", "8s"], ["kubectl", "delete", "-f", manifests]);
    expect(verdictOf(result)).toEqual(FAILED);
    expect([result.final.counts.failed, result.final.errors]).toEqual([1, []]);
    expect(waitOn(result.final, "held")).toMatchObject({
      type: "TrackAbsence",
      reason: "Timeout",
      cause: { reason: "Finalizer", message: expect.stringContaining("example.com/backup") },
    });
  });
});

describe.concurrent("upgrades", () => {
  test.for(["Deployment", "StatefulSet", "DaemonSet"])("a colleague rolls a %s back", async (kind, context) => {
    const space = await open(context);
    expect(verdictOf(await space.apply([], workload(kind, "web")))).toEqual(SUCCEEDED);
    const run = space.apply([], workload(kind, "web", "missing-volume"));
    await run.until("FailedMount");
    await sleep(2000);
    await space.kubectl("rollout", "undo", `${kind}/web`);
    const result = await run;
    expect([...verdictOf(result), waitOn(result.final, "web").reason]).toEqual([...FAILED, "RolledBack"]);
  });

  test("healthy old pods do not hide broken new ones", async (context) => {
    const space = await open(context);
    expect(verdictOf(await space.apply([], web()))).toEqual(SUCCEEDED);
    const result = await space.apply([], web("crash-loop"));
    expect(verdictOf(result)).toEqual(FAILED);
    expect(waitOn(result.final, "web").cause).toEqual({
      reason: "CrashLoopBackOff",
      message: "container app ended with exit code 3, and has restarted 3 times",
      object: expect.stringContaining(`Pod ${space.namespace}/web-`),
      container: "app",
      restarts: 3,
      since: expect.any(String),
    });
  });

  test.for([
    ["Deployment", "crash-loop", "CrashLoopBackOff"],
    // Its new pod has the old one's name.
    ["StatefulSet", "missing-volume", "FailedMount"],
  ])("a fix for a %s succeeds, and the old pods' trouble is not blamed", async ([kind, plays, reason], context) => {
    const space = await open(context);
    const broken = space.apply([], workload(kind, "web", plays));
    await broken.until(reason);
    if (kind === "StatefulSet") broken.interrupt();
    await broken;
    const fix = space.apply([], workload(kind, "web", "healthy"));
    await fix.until("TrackReadiness");
    // A StatefulSet does not replace a pod that has never been ready.
    if (kind === "StatefulSet") await space.kubectl("delete", "pod", "web-0", "--wait=false");
    const result = await fix;
    const blamed = causesIn(result.reports).filter(({ message }) => !message.includes("has the old template"));
    expect([...verdictOf(result), blamed]).toEqual([...SUCCEEDED, []]);
  });
});

describe.concurrent("commands", () => {
  test("--fail-fast stops kpt, and says what was blocked", async (context) => {
    const { namespace, file, exec, write, run } = await open(context);
    await exec("kpt", "pkg", "init", file());
    await exec("kpt", "live", "init", file(), "--namespace", namespace);
    write(web("missing-image"), configMap("needy", after(`apps/namespaces/${namespace}/Deployment/web`)));
    const result = await run(["--fail-fast"], ["kpt", "live", "apply", file()]);
    const culprit = waitOn(result.final, "web");
    expect(verdictOf(result)).toEqual(FAILED);
    expect(culprit).toMatchObject({ reason: "Error", cause: { reason: "ImagePullBackOff" } });
    expect(result.final.operations.find(({ name }) => name === "needy")).toMatchObject({
      reason: "DependencyFailed",
      blockedBy: culprit.id,
    });
  });

  test("kubectl rollout status gets causes with no flag, and none with --no-observe", async (context) => {
    const space = await open(context);
    await space.kubectl("apply", "-f", space.write(web("missing-secret")));
    const command = ["kubectl", "-n", space.namespace, "rollout", "status", "deployment/web", "--timeout"];
    const observed = space.run([], [...command, "0"]);
    await observed.until('secret \\"db\\" not found');
    observed.interrupt();
    await observed;
    const [timedOut, unobserved] = await Promise.all(
      [[], ["--no-observe"]].map((it) => space.run(it, [...command, "2s"])),
    );
    expect(waitOn(timedOut.final, "web").cause.reason).toBe("CreateContainerConfigError");
    expect([verdictOf(timedOut), verdictOf(unobserved), causesIn(unobserved.reports)]).toEqual([FAILED, FAILED, []]);
  });

  test.for([
    ["crash-loop", FAILED],
    ["healthy", SUCCEEDED],
  ])("what kubectl rollout status called ready is checked again: %s", async ([plays, verdict], context) => {
    const space = await open(context);
    await space.kubectl("apply", "-f", space.write(web(plays)));
    const status = ["kubectl", "-n", space.namespace, "rollout", "status", "deployment/web"];
    expect(verdictOf(await space.run([], status))).toEqual(verdict);
  });

  test("--logs adds the container's last lines, masked, and a recording keeps the cause", async (context) => {
    const space = await open(context);
    const path = space.file("run.jsonl");
    const { final, out, err } = await space.apply(["--logs", "--record", path], web("crash-loop"));
    const recording = readFileSync(path, "utf8");
    expect(waitOn(final, "web").cause.logs).toEqual([
      "starting shop 1.1",
      expect.stringContaining("connecting with password="),
      'fatal: relation "orders" does not exist',
    ]);
    expect(out + err + recording).not.toContain("hunter2-canary");
    expect(replayed(recording)).toEqual(final);
  });

  test("a script's objects are found in the namespace that their manifests name", async (context) => {
    const space = await open(context);
    const manifests = space.write(workload("Deployment", "elsewhere", "invalid-image"));
    const { final } = await space.run([], script(manifests));
    expect(waitOn(final, "elsewhere")).toMatchObject({
      namespace: space.namespace,
      cause: { reason: "InvalidImageName" },
    });
  });

  test.for([
    [undefined, SUCCEEDED],
    ["invalid-image", FAILED],
  ])("a tool whose output is not read is judged by its plan's objects: %s", async ([plays, verdict], context) => {
    const space = await open(context);
    const manifests = space.write(web(plays), configMap("settings"));
    const tool = ["sh", "-c", 'kubectl apply -f "$0" >/dev/null && echo shipped', manifests];
    const result = await space.run(["--no-intercept", "--plan", manifests], tool);
    expect(verdictOf(result)).toEqual(verdict);
    expect(waitOn(result.final, "web").cause?.reason).toBe(plays && "InvalidImageName");
    expect(result.final.warnings.join("\n")).toContain("only the readiness");
  });

  test("runApplier takes the same options, and the kubeconfig of its env", async (context) => {
    const space = await open(context);
    const options = { env: { ...process.env, ...cluster.env }, logs: true, settleMs: 3000 };
    const final = await lastValueFrom(
      runApplier(["kubectl", "apply", "-f", space.write(web("out-of-memory"))], options),
    );
    expect(final.outcome).toBe("Failed");
    expect(waitOn(final, "web").cause).toMatchObject({ reason: "OOMKilled", logs: [expect.any(String)] });
  });
});

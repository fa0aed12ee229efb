import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { CLI, cli, jsonLines, ROOT, SOON, scratch, start, startCli } from "../support/cli.js";
import { onObjects, summary } from "../support/reports.js";
import { useCluster } from "./support/cluster.js";
import { after, badService, configMap, deployment, deployTo, secret, stuck } from "./support/objects.js";
import { exec, need } from "./support/processes.js";

const cluster = useCluster();
const { env, kubectl } = cluster;
const { workspace, kptPackage, run } = deployTo(cluster);

/** Every claim of the report must be true of the cluster. `existing`: objects that were there before an apply failed. */
function expectTrueOfCluster({ namespace }, report, existing = []) {
  const { items } = JSON.parse(
    kubectl(["get", "deployments,configmaps,services,secrets", "-n", namespace, "-o", "json"]),
  );
  expect(report.counts.total).toBeGreaterThan(0);
  for (const { Kind, name, type, status, id } of onObjects(report)) {
    const object = items.find((it) => it.kind === Kind && it.metadata.name === name);
    const ready = object !== undefined && (Kind !== "Deployment" || object.status.availableReplicas === 2);
    const done = status === "Completed";
    if (type === "TrackReadiness") expect(ready && !existing.includes(name), id).toBe(done);
    else if (type === "Delete" || type === "TrackAbsence") expect(object === undefined, id).toBe(done);
    else expect(object !== undefined, id).toBe(done || existing.includes(name));
  }
}

describe("kpt", () => {
  beforeAll(() => void exec("kpt", ["live", "install-resource-group"], { env: { ...process.env, ...env } }));

  test("an install with dependencies, an upgrade with a prune, and a destroy", async () => {
    const pkg = kptPackage("shop");
    const objects = [deployment("db"), deployment("web", after("apps/namespaces/shop/Deployment/db"))];
    pkg.write(...objects, configMap("old"));
    const recording = scratch()("install.jsonl");
    const install = await run(["kpt", "live", "apply", pkg.folder], ["--record", recording]);
    expect([install.code, install.final.outcome, install.final.counts.completed]).toEqual([0, "Succeeded", 6]);
    expect(install.reports[0].operations.map(({ id, status }) => [id, status])).toEqual(
      install.final.operations.map(({ id }) => [id, "Pending"]),
    );
    expectTrueOfCluster(pkg, install.final);
    expect(JSON.parse((await cli(["replay", recording, "-o", "json"])).out)).toEqual(install.final);

    pkg.write(...objects, configMap("new"));
    const upgrade = await run(["kpt", "live", "apply", pkg.folder]);
    expect(summary(upgrade.reports[0])).toContain("Delete Pending configmap/old");
    expect([upgrade.code, upgrade.final.planned, upgrade.final.counts.completed]).toEqual([0, true, 8]);
    expectTrueOfCluster(pkg, upgrade.final);

    const destroy = await run(["kpt", "live", "destroy", pkg.folder]);
    expect([destroy.code, destroy.final.planned, destroy.final.counts.completed]).toEqual([0, true, 6]);
    expectTrueOfCluster(pkg, destroy.final);
    expect((await run(["kpt", "live", "destroy", pkg.folder])).final).toMatchObject({
      outcome: "Succeeded",
      counts: { total: 0 },
    });
  });

  test("a rejected object blocks its dependent", async () => {
    const pkg = kptPackage("rejected");
    pkg.write(badService, configMap("fine"), configMap("needy", after("/namespaces/rejected/Service/bad")));
    const { code, final } = await run(["kpt", "live", "apply", pkg.folder]);
    const [bad, needy] = ["bad", "needy"].map((name) => final.operations.find((it) => it.name === name));
    expect([code, final.outcome, final.errors, needy.blockedBy]).toEqual([3, "Failed", [], bad.id]);
    expect(bad.message).toContain("must be between 1 and 65535");
    expectTrueOfCluster(pkg, final);
  });

  test("a timeout says what was awaited", async () => {
    const pkg = kptPackage("slow");
    pkg.write(stuck, configMap("fine"));
    const { code, final } = await run([
      "kpt",
      "live",
      "apply",
      pkg.folder,
      "--reconcile-timeout",
      "4s",
      "--output",
      "table",
    ]);
    expect([code, final.outcome]).toEqual([3, "Failed"]);
    expect(final.operations.find(({ status }) => status === "Failed")).toMatchObject({
      reason: "Timeout",
      message: "Available: 0/2",
    });
    expectTrueOfCluster(pkg, final);
  });

  test.each([
    ["full", ">/dev/full"],
    ["head", "| head -n 1"],
  ])("all is applied though the output is lost (%s)", async (name, redirection) => {
    const pkg = kptPackage(`lost-${name}`);
    pkg.write(deployment("db"), configMap("later", after(`apps/namespaces/${pkg.namespace}/Deployment/db`)));
    const script = `"$0" "$1" run -- kpt live apply "$2" ${redirection}`;
    const { err } = await start("sh", ["-c", script, process.execPath, CLI, pkg.folder], { env }).done;
    expect(err).toContain("cannot write the output");
    expect(kubectl(["get", "configmap/later", "-n", pkg.namespace, "-o", "name"])).toBe("configmap/later\n");
  });

  test("Ctrl-C leaves an Incomplete report", async () => {
    const pkg = kptPackage("interrupted");
    pkg.write(stuck, configMap("later", after("apps/namespaces/interrupted/Deployment/stuck")));
    const running = startCli(["run", "-o", "jsonl", "--", "kpt", "live", "apply", pkg.folder], { env });
    await vi.waitFor(() => expect(running.out).toContain("Available: 0/2"), SOON);
    running.child.kill("SIGINT");
    const { signal, out } = await running.done;
    const final = jsonLines(out).at(-1);
    expect([signal, final.outcome]).toEqual(["SIGINT", "Incomplete"]);
    expect(summary(final).slice(1, 3)).toEqual([
      "TrackReadiness Failed Interrupted deployment/stuck",
      "Apply Canceled configmap/later",
    ]);
    expectTrueOfCluster(pkg, final);
  });
});

test("kubectl: apply, rollout status, a rejected Secret, and delete", async () => {
  const app = workspace("blog");
  const file = app.write(deployment("site"), secret("Opaque"));
  const script = `kubectl apply -f "$0" && kubectl rollout status -n blog deployment/site`;
  const install = await run(["sh", "-c", script, file]);
  expect([install.code, summary(install.final)]).toEqual([
    0,
    ["Create Completed deployment/site", "Create Completed secret/login", "TrackReadiness Completed deployment/site"],
  ]);
  expectTrueOfCluster(app, install.final);

  app.write(deployment("site"), secret("example.com/other"), badService);
  const rejected = await run([need("kubectl"), "apply", "-f", file], ["--plan", file]);
  expect([rejected.code, rejected.final.errors, summary(rejected.final).slice(1)]).toEqual([
    1,
    [],
    ["Apply Failed Error secret/login", "Apply Failed Error service/bad"],
  ]);
  expect(rejected.err).toContain("field is immutable");
  expect(rejected.out + rejected.err).not.toContain("canary");
  expectTrueOfCluster(app, rejected.final, ["login"]);

  const removal = await run(["kubectl", "delete", "-f", file, "--ignore-not-found"]);
  expect([removal.code, removal.final.counts.completed]).toEqual([0, 2]);
  expectTrueOfCluster(app, removal.final);
});

test.each(["name", "json", "yaml"])("kubectl apply -o %s is understood, of one object or several", async (form) => {
  const app = workspace(`form-${form}`);
  const tricky = { ...configMap("notes"), data: { text: "error: boom\nkind: Pod\nmetadata:\n  name: x\n" } };
  for (const objects of [[secret("Opaque")], [deployment("site"), tricky, secret("Opaque")]]) {
    const { code, final, out, err } = await run(
      ["kubectl", "apply", "-f", app.write(...objects), "-o", form],
      ["--no-plan"],
    );
    expect([code, summary(final)]).toEqual([
      0,
      objects.map((it) => `Apply Completed ${it.kind.toLowerCase()}/${it.metadata.name}`),
    ]);
    expect(out + err).not.toMatch(/canary|Y2FuYXJ5/);
  }
});

test("by its text alone, a script that tolerates errors and polls stays green", async () => {
  const app = workspace("tolerant");
  const script = `kubectl create ns tolerant || true; (sleep 1; kubectl apply -f "$0") &
    until kubectl get -n tolerant configmap/a; do sleep 0.3; done; wait; kubectl delete -n tolerant configmap/b || true`;
  const { code, final } = await run(["sh", "-c", script, app.write(configMap("a"))], ["--no-observe"]);
  expect([code, final.warnings.join()]).toEqual([
    0,
    expect.stringMatching(/already exists.*"a" not found.*"b" not found/),
  ]);
});

test("kubectl delete -i shows its question", async () => {
  const file = workspace("asking").write(configMap("a"));
  kubectl(["apply", "-f", file]);
  const running = startCli(["run", "--no-wait", "-o", "json", "--", "kubectl", "delete", "-i", "-f", file], { env });
  await vi.waitFor(() => expect(running.err).toContain("Do you want to continue?"), SOON);
  running.child.stdin.end("y\n");
  expect(summary(JSON.parse((await running.done).out))).toEqual(["Delete Completed configmap/a"]);
});

describe("the Go example", () => {
  const cwd = join(ROOT, "examples/go-applier");
  const program = join(ROOT, "node_modules/.cache/go-applier");
  beforeAll(() => void exec("go", ["build", "-buildvcs=false", "-o", program, "."], { cwd }));

  test.each([
    ["string", [], "must be between 1 and 65535"],
    ["marshal", ["-json"], "json.Marshal"],
  ])("in its %s form", async (form, flags, cause) => {
    const app = workspace(`go-${form}`);
    const command = [program, "-namespace", app.namespace, ...flags, app.folder];
    app.write(deployment("web"), secret("Opaque"), configMap("old"));
    const install = await run(command);
    expect([install.code, install.reports[0].counts, install.final.counts.completed]).toEqual([
      0,
      expect.objectContaining({ total: 6, pending: 6 }),
      6,
    ]);
    expect(install.out + install.err).not.toMatch(/canary|Y2FuYXJ5/);
    expectTrueOfCluster(app, install.final);

    app.write(deployment("web"), secret("Opaque"), badService);
    const upgrade = await run(command);
    expect([upgrade.code, summary(upgrade.final)]).toEqual([
      1,
      expect.arrayContaining(["Apply Failed Error service/bad", "TrackAbsence Completed configmap/old"]),
    ]);
    expect(upgrade.out).toContain(cause);
    expectTrueOfCluster(app, upgrade.final);
  });
});

/** What `run` and `status` do with few flags or none, on a real cluster. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { SOON, startCli } from "../support/cli.js";
import { NOT_CHECKED } from "../support/unchecked.js";
import { useCluster } from "./support/cluster.js";
import { stuck } from "./support/objects.js";
import { workload } from "./support/observed.js";
import { need } from "./support/processes.js";
import { openSite } from "./support/site.js";

const cluster = useCluster();

/** The contexts `here` and `there` lead to one cluster, which is enough to tell whether a call was made. */
async function open(context) {
  const site = await openSite({ here: cluster, there: cluster }, context);
  const read = (name) => readFileSync(site.file(name), "utf8");
  const kubeProgress = (args, env) =>
    startCli(args, { cwd: site.file(""), env: { ...site.env, ...env }, atEnd: context.onTestFinished });
  const run = (flags, script, env) =>
    kubeProgress(["run", ...flags, "--", "bash", site.file("deploy.sh", script)], env);
  return { ...site, read, kubeProgress, run, deployments: () => site.sh("kubectl get deployments -o name") };
}

describe.concurrent("run", () => {
  test("with no flags, waits for a good script's objects, though it hides its output", async (context) => {
    const { code, out, err } = await (await open(context)).run([], "kubectl apply -f good.yaml >/dev/null; echo done")
      .done;
    expect([code, out], err).toEqual([0, "done\n"]);
    expect(err).toMatch(/^Succeeded.*1 of 1 object ready$/m);
  });

  test.for([
    ["kubectl", "kubectl apply -f bad.yaml"],
    ["Helm", "helm install shop bad"],
  ])("with no flags, gives the cause of a bad deploy by %s", async ([, script], context) => {
    const { code, err } = await (await open(context)).run([], script).done;
    expect([code, err]).toEqual([1, expect.stringMatching(/^Failed.*\n✗ Deployment \S+\/web: InvalidImageName/m)]);
  });

  test("has the same defaults in code", async (context) => {
    const { env, file } = await open(context);
    const reports = runApplier(["sh", "-c", "kubectl apply -f bad.yaml"], {
      cwd: file(""),
      env: { ...process.env, ...env },
    });
    const { outcome, operations } = await lastValueFrom(reports);
    expect([outcome, operations.flatMap(({ cause }) => cause?.reason ?? [])]).toEqual(["Failed", ["InvalidImageName"]]);
  });

  test("with --no-wait, says in the digest and each file that readiness was not checked", async (context) => {
    const { run, read } = await open(context);
    const files = ["json", "md", "xml", "html"].map((it) => `report.${it}`);
    const flags = ["--no-wait", ...files.flatMap((it) => ["--report", it])];
    const { code, err } = await run(flags, "kubectl apply -f bad.yaml").done;
    expect([code, err.split(NOT_CHECKED).length, err.includes("✓")], err).toEqual([0, 2, false]);
    expect(JSON.parse(read("report.json"))).toMatchObject({ outcome: "Succeeded", warnings: [NOT_CHECKED] });
    for (const it of files) expect(read(it)).toContain(NOT_CHECKED);
  });

  test("with --no-wait, does not say so of what the script itself waited for", async (context) => {
    const script = "kubectl apply -f good.yaml; kubectl rollout status deployment/web";
    const { code, err } = await (await open(context)).run(["--no-wait"], script).done;
    expect([code, err]).toEqual([0, expect.not.stringContaining("not checked")]);
  });

  test.for([
    ["a command", ["kubectl", "apply", "-f", "good.yaml"]],
    ["a script's call", ["sh", "-c", "kubectl apply -f good.yaml; true"]],
  ])("refuses %s that would not go to the context that --context names", async ([, command], context) => {
    const { env, kubeProgress, deployments } = await open(context);
    const both = { KUBECONFIG: `${env.KUBECONFIG}:${env.THERE}` };
    const { code, err } = await kubeProgress(["run", "--context", "there", "--", ...command], both).done;
    expect([code, await deployments()], err).toEqual([2, ""]);
    expect(err).toMatch(/\bthere\b.*\bhere\b|\bhere\b.*\bthere\b/);
  });

  test("lets a call through that names that context itself", async (context) => {
    const { env, run } = await open(context);
    const both = { KUBECONFIG: `${env.KUBECONFIG}:${env.THERE}` };
    const { code, err } = await run(
      ["--context", "there", "--settle=1s"],
      "kubectl --context there apply -f good.yaml",
      both,
    ).done;
    expect([code, err]).toEqual([0, expect.stringMatching(/^Succeeded.* on context there/m)]);
  });

  test("tells of a difference in -n before the call is made", async (context) => {
    const { NS, NS2, file, sh, run, deployments } = await open(context);
    // This kubectl holds back until the warning has been read.
    file(
      "bin/kubectl",
      `#!/bin/sh\nfor _ in $(seq 600); do [ -e go ] && break; sleep 0.1; done\nexec '${need("kubectl")}' "$@"`,
    );
    await sh("chmod +x bin/kubectl");
    const running = run(["-n", NS2, "--settle=1s"], "kubectl apply -f good.yaml");
    await vi.waitFor(() => expect(running.err).toContain(NS2), SOON);
    expect((await cluster.call("GET", `/apis/apps/v1/namespaces/${NS}/deployments`)).items).toEqual([]);
    file("go", "");
    expect([(await running.done).code, await deployments()], running.err).toEqual([0, "deployment.apps/web\n"]);
  });
});

describe.concurrent("a hopeless cause", () => {
  test("ends status --wait, unless --no-fail-fast is given", async (context) => {
    const { sh, kubeProgress } = await open(context);
    await sh("kubectl apply -f bad.yaml");
    const status = (...flags) =>
      kubeProgress(["status", "deployment/web", "--wait", "--timeout", "0", "--settle=1s", ...flags]);
    const [patient, usual] = [status("--no-fail-fast"), status()];
    expect(await usual.done).toMatchObject({ code: 1, out: expect.stringContaining("web: InvalidImageName") });
    await sh("kubectl apply -f good.yaml");
    expect(await patient.done).toMatchObject({
      code: 3,
      out: expect.stringContaining("someone else deployed over it"),
    });
  });

  test("does not interrupt the tool's own wait unasked", async (context) => {
    const { run, read } = await open(context);
    const script = "kubectl apply -f bad.yaml; kubectl rollout status deployment/web --timeout 15s 2>said";
    const { code, err } = await run([], script).done;
    expect([code, err, read("said")]).toEqual([
      1,
      expect.stringContaining("web: InvalidImageName"),
      expect.stringContaining("timed out"),
    ]);
  });

  const WAIT = "kubectl rollout status deployment/web";
  const UNDO = "kubectl rollout undo deployment/web";
  test.for([
    ["its rollback", `${WAIT} || { ${UNDO}; exit 1; }`],
    ["its trap, from a wait under timeout", `set -e; trap '${UNDO}' EXIT; timeout 600 ${WAIT}`],
  ])("under --fail-fast, leaves a script %s", async ([, ending], context) => {
    const { sh, run } = await open(context);
    await sh(`kubectl apply -f good.yaml; ${WAIT}`);
    const template = () => sh("kubectl get deployment/web -o 'jsonpath={.spec.template.spec}'");
    const before = await template();
    const { code, err } = await run(["--fail-fast"], `kubectl apply -f bad.yaml; ${ending}`).done;
    expect([code, err, await template()]).toEqual([1, expect.stringContaining("InvalidImageName"), before]);
  });

  test("under --fail-fast, leaves other work and other waits to finish", async (context) => {
    const { run, read } = await open(context);
    const script = `kubectl apply -f bad.yaml
      { for _ in $(seq 1500); do [ -e interrupted ] && break; sleep 0.1; done; sleep 2; echo migrated >migration; } &
      { kubectl wait --for=create configmap/done --timeout 150s; echo $? >other; } &
      ${WAIT}; echo $? >interrupted; sleep 2; kubectl create configmap done; wait; exit 1`;
    const { code, err } = await run(["--fail-fast"], script).done;
    expect([code, read("migration"), read("other")], err).toEqual([1, "migrated\n", "0\n"]);
    expect([read("interrupted"), err]).toEqual([
      expect.stringMatching(/^[1-9]/),
      expect.stringContaining("InvalidImageName"),
    ]);
  });
});

describe.concurrent("a crash loop beside a database that is on its way", () => {
  /** Gives the run once the application has crashed four times, and the database has then become ready. */
  async function crashing(context) {
    const { NS, file, run } = await open(context);
    file("web.yaml", workload("Deployment", "web", "crash-loop"));
    file("db.yaml", stuck);
    const running = run(["--settle=1s"], "kubectl apply -f web.yaml -f db.yaml");
    const path = `/api/v1/namespaces/${NS}/pods`;
    const pods = async (name) => (await cluster.call("GET", `${path}?labelSelector=name%3D${name}`)).items;
    const setStatus = async (name, status) => {
      for (const { metadata } of await pods(name))
        await cluster.call("PATCH", `${path}/${metadata.name}/status`, { status });
    };
    const container = await vi.waitFor(
      async () => {
        const [status] = (await pods("web"))[0].status.containerStatuses;
        expect(status).toMatchObject({ restartCount: 3, state: { waiting: {} } });
        return status;
      },
      { timeout: 90_000, interval: 500 },
    );
    const isStillWaiting = async () => {
      await sleep(3000);
      expect(running.child.exitCode, running.err).toBeNull();
    };
    await isStillWaiting();
    await setStatus("stuck", readiness());
    await vi.waitFor(() => expect(running.err).toMatch(/ready +Deployment \S*stuck/), SOON);
    await isStillWaiting();
    const restart = (status, more) =>
      setStatus("web", { ...more, containerStatuses: [{ ...container, restartCount: 4, ...status }] });
    return { running, container, restart };
  }
  const readiness = () => ({
    phase: "Running",
    conditions: [{ type: "Ready", status: "True", lastTransitionTime: new Date().toISOString() }],
  });

  test("succeeds if its next start does", async (context) => {
    const { running, restart } = await crashing(context);
    await restart(
      { ready: true, started: true, state: { running: { startedAt: new Date().toISOString() } } },
      readiness(),
    );
    const { code, err } = await running.done;
    expect([code, err]).toEqual([0, expect.stringMatching(/^Succeeded.*2 of 2 objects ready/m)]);
  });

  test("fails at one more crash", async (context) => {
    const { running, container, restart } = await crashing(context);
    const now = new Date().toISOString();
    await restart({
      lastState: { terminated: { ...container.lastState.terminated, startedAt: now, finishedAt: now } },
    });
    const { code, err } = await running.done;
    expect([code, err]).toEqual([1, expect.stringMatching(/✗ Deployment \S+\/web: CrashLoopBackOff/)]);
  });
});

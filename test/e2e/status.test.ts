import { mkdirSync, symlinkSync } from "node:fs";
import { delimiter } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, test, vi } from "vitest";
import { CLI, cli, SOON, start } from "../support/cli.js";
import { waitOn } from "../support/pods.js";
import { useCluster } from "./support/cluster.js";
import { stuck } from "./support/objects.js";
import { asUser, openSpace, workload } from "./support/observed.js";

const cluster = useCluster();

/** A namespace with a healthy `web`, and what else is given. */
async function open(context, ...more) {
  const space = await openSpace(cluster, context);
  await space.kubectl("apply", "-f", space.write(workload("Deployment", "web"), ...more));
  await space.kubectl("rollout", "status", "deployment/web");
  const status = async (...args) => {
    const { code, out, err } = await cli(["status", "-o", "json", "-n", space.namespace, ...args], {
      env: cluster.env,
      atEnd: context.onTestFinished,
    });
    const report = out ? JSON.parse(out) : undefined;
    const names = report?.operations.filter(({ category }) => category === "track").map(({ name }) => name);
    return { code, err, report, names };
  };
  return { ...space, status };
}

describe.concurrent("status", () => {
  test("names what is wrong with only the documented Role, and a dump says the same", async (context) => {
    const space = await open(context, workload("StatefulSet", "db", "init-crash"));
    const proxy = await asUser(space);
    const { report, names } = await vi.waitFor(async () => {
      const result = await space.status("--logs", "--kubeconfig", space.file("kubeconfig"));
      expect(waitOn(result.report, "db").cause?.logs.join()).toContain("already exists");
      return result;
    }, SOON);
    expect([report.outcome, names, report.warnings]).toEqual(["Failed", ["web", "db"], undefined]);
    expect(proxy.requests.filter(({ method, path }) => method !== "GET" || path.includes("watch="))).toEqual([]);

    const saved = space.file("dump.yaml", await space.kubectl("get", "all,pvc,events", "-o", "yaml"));
    const later = await space.status("--from", saved);
    expect([later.code, later.names, waitOn(later.report, "db").cause.container]).toEqual([1, names, "migrate"]);
  });

  test.for([
    ["jobs", 0, "cannot list Jobs"],
    ["deployments", 3, "Deployments could not be seen"],
  ])("says so if it may not see %s", async ([without, code, warning], context) => {
    const space = await open(context);
    await asUser(space, without);
    const result = await space.status("--kubeconfig", space.file("kubeconfig"));
    expect([result.code, result.report.warnings[0]]).toEqual([code, expect.stringContaining(warning)]);
  });

  test("takes names, labels and manifests, in one namespace or all", async (context) => {
    const space = await open(context, workload("Deployment", "queue-of-one", undefined, { labels: { only: "here" } }));
    await space.kubectl("rollout", "status", "deployment/queue-of-one");
    expect(await space.status("deploy/web")).toMatchObject({ code: 0, names: ["web"] });
    expect(await space.status("-A", "-l", "only=here")).toMatchObject({ code: 0, names: ["queue-of-one"] });
    expect(await space.status("-f", space.file("app.yaml"))).toMatchObject({ code: 0, names: ["web", "queue-of-one"] });
    expect(await space.status("deploy/wbe")).toMatchObject({ code: 1, names: ["wbe"] });
    expect(await space.status("-n", "nowhere")).toMatchObject({ code: 3, names: [] });
    expect(await space.status("widgets")).toMatchObject({ code: 2, err: expect.stringContaining('no kind "widgets"') });
  });

  test("takes a release, from its record or else from annotations", async (context) => {
    const space = await open(context);
    mkdirSync(space.file("chart/templates"), { recursive: true });
    space.file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    space.file("chart/templates/it.yaml", dump(workload("Deployment", "charted")));
    await space.exec("helm3", "install", "shop", space.file("chart"), "-n", space.namespace, "--wait");
    expect(await space.status("--release", "shop")).toMatchObject({ code: 0, names: ["charted"] });
    expect(await space.status("--release", "sohp")).toMatchObject({
      code: 2,
      err: expect.stringContaining("no Helm release"),
    });
    await asUser(space);
    const { code, names, report } = await space.status("--release", "shop", "--kubeconfig", space.file("kubeconfig"));
    expect([code, names, report.warnings]).toEqual([0, ["charted"], [expect.stringContaining("by their annotations")]]);
  });

  test("what is on its way is Incomplete, unless it is waited for", async (context) => {
    const space = await open(context, stuck);
    expect((await space.status()).code).toBe(3);
    expect(waitOn((await space.status("--wait", "--timeout", "2s")).report, "stuck").reason).toBe("Timeout");
    const waiting = space.status("--wait", "--settle", "1s");
    await space.kubectl("annotate", "pods", "--all", "never-ready-");
    expect((await waiting).code).toBe(0);
  });

  test("a cluster that is out of reach is Incomplete, with one warning", async (context) => {
    const space = await open(context);
    (await space.behindProxy()).stop();
    const { code, report } = await space.status("--kubeconfig", space.file("kubeconfig"));
    expect([code, report.warnings]).toEqual([
      3,
      [expect.stringMatching(/context test: .*Deployments: .*ECONNREFUSED/)],
    ]);
  });

  test("is a kubectl plugin", async (context) => {
    const space = await open(context);
    symlinkSync(CLI, space.file("kubectl-progress"));
    const env = { ...cluster.env, PATH: space.file() + delimiter + process.env.PATH };
    const args = ["progress", "status", "-n", space.namespace];
    const { code, out } = await start("kubectl", args, { env, atEnd: context.onTestFinished }).done;
    expect([code, out]).toEqual([0, expect.stringContaining("1 of 1 object ready")]);
  });
});

import { mkdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { summarize } from "kube-progress";
import { describe, expect, test, vi } from "vitest";
import { cli, jsonLines, outputOf, SOON, scratch } from "../support/cli.js";
import { summary } from "../support/reports.js";
import { useCluster } from "./support/cluster.js";
import { need } from "./support/processes.js";

const { env } = useCluster();

const TEMPLATE = `
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {word: {{ .Values.word }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: { {{ with .Values.plays }}plays: {{ . }}{{ end }} } }
    spec: {containers: [{name: app, image: example.com/app}]}
{{- if .Values.legacy }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: legacy}
{{- end }}
{{- with .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded,hook-failed"}}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {plays: {{ . }} } }
    spec: {restartPolicy: Never, containers: [{name: app, image: example.com/app}]}
{{- end }}
`;

describe.concurrent.each([
  ["helm3", "--atomic"],
  ["helm4", "--rollback-on-failure"],
])("%s", (program, atomic) => {
  function chart(name, { onTestFinished: atEnd }) {
    const [file, namespace, options] = [scratch(atEnd), `${program}-${name}`, { env, atEnd }];
    mkdirSync(file("templates"));
    file("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    file("templates/all.yaml", TEMPLATE);
    file("templates/NOTES.txt", "Visit the shop.");
    const deploy = ["upgrade", "--install", "shop", file(), "--create-namespace", "--set", "word=canary"];
    const exec = (tool, ...args) => outputOf(need(tool), [...args, "-n", namespace], options);
    async function run(flags, ...command) {
      const { code, out, err } = await cli(["run", "-o", "jsonl", "--settle=1s", ...flags, "--", ...command], options);
      expect(out + err).not.toMatch(/canary|Y2FuYXJ5|\[debug\]|level=DEBUG|runtime\.go/);
      const reports = jsonLines(out);
      const final = reports.at(-1);
      return { code, err, reports, final, causes: summarize(final).causes.map(({ title }) => title) };
    }
    return {
      namespace,
      file,
      helm: (...args) => run([], need(program), ...args, "-n", namespace),
      kubectl: (...args) => exec("kubectl", ...args),
      install: (...args) => exec(program, ...deploy, "--wait", ...args),
      upgrade: (args, flags = []) => run(flags, need(program), ...deploy, "-n", namespace, ...args.split(" ")),
      script: (args) =>
        run([], "sh", "-c", '"$@"', "sh", need(program), ...deploy, "-n", namespace, ...args.split(" ")),
      uninstall: () => run([], need(program), "uninstall", "shop", "-n", namespace),
      status: async () => JSON.parse(await exec(program, "status", "shop", "-o", "json")).info.status,
    };
  }

  test("an install with a hook, an upgrade that removes an object, and an uninstall", async (context) => {
    const shop = chart("life", context);
    const install = await shop.upgrade("--wait --set legacy=true,hook=job-succeeds");
    expect([install.code, install.err]).toEqual([0, expect.stringContaining("Visit the shop.")]);
    expect(install.reports.find(({ planned }) => planned).counts).toMatchObject({ total: 8, completed: 0 });
    expect(install.final.counts).toMatchObject({ total: 8, completed: 8 });

    const upgrade = await shop.upgrade("--wait -o json");
    expect(upgrade.reports.flatMap(summary)).toContain("Delete Pending configmap/legacy");
    expect([upgrade.code, summary(upgrade.final)]).toEqual([
      0,
      expect.arrayContaining(["Delete Completed configmap/legacy"]),
    ]);
    expect(JSON.parse(upgrade.err)).toMatchObject({ name: "shop", version: 2, info: { status: "deployed" } });
    expect(await shop.upgrade("-o yaml")).toMatchObject({ code: 0, err: expect.stringContaining("version: 3") });

    const removal = await shop.uninstall();
    expect([removal.code, summary(removal.final)]).toEqual([
      0,
      expect.arrayContaining(["TrackAbsence Completed deployment/web"]),
    ]);
    expect(await shop.kubectl("get", "deployments", "-o", "name")).toBe("");
  });

  test("an object that is to be kept by its live annotation is not awaited", async (context) => {
    const shop = chart("keep", context);
    await shop.install("--set", "legacy=true");
    await shop.kubectl("annotate", "configmap/legacy", "helm.sh/resource-policy=keep");
    const { code, final } = await shop.upgrade("--wait", ["--timeout=40s"]);
    expect([code, summary(final).filter((it) => it.includes("legacy"))]).toEqual([0, []]);
    await shop.kubectl("get", "configmap/legacy");
  });

  test("a rollback removes what the failed revision added", async (context) => {
    const shop = chart("back", context);
    await shop.install();
    await expect(shop.install("--set", "legacy=true,plays=missing-secret", "--timeout=1s")).rejects.toThrow();
    const { code, final } = await shop.helm("rollback", "shop", "1");
    expect([code, summary(final)]).toEqual([0, expect.arrayContaining(["Delete Completed configmap/legacy"])]);
  });

  // The rollback marks revision 2 as superseded. Helm then prunes against revision 1 if that is still deployed, and
  // otherwise against the rollback's own revision. Only revision 2 has the ConfigMap.
  test.for([
    ["deployed", "plays="],
    ["failed", "plays=missing-secret"],
  ])("after a failed rollback of a %s revision, what Helm leaves is not awaited", async ([state, plays], context) => {
    const shop = chart(`stuck-${state}`, context);
    await shop.install("--set", "word=older");
    await shop.install("--set", `legacy=true,${plays}`, "--timeout=1s", `--wait=${state === "failed"}`).catch(() => {});
    expect(await shop.status()).toBe(state);
    await shop.kubectl("patch", "secret/db", "-p", '{"immutable": true}');
    expect((await shop.helm("rollback", "shop", "1")).code).toBe(1);
    const { code, final } = await shop.upgrade("--wait", ["--timeout=40s"]);
    await shop.kubectl("get", "configmap/legacy");
    expect([code, summary(final).filter((it) => it.includes("legacy"))]).toEqual([0, []]);
  });

  test.for([
    ["--wait", true],
    ["--wait --debug", true],
    ["--skip-crds", false],
  ])("an install with %s lists the definitions under crds/: %s", async ([flags, listed], context) => {
    const shop = chart(flags.replace(/\W/g, ""), context);
    const group = `${shop.namespace}.example.com`;
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
    const spec = { group, versions, scope: "Namespaced", names: { kind: "Cart", plural: "carts" } };
    const head = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };
    mkdirSync(shop.file("crds"));
    shop.file("crds/cart.yaml", JSON.stringify({ ...head, metadata: { name: `carts.${group}` }, spec }));
    const args = [
      "upgrade",
      "--install",
      "shop",
      shop.file(),
      "--create-namespace",
      "--set",
      "word=canary",
      "-n",
      shop.namespace,
    ];
    const { code, out } = await cli(
      ["run", "-o", "json", "--settle=1s", "--", need(program), ...args, ...flags.split(" ")],
      { env, atEnd: context.onTestFinished },
    );
    const states = JSON.parse(out)
      .operations.filter(({ Kind }) => Kind === head.kind)
      .map((it) => `${it.type} ${it.status}`);
    expect([code, states]).toEqual([0, listed ? ["Apply Completed", "TrackReadiness Completed"] : []]);
  });

  test("a failed hook blocks the release", async (context) => {
    const { code, causes, final } = await chart("hook", context).upgrade("--set hook=job-fails");
    expect([code, causes]).toEqual([1, [`Job ${program}-hook/migrate: BackoffLimitExceeded`]]);
    expect(summary(final)).toContain("Apply Canceled DependencyFailed deployment/web");
    // Helm has deleted the Job.
    expect(summarize(final).causes[0].look).toBeUndefined();
  });

  test("Helm's timeout has a cause", async (context) => {
    const { code, causes } = await chart("slow", context).upgrade("--wait --timeout 8s --set plays=missing-secret");
    expect([code, causes]).toEqual([1, [`Deployment ${program}-slow/web: CreateContainerConfigError`]]);
  });

  test("a colleague rolls the Deployment back while Helm waits", async (context) => {
    const shop = chart("undone", context);
    await shop.install();
    // The server's times have whole seconds, and the two revisions must differ in theirs.
    await sleep(1000);
    const upgrade = shop.upgrade("--wait --set plays=missing-volume");
    await vi.waitUntil(async () => (await shop.kubectl("get", "events")).includes("FailedMount"), {
      ...SOON,
      interval: 250,
    });
    await sleep(2000);
    await shop.kubectl("rollout", "undo", "deployment/web");
    const { code, causes } = await upgrade;
    expect([await shop.status(), code, causes]).toEqual([
      "deployed",
      1,
      [`Deployment ${shop.namespace}/web: rolled back`],
    ]);
  });

  test("the cause survives an automatic rollback", async (context) => {
    const shop = chart("atomic", context);
    await shop.install();
    const { code, causes } = await shop.upgrade(`${atomic} --timeout 15s --set plays=missing-secret`);
    expect([code, causes]).toEqual([
      1,
      ["release shop: rolled back", `Deployment ${shop.namespace}/web: CreateContainerConfigError`],
    ]);
  });

  test.for([
    ["fast", "--wait", "--fail-fast", "failed"],
    ["undo", atomic, "--fail-fast", "deployed"],
    ["late", "--wait", "--timeout=8s", "failed"],
  ])("%s: with %s, %s leaves the release %s", async ([name, args, flag, status], context) => {
    const shop = chart(name, context);
    await shop.install();
    const { code, causes } = await shop.upgrade(`${args} --set plays=invalid-image`, [flag]);
    expect([code, causes.at(-1), await shop.status()]).toEqual([
      1,
      `Deployment ${shop.namespace}/web: InvalidImageName`,
      status,
    ]);
  });

  test("a fix is not failed fast for the trouble that it replaces", async (context) => {
    const shop = chart("fix", context);
    expect((await shop.upgrade("--set plays=invalid-image")).code).toBe(1);
    const fix = await shop.upgrade("--wait --set hook=job-succeeds", ["--fail-fast"]);
    expect([fix.code, await shop.status()]).toEqual([0, "deployed"]);
  });

  test("in a script that goes round the stand-ins, the release's objects are found", async (context) => {
    const shop = chart("script", context);
    const { code, causes } = await shop.script("--set plays=invalid-image");
    expect([code, causes]).toEqual([1, [`Deployment ${shop.namespace}/web: InvalidImageName`]]);
  });
});

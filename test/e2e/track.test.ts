/** A program that deploys with `@kubernetes/client-node`, whose credentials are only in memory. */
import { AppsV1Api, KubeConfig, KubernetesObjectApi } from "@kubernetes/client-node";
import { checkStatus, trackApplier, trackObjects } from "kube-progress/node";
import { concat, lastValueFrom, NEVER, tap } from "rxjs";
import { describe, expect, test } from "vitest";
import { waitOn } from "../support/pods.js";
import { useCluster } from "./support/cluster.js";
import { openSpace, workload } from "./support/observed.js";

const cluster = useCluster();

async function open(context) {
  const space = await openSpace(cluster, context);
  const { namespace } = space;
  const kubeconfig = new KubeConfig();
  kubeconfig.loadFromString(cluster.kubeconfig(cluster.port));
  const api = KubernetesObjectApi.makeApiClient(kubeconfig);
  const options = { kubeconfig, settleMs: 0, env: { KUBECONFIG: space.file("none") } };
  const apply = (it) =>
    api.patch(
      { ...it, metadata: { ...it.metadata, namespace } },
      undefined,
      undefined,
      "test",
      true,
      "application/apply-patch+yaml",
    );
  const web = (plays, image) => {
    const it = structuredClone(workload("Deployment", "web", plays));
    if (image) it.spec.template.spec.containers[0].image = image;
    return apply(it);
  };
  const track = (objects, more) => lastValueFrom(trackObjects(objects, { ...options, ...more }));
  return { ...space, kubeconfig, options, apply, web, track };
}

describe.concurrent("a program's own deploy", () => {
  test("succeeds and says what went out, from a list's items that were scaled since", async (context) => {
    const { web, track, kubectl, kubeconfig, namespace, options } = await open(context);
    await web();
    const { items } = await kubeconfig.makeApiClient(AppsV1Api).listNamespacedDeployment({ namespace });
    await kubectl("scale", "deployment/web", "--replicas=2");
    const report = await track(items);
    expect([report.outcome, report.warnings, waitOn(report, "web").rollout.revision]).toEqual([
      "Succeeded",
      undefined,
      1,
    ]);
    expect((await lastValueFrom(checkStatus({ ...options, namespace }))).outcome).toBe("Succeeded");
  });

  test("fails with the cause of a bad image, by its objects or by its events", async (context) => {
    const { web, track, namespace, options } = await open(context);
    const identifier = { group: "apps", kind: "Deployment", name: "web", namespace };
    const group = { type: "action-group", groupName: "apply-0", action: "Apply", producer: "mine" };
    async function* events() {
      yield { type: "init", actionGroups: [{ name: "apply-0", action: "Apply", identifiers: [identifier] }] };
      yield { ...group, status: "Started" };
      await web("invalid-image");
      yield { type: "apply", identifier, operation: "Successful" };
      yield { ...group, status: "Finished" };
    }
    for (const report of [
      await lastValueFrom(trackApplier(events(), options)),
      await track([await web("invalid-image")]),
    ])
      expect([report.outcome, waitOn(report, "web").cause.reason]).toEqual(["Failed", "InvalidImageName"]);
  });

  test("is not Succeeded after a rollback or a replacement that came before the first look", async (context) => {
    const { web, track, kubectl } = await open(context);
    const first = await web();
    await kubectl("rollout", "status", "deployment/web");
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const second = await web(undefined, "web:2");
    await web();
    expect(waitOn(await track([second]), "web").reason).toBe("RolledBack");
    await kubectl("delete", "deployment/web");
    await web();
    const report = await track([first]);
    expect([report.outcome, waitOn(report, "web").message]).toEqual(["Incomplete", expect.stringContaining("anew")]);
  });

  test("keeps the server's message of a refusal, less a Secret's value", async (context) => {
    const { apply, track } = await open(context);
    async function* deploy() {
      yield apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { a: "Hunter2Hunter2" } });
      yield apply({ apiVersion: "v1", kind: "Service", metadata: { name: "db" }, spec: { type: "Hunter2Hunter2" } });
    }
    const report = await track(deploy());
    expect([report.outcome, report.errors.join()]).toEqual(["Failed", expect.stringContaining('"db" is invalid')]);
    expect(JSON.stringify(report)).not.toMatch(/Hunter2|Headers|audit-id/);
  });

  test("keeps the server's message of an error that is put in an event", async (context) => {
    const { apply, options } = await open(context);
    const error = await apply({ apiVersion: "v1", kind: "Service", metadata: { name: "db" } }).catch((it) => it);
    const { errors } = await lastValueFrom(trackApplier([{ type: "error", error }], options));
    expect(errors).toEqual(['Service "db" is invalid: spec.ports: Required value']);
  });

  test.for([
    ["while it deploys", NEVER, ({ type, status }) => type === "Apply" && status === "Completed"],
    ["while it waits", [], ({ cause }) => cause],
  ])("ends when a subscriber aborts it %s", async ([, rest, isEnough], context) => {
    const { web, options } = await open(context);
    const controller = new AbortController();
    const more = { signal: controller.signal, timeoutMs: 30_000, failFast: false };
    const reports = trackObjects(concat([await web("missing-secret")], rest), { ...options, ...more }).pipe(
      tap((report) => report.operations.some(isEnough) && controller.abort()),
    );
    expect((await lastValueFrom(reports)).outcome).toBe("Incomplete");
  });

  test("ends at a signal or at the time limit", async (context) => {
    const { track } = await open(context);
    expect((await track(NEVER, { signal: AbortSignal.timeout(50) })).outcome).toBe("Incomplete");
    expect((await track(NEVER, { timeoutMs: 50 })).outcome).toBe("Failed");
  });
});

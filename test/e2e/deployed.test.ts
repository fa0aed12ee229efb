/** The cluster says what was deployed, whatever the command printed or tolerated. */
import { chmodSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "./support/cluster.js";
import { configMap } from "./support/objects.js";
import { asUser, openSpace, workload } from "./support/observed.js";
import { need } from "./support/processes.js";
import { openSite } from "./support/site.js";

const here = useCluster();
const UP = "kubectl apply -f good.yaml; kubectl rollout status deployment/web";
const BAD = ["NS/web InvalidImageName"];
const GOOD = ["NS/web Completed"];

beforeAll(() => {
  for (const [kind, group] of Object.entries({ Queue: "example.com", Rollout: "argoproj.io" })) {
    const plural = `${kind.toLowerCase()}s`;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }];
    const definition = {
      ...{ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" },
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    };
    here.kubectl(["apply", "-f", "-"], JSON.stringify(definition));
  }
  here.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
});

/** A site in which `before` has run. `ship`, which is also a plugin, applies a file unseen and in silence, as Terraform does. */
async function open(context, before) {
  const site = await openSite({ here }, context);
  const program = (name, text) => chmodSync(site.file(`bin/${name}`, `#!/bin/sh\n${text}\n`), 0o755);
  for (const name of ["ship", "kubectl-ship"])
    program(
      name,
      `exec ${need("kubectl")} apply --server-side --force-conflicts --field-manager ship -f "$@" >/dev/null`,
    );
  site.file("settings.yaml", configMap("settings"));
  // The server's times have whole seconds, and these writes must be seen to be older than the command.
  if (before) await site.sh(`${before}; sleep 3`);
  return { ...site, program };
}

/** The Deployment web with another image, whose pods have these annotations. */
function next(annotations, spec) {
  const it = structuredClone(workload("Deployment", "web"));
  it.spec.template.spec.containers[0].image = "shop/app:2";
  it.spec.template.metadata.annotations = annotations;
  return { ...it, spec: { ...it.spec, ...spec } };
}

function expectRun({ outcome, waits, warnings = [], printed }, wantedOutcome, wantedWaits, warning = /^$/) {
  expect([outcome, waits, warnings.join("\n")], printed).toEqual([
    wantedOutcome,
    wantedWaits,
    expect.stringMatching(warning),
  ]);
}

describe.concurrent("what is waited for", () => {
  test.for([
    ["a deleted pod's owner", "kubectl delete $(kubectl get pod -o name)", "Succeeded", GOOD],
    [
      "what was edited in silence",
      `KUBE_EDITOR="sed -i 's/^      labels:/      annotations: {plays: invalid-image}\\n&/'" kubectl edit deployment/web >/dev/null`,
      "Failed",
      BAD,
    ],
    ["what a plugin wrote", "kubectl apply -f settings.yaml; kubectl ship bad.yaml", "Failed", BAD],
    ["what an unknown tool wrote", ["ship", "bad.yaml"], "Failed", BAD],
    ["nothing, if it wrote nothing and no -n says where", ["true"], "Incomplete", [], /give --namespace/],
  ])("is %s", async ([, command, ...expected], context) => {
    expectRun(await (await open(context, UP)).run(command), ...expected);
  });

  test("is not what was broken before an unknown tool ran", async (context) => {
    const { NS2, run } = await open(context, 'sed s/web/legacy/g bad.yaml | kubectl apply -n "$NS2" -f -');
    expectRun(await run(["true"], "-n", NS2), "Succeeded", [], /nothing changed/);
    expectRun(await run(["ship", "good.yaml", "-n", NS2], "-n", NS2), "Succeeded", ["NS2/web Completed"]);
  });

  test("is a hook of Helm's that is a Deployment", async (context) => {
    const { file, run } = await open(context);
    const annotations = { "helm.sh/hook": "post-install" };
    file("bad/templates/web.yaml", workload("Deployment", "web", "invalid-image", { annotations }));
    expectRun(await run("helm install shop bad"), "Failed", BAD);
  });

  test("is the pod of a smoke test", async (context) => {
    const { run } = await open(context);
    const flags = "--rm -i --restart=Never --image=shop/curl --annotations plays=job-fails";
    const { outcome, operations, printed } = await run(`kubectl run probe ${flags} </dev/null || true`);
    const failed = operations.filter(({ status }) => status === "Failed").map(({ name }) => name);
    expect([outcome, failed], printed).toEqual(["Failed", expect.arrayContaining(["probe"])]);
  });

  test("is the Rollout that names a Deployment", async (context) => {
    const { file, sh, run } = await open(context);
    const spec = { workloadRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } };
    file("rollout.yaml", { apiVersion: "argoproj.io/v1", kind: "Rollout", metadata: { name: "canary" }, spec });
    await sh("kubectl apply -f rollout.yaml");
    const { outcome, operations } = await run("kubectl apply -f good.yaml", "--timeout=20s");
    const awaited = operations.filter(({ category }) => category === "track").map(({ Kind }) => Kind);
    expect([outcome, awaited]).toEqual(["Failed", ["Rollout"]]);
  });

  test("is the first status of a new custom resource", async (context) => {
    const { file, sh, run } = await open(context);
    file("queue.yaml", { apiVersion: "example.com/v1", kind: "Queue", metadata: { name: "web" } });
    file("refusal.json", { status: { phase: "Failed", message: "the broker refused the login" } });
    const running = run("kubectl apply -f queue.yaml");
    await sh(`kubectl wait --for=create queue/web --timeout=100s; sleep 8
      kubectl patch queue/web --subresource status --type merge --patch-file refusal.json`);
    expect(await running).toMatchObject({ outcome: "Failed", printed: expect.stringContaining("broker refused") });
  });

  test("is found with lists and watches of whole kinds, within the documented Role", async (context) => {
    const space = await openSpace(here, context);
    const proxy = await asUser(space);
    const names = Array.from({ length: 30 }, (_, i) => `web-${i}`);
    const idle = (it) => ({ ...it, spec: { ...it.spec, replicas: 0 } });
    const manifests = space.write(...names.map((it) => idle(workload("Deployment", it))));
    const { final } = await space.run(proxy.flags, ["sh", "-c", 'kubectl apply -f "$0" >/dev/null', manifests]);

    const awaited = final.operations.filter(({ category }) => category === "track").map(({ name }) => name);
    expect([final.outcome, final.warnings, awaited.sort()]).toEqual(["Succeeded", undefined, names.sort()]);
    expect(proxy.requests.filter(({ method, path }) => method !== "GET" || path.includes("web-"))).toEqual([]);
    // Each kind is listed and watched, and then once more before the verdict.
    const kinds = proxy.requests.flatMap(({ path }) => /\/namespaces\/[^?]*/.exec(path) ?? []);
    expect(kinds).toContain(`/namespaces/${space.namespace}/statefulsets`);
    expect(kinds.filter((kind) => kinds.filter((it) => it === kind).length > 4)).toEqual([]);
  });
});

describe.concurrent("a wait that ran out", () => {
  test("is nothing if its object then comes up", async (context) => {
    const { file, run } = await open(context);
    file("next.yaml", next({}, { minReadySeconds: 6 }));
    const result = await run("kubectl apply -f next.yaml; kubectl rollout status deployment/web --timeout=1s || true");
    expect([result.outcome, result.waits.at(-1), result.warnings], result.printed).toEqual([
      "Succeeded",
      ...GOOD,
      undefined,
    ]);
  });
});

describe.concurrent("a write that does not show is Incomplete", () => {
  test("behind a kubectl that adds a namespace of its own", async (context) => {
    const { program, run } = await open(context, `${UP}; kubectl apply -n "$NS2" -f good.yaml`);
    program("kubectl", `exec ${need("kubectl")} -n "$NS2" "$@"`);
    expect((await run(["kubectl", "apply", "-f", "bad.yaml"])).outcome).toBe("Incomplete");
  });

  test("under a plan that was never applied", async (context) => {
    const { file, run } = await open(context, UP);
    const { outcome, printed } = await run(["true"], "--plan", file("next.yaml", next()));
    expect([outcome, printed]).toEqual(["Incomplete", expect.stringContaining("does not have the image app:2")]);
  });

  test("if a colleague deploys over it while Helm waits", async (context) => {
    const { file, sh, run } = await open(context);
    file("good/templates/web.yaml", next({ "never-ready": "true" }));
    const running = run("helm install shop good --wait");
    await sh("kubectl wait --for=create deployment/web --timeout=100s; sleep 5; kubectl replace -f good.yaml");
    expect((await running).outcome).toBe("Incomplete");
  });
});

describe.concurrent("trouble beside the deploy is a warning", () => {
  test("for a workload that someone else broke meanwhile", async (context) => {
    const result = await (await open(context)).run(`kubectl apply -f good.yaml
      sed s/web/theirs/g bad.yaml | ship -
      until kubectl get pods | grep InvalidImageName; do sleep 1; done`);
    expectRun(result, "Succeeded", GOOD, /theirs was written by ship .* InvalidImageName/);
  });

  test("for a Service that is switched to a workload with no pods", async (context) => {
    const result = await (await open(context)).run(`kubectl create deployment idle --image=shop/app --replicas=0
      kubectl expose deployment/idle --name front --port 80`);
    expectRun(result, "Succeeded", ["NS/idle Completed"], /front selects no pod/);
  });
});

/** What went out, who is affected, and whether the suggested commands work when they are pasted. */
import { readFileSync } from "node:fs";
import { summarize } from "kube-progress";
import { describe, expect, test } from "vitest";
import { replayed } from "../support/reports.js";
import { useCluster } from "./support/cluster.js";
import { workload } from "./support/observed.js";
import { openSite } from "./support/site.js";

const here = useCluster();
const open = (context, helm) => openSite({ here }, context, helm);

function version(tag, { kind = "Deployment", plays, spec } = {}) {
  const it = workload(kind, "web", plays);
  it.spec.template.spec.containers[0].image = `shop/app:${tag}`;
  return { ...it, spec: { ...it.spec, ...spec } };
}
const BAD = { plays: "invalid-image" };
const IMAGE = "kubectl get -f it.yaml -o 'jsonpath={.spec.template.spec.containers[0].image}'";

async function deploy(site, object, command = ["kubectl", "apply", "-f", "it.yaml"], ...flags) {
  for (const name of ["it.yaml", "good/templates/web.yaml", "pkg/it.yaml"]) site.file(name, object);
  const { report } = await site.run(command, ...flags);
  const summary = summarize(report);
  return { ...summary, report, changes: summary.objects.flatMap(({ change }) => change ?? []) };
}

describe.concurrent("a workload", () => {
  test.for(["Deployment", "StatefulSet", "DaemonSet"])("a %s says what went out, once", async (kind, context) => {
    const site = await open(context);
    expect(await deploy(site, version("1.0", { kind }))).toMatchObject({
      contexts: ["here"],
      changes: ["app 1.0, revision 1"],
    });
    expect((await deploy(site, version("1.1", { kind }))).changes).toEqual(["app 1.0 → 1.1, revision 2"]);
    await site.sh("sleep 2");
    expect((await deploy(site, version("1.1", { kind }))).changes).toEqual([]);
  });

  test("after two failures, the commands lead to the pod and to the revision that works", async (context) => {
    const site = await open(context);
    const name = `it's $(a) "prod"`;
    await site.sh(`kubectl config rename-context here 'it'\\''s $(a) "prod"'`);
    await deploy(site, version("1.0"));
    await deploy(site, version("1.1", BAD));
    const { causes, contexts, report } = await deploy(site, version("1.2", BAD), undefined, "--record", "run.jsonl");
    const [{ change, look, undo }] = causes;
    expect([contexts, change]).toEqual([[name], "app 1.0 → 1.2; 1 pod of revision 1 is still serving"]);
    expect(await site.sh(look)).toContain("shop/app:1.2");
    expect(await site.sh(`${undo} >/dev/null; ${IMAGE}`)).toBe("shop/app:1.0");
    expect(replayed(readFileSync(site.file("run.jsonl"), "utf8"))).toEqual(report);
  });

  test("a crash is looked at in its log, and Recreate leaves nothing serving", async (context) => {
    const site = await open(context);
    const spec = { strategy: { type: "Recreate" } };
    await deploy(site, version("1.0", { spec }));
    // Its pod is ready for a second before each crash, which must not count as settled.
    const crashing = version("1.1", { spec, plays: "crash-loop" });
    const [{ change, look }] = (await deploy(site, crashing, undefined, "--settle=5s")).causes;
    expect([change, look]).toEqual([
      "app 1.0 → 1.1; no pod is serving",
      expect.stringMatching(/ logs web-\S+ -c app --previous$/),
    ]);
    expect(await site.sh(look)).toContain("does not exist");
  });

  test("a StatefulSet's undo also frees it of the stuck pod", async (context) => {
    const site = await open(context);
    await deploy(site, version("1.0", { kind: "StatefulSet" }));
    const [{ undo }] = (await deploy(site, version("1.1", { ...BAD, kind: "StatefulSet" }))).causes;
    expect((await site.run(`${undo.split(" && ")[0]} >/dev/null; ${undo.split(" && ")[1]}`)).outcome).toBe("Succeeded");
    expect(await site.sh("kubectl get pod/web-0 -o 'jsonpath={.spec.containers[0].image}'")).toBe("shop/app:1.0");
  });

  test("an apply and a restart are one change", async (context) => {
    const site = await open(context);
    await deploy(site, version("1.0"));
    const script = "kubectl apply -f it.yaml; kubectl rollout status deploy/web; kubectl rollout restart deploy/web";
    expect((await deploy(site, version("1.1"), script)).changes).toEqual(["app 1.0 → 1.1, revision 3"]);
  });

  test("a script that puts the old manifest back has failed", async (context) => {
    const site = await open(context);
    site.file("old.yaml", version("1.0"));
    await deploy(site, version("1.0"));
    const status = "kubectl rollout status deploy/web --timeout";
    const script = `kubectl apply -f it.yaml; ${status} 3s || { kubectl apply -f old.yaml; ${status} 1m; }`;
    const { causes } = await deploy(site, version("1.1", { plays: "missing-volume" }), script);
    expect(causes).toMatchObject([{ title: `Deployment ${site.NS}/web: rolled back` }]);
  });

  test("a smoke test that fails after a good rollout has its last words, and an undo that needs no shell", async (context) => {
    const site = await open(context);
    await deploy(site, version("1.0"));
    const script = "kubectl apply -f it.yaml; kubectl rollout status deploy/web; echo returned 500 >&2; exit 7";
    const [{ message, undoArgs }] = (await deploy(site, version("1.1"), script)).causes;
    expect(message).toBe("the command exited with code 7\nreturned 500");
    expect(await site.sh(`${undoArgs[0].join(" ")} >/dev/null; ${IMAGE}`)).toBe("shop/app:1.0");
  });

  test("a first install has nothing to undo", async (context) => {
    const [cause] = (await deploy(await open(context), version("1.0", BAD))).causes;
    expect([cause.change, cause.undo]).toEqual(["app 1.0", undefined]);
  });

  test("nor have kpt's objects", async (context) => {
    const site = await open(context);
    await site.sh("mkdir pkg; kpt pkg init pkg; kpt live init pkg --namespace $NS; kpt live install-resource-group");
    const inPlace = (it) => ({ ...it, metadata: { ...it.metadata, namespace: site.NS } });
    await deploy(site, inPlace(version("1.0")), ["kpt", "live", "apply", "pkg"]);
    const [cause] = (await deploy(site, inPlace(version("1.1", BAD)), ["kpt", "live", "apply", "pkg"])).causes;
    expect([cause.change, cause.undo]).toEqual([expect.stringContaining("1.0 → 1.1; 1 pod"), undefined]);
  });
});

describe.concurrent("a release", () => {
  test.for([
    ["helm3", "--wait"],
    ["helm4", ""],
  ])("is undone by %s, after a script's upgrade %s", async ([helm, flag], context) => {
    const site = await open(context, helm);
    const script = `helm upgrade --install shop good ${flag}`;
    await deploy(site, version("1.0"), script);
    const [{ undo }] = (await deploy(site, version("1.1", BAD), script)).causes;
    expect(undo).toBe(`helm --kube-context here -n ${site.NS} rollback shop 1`);
    expect(await site.sh(`${undo} >/dev/null; ${IMAGE}`)).toBe("shop/app:1.0");
  });

  test("is not taken back to a revision that never came up", async (context) => {
    const site = await open(context);
    const script = "export HELM_DRIVER=configmap; helm upgrade --install shop good";
    await deploy(site, version("1.0"), script);
    const [first] = (await deploy(site, version("1.1", BAD), script)).causes;
    const [second] = (await deploy(site, version("1.1", BAD), script, "--timeout", "15s")).causes;
    const [third] = (await deploy(site, version("1.2", BAD), script)).causes;
    expect(first.undo).toMatch(/^HELM_DRIVER=configmap helm .* shop 1$/);
    expect([second.undo, third.undo]).toEqual([first.undo, first.undo]);
  });

  test("that Helm has rolled back has nothing left to undo", async (context) => {
    const site = await open(context, "helm3");
    await deploy(site, version("1.0"), "helm install shop good");
    const { outcome, causes, changes } = await deploy(site, version("1.1", BAD), "helm upgrade shop good --atomic");
    expect([outcome, changes, causes.flatMap(({ undo }) => undo ?? [])]).toEqual(["Failed", [], []]);
  });
});

test.concurrent.for([
  ["web", []],
  [
    "wbe",
    ["selects no pod: none has the labels name=wbe", "does not exist: wbe", "cannot find its target, Deployment wbe"],
  ],
])("objects that point at %s", async ([name, faults], context) => {
  const site = await open(context);
  const metadata = { name: "web" };
  const items = [
    version("1.0"),
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: { name }, ports: [{ port: 80 }] } },
    {
      apiVersion: "networking.k8s.io/v1",
      kind: "Ingress",
      metadata,
      spec: { defaultBackend: { service: { name, port: { number: 80 } } } },
    },
    {
      ...{ apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", metadata },
      spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name } },
    },
  ];
  const expected = { outcome: "Succeeded", warnings: faults.map((it) => expect.stringContaining(it)) };
  expect(await deploy(site, { apiVersion: "v1", kind: "List", items })).toMatchObject(expected);
  expect(summarize(JSON.parse(await site.sh('"$NODE" "$CLI" status -o json')))).toMatchObject(expected);
});

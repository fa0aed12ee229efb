/** Custom resources in a cluster. The tests play their controllers. */
import { summarize } from "kube-progress";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "./support/cluster.js";
import { workload } from "./support/observed.js";
import { openSite } from "./support/site.js";

const here = useCluster();
const GROUPS = { Rollout: "argoproj.io", Certificate: "cert-manager.io", Kiln: "example.com", Recipe: "example.com" };
const APPLY = ["kubectl", "apply", "-f", "it.yaml"];

beforeAll(() => {
  for (const [kind, group] of Object.entries(GROUPS)) {
    const plural = `${kind.toLowerCase()}s`;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const version = {
      name: "v1",
      served: true,
      storage: true,
      schema,
      subresources: kind === "Recipe" ? {} : { status: {} },
    };
    const definition = {
      ...{
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: `${plural}.${group}` },
      },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions: [version] },
    };
    here.kubectl(["apply", "-f", "-"], JSON.stringify(definition));
  }
  here.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
});

/** A site with one object of this kind, named `it`, that has this status. */
async function open(context, kind, status) {
  const site = await openSite({ here }, context);
  site.file("it.yaml", { apiVersion: `${GROUPS[kind]}/v1`, kind, metadata: { name: "it" }, spec: {} });
  const patch = site.file("patch.json", { status });
  await site.sh(
    `kubectl apply -f it.yaml; kubectl patch -f it.yaml --type merge --patch-file ${patch} ${status ? "--subresource status" : ""}`,
  );
  const check = async (flags = "") =>
    summarize(JSON.parse(await site.sh(`"$NODE" "$CLI" status -o json ${flags} || :`)));
  return {
    ...site,
    check,
    deploy: async (...flags) => summarize((await site.run(APPLY, "--timeout", "12s", ...flags)).report),
  };
}

describe.concurrent("a custom resource", () => {
  test("that has a rule fails the deploy and status alike", async (context) => {
    const site = await open(context, "Rollout", {
      observedGeneration: "1",
      phase: "Degraded",
      message: "RolloutAborted: too many errors",
    });
    const causes = [
      {
        message: expect.stringContaining("too many errors"),
        look: expect.stringContaining("describe rollout.argoproj.io/it"),
      },
    ];
    expect(await site.deploy()).toMatchObject({ outcome: "Failed", causes });
    expect(await site.check()).toMatchObject({ outcome: "Failed", causes });
  });

  test.for([
    ["Certificate", undefined, "Failed", "timed out", "--timeout"],
    ["Kiln", undefined, "Succeeded", "not checked", "Kiln, whose status is not understood: give a rule with --health"],
    ["Kiln", { degrees: 20 }, "Succeeded", "not checked", "--health"],
    ["Recipe", undefined, "Succeeded", "ready", undefined],
  ])("a %s with the status %j", async ([kind, status, outcome, state, warning], context) =>
    expect(await (await open(context, kind, status)).deploy()).toMatchObject({
      outcome,
      objects: [{ state }],
      warnings: warning ? [expect.stringContaining(warning)] : [],
    }),
  );

  test.for([
    ["status.degrees >= 200", "Succeeded", undefined],
    ["status.degrees >= 300", "Failed", "current expression is false"],
    ["status.fuse == 'whole'", "Failed", "could not be evaluated"],
  ])("goes by the rule %s", async ([current, outcome, message], context) => {
    const site = await open(context, "Kiln", { degrees: 220 });
    site.file("health.yaml", [{ apiVersion: "example.com/v1", kind: "Kiln", current }]);
    const causes = message ? [{ message: expect.stringContaining(message) }] : [];
    expect(await site.deploy("--health", "health.yaml")).toMatchObject({ outcome, causes });
    expect((await site.check("--health health.yaml")).objects).toMatchObject([
      { state: message ? "on its way" : "ready" },
    ]);
  });

  test("gets the cause of a workload that it owns", async (context) => {
    const site = await open(context, "Kiln", { conditions: [{ type: "Ready", status: "False", reason: "Waiting" }] });
    const uid = await site.sh("kubectl get -f it.yaml -o 'jsonpath={.metadata.uid}'");
    const ownerReferences = [{ apiVersion: "example.com/v1", kind: "Kiln", name: "it", uid }];
    site.file("owned.yaml", workload("StatefulSet", "burners", "invalid-image", { ownerReferences }));
    await site.sh("kubectl apply -f owned.yaml");
    expect((await site.deploy()).causes).toMatchObject([{ title: `Kiln ${site.NS}/it: InvalidImageName` }]);
  });
});

test.concurrent.for([
  [["--ignore", "deploy/batch-*"], {}],
  [[], { annotations: { "kube-progress/wait": "false" } }],
])("an object is left out with %j and %j", async ([flags, metadata], context) => {
  const site = await openSite({ here }, context);
  site.file("it.yaml", workload("Deployment", "batch-a", "invalid-image", metadata));
  expect(await site.run([...APPLY, "-f", "good.yaml"], ...flags)).toMatchObject({
    outcome: "Succeeded",
    waits: ["NS/batch-a Canceled", "NS/web Completed"],
    warnings: [`not waited for, as asked: Deployment ${site.NS}/batch-a`],
  });
});

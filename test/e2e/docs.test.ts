/** The docs' examples that wait for a deploy, with the real tools and a real cluster. */
import { expect, test } from "vitest";
import { start } from "../support/cli.js";
import { examples, expectToRun, project } from "../support/docs.js";
import { useCluster } from "./support/cluster.js";
import { configMap } from "./support/objects.js";
import { workload } from "./support/observed.js";
import { openSite } from "./support/site.js";

const here = useCluster();

/** A reader's project with a namespace of its own, a manifest, a script that applies it, and a kpt package. */
async function deployable(context, plays) {
  const { NS, env, file, sh } = await openSite({ here }, context);
  file("app.yaml", workload("Deployment", "web", plays));
  file("deploy.sh", "#!/bin/sh\nkubectl apply -f app.yaml >/dev/null\n");
  await sh(`chmod +x deploy.sh; mkdir pkg; kpt pkg init pkg; kpt live init pkg --namespace "$NS"
    kpt live install-resource-group || kpt live install-resource-group`);
  file("pkg/settings.yaml", configMap("settings", { namespace: NS }));
  return { ...project({ folder: env.HOME, env }), atEnd: context.onTestFinished };
}

test.concurrent.for(examples("js cluster"))("an example in $page prints what it says", async ({ code }, context) =>
  expectToRun(code, await deployable(context)),
);

test.concurrent.for(examples("sh cluster"))("the commands in $page succeed", async ({ code }, context) => {
  const result = await start("sh", ["-ec", code.replace("7480", "0")], await deployable(context)).done;
  expect(result.code, result.err).toBe(0);
  expect(result.err).toMatch(/^Succeeded .*ready/m);
});

test.concurrent("the README's first command names the cause of a bad deploy", async (context) => {
  const [{ code }] = examples("sh cluster");
  const result = await start("sh", ["-ec", code], await deployable(context, "invalid-image")).done;
  expect([code, result.code]).toEqual(["kube-progress run -- ./deploy.sh\n", 1]);
  expect(result.err).toContain("web: InvalidImageName");
});

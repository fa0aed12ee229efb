/** Commands that go round the stand-ins, whose text does not say where their objects went. */
import { describe, expect, test } from "vitest";
import { waitOn } from "../support/pods.js";
import { useCluster } from "./support/cluster.js";
import { openSpace, workload } from "./support/observed.js";
import { need } from "./support/processes.js";

const [cluster, other] = [useCluster(), useCluster()];

const unseen = (...files) => ["sh", "-c", 'for file; do "$0" apply -f "$file"; done', need("kubectl"), ...files];
const pause = () => new Promise((resolve) => setTimeout(resolve, 2000));

/** Two namespaces, and in the second a healthy Deployment that is older than any command. */
async function besideNamesake(name, context) {
  const [space, beside] = [await openSpace(cluster, context), await openSpace(cluster, context)];
  await beside.kubectl("apply", "-f", beside.write(workload("Deployment", name)));
  await pause();
  return [space, beside];
}

describe.concurrent("with no flag", () => {
  test("the one object of its name is checked, and a warning says where", async (context) => {
    const space = await openSpace(cluster, context);
    const { final } = await space.run([], unseen(space.write(workload("Deployment", "only"))));
    expect([final.outcome, waitOn(final, "only").namespace]).toEqual(["Succeeded", space.namespace]);
    expect(final.warnings).toEqual([expect.stringContaining(`context test, namespace ${space.namespace}`)]);
  });

  test("of several, the one that was written is checked", async (context) => {
    const [space] = await besideNamesake("written", context);
    const broken = space.write(workload("Deployment", "written", "invalid-image"));
    const { final } = await space.run([], unseen(broken));
    expect([final.outcome, waitOn(final, "written").namespace]).toEqual(["Failed", space.namespace]);
  });

  test("of several that were not written, none will do, until --namespace says", async (context) => {
    const [space] = await besideNamesake("idle", context);
    const file = space.write(workload("Deployment", "idle"));
    await space.kubectl("apply", "-f", file);
    await pause();
    const { final } = await space.run([], unseen(file));
    expect([final.outcome, final.warnings.join("\n")]).toEqual(["Incomplete", expect.stringContaining("--namespace")]);
    expect((await space.run(["-n", space.namespace], unseen(file))).final.outcome).toBe("Succeeded");
  });

  test("a healthy namesake does not stand for what was created in another cluster", async (context) => {
    const [space] = await besideNamesake("abroad", context);
    const file = space.file("app.json", JSON.stringify(workload("Deployment", "abroad", "invalid-image")));
    const { final } = await space.run([], ["env", `KUBECONFIG=${other.env.KUBECONFIG}`, ...unseen(file)]);
    expect([final.outcome, final.warnings.join("\n")]).toEqual(["Incomplete", expect.stringContaining("--context")]);
  });
});

test("under a script, --plan adds what no seen call deployed", async (context) => {
  const space = await openSpace(cluster, context);
  const [seen, rest] = [workload("Deployment", "seen"), workload("Deployment", "rest", "invalid-image")];
  const plan = space.write(seen, rest);
  const script = 'kubectl apply -n "$1" -f "$2" >/dev/null && "$0" apply -f "$3" >/dev/null';
  const command = [
    "sh",
    "-c",
    script,
    need("kubectl"),
    space.namespace,
    space.file("seen", JSON.stringify(seen)),
    plan,
  ];
  const { final } = await space.run(["--plan", plan], command);
  expect(final.operations.filter(({ category }) => category === "resource").map(({ name }) => name)).toEqual([
    "seen",
    "rest",
  ]);
  expect([final.outcome, waitOn(final, "rest").cause.reason]).toEqual(["Failed", "InvalidImageName"]);
});

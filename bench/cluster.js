import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { startControlPlane } from "./control-plane.js";
import { CLI, median, ms, row, takeTurns } from "./measure.js";

const { path, write, env, proxy } = await startControlPlane();

const spec = { containers: [{ name: "app", image: "example.com/app" }] };
const configMap = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { a: "1" } });
const pod = (name) => ({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
const deployment = (name) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: { selector: { matchLabels: { name } }, template: { metadata: { labels: { name } }, spec } },
});
const many = (count, make, stem) => Array.from({ length: count }, (_, i) => make(`${stem}-${i}`));
const yaml = (objects) => objects.map((it) => `---\n${JSON.stringify(it)}\n`).join("");

const PODS = "/api/v1/namespaces/default/pods";
const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";

/** Plays a controller, as soon as the object exists. */
async function setStatus(object, status) {
  const headers = { "content-type": "application/merge-patch+json" };
  const init = { method: "PATCH", headers, body: JSON.stringify({ status }) };
  const response = await fetch(`${proxy.url}${object}/status`, init);
  const body = await response.text();
  if (response.status === 404) await sleep(200).then(() => setStatus(object, status));
  else if (!response.ok) throw new Error(body);
}

function applyAndWait(objects, ...nodeFlags) {
  const command = ["kubectl", "apply", "--server-side", "-f", write("objects.yaml", yaml(objects))];
  const args = [...nodeFlags, CLI, "run", "-o", "plain", "--timeout", "90s", "--", ...command];
  const child = spawn(process.execPath, args, { env: proxy.env, stdio: ["ignore", "pipe", "ignore"] });
  let screen = "";
  child.stdout.on("data", (text) => {
    screen += text;
  });
  const shows = async (text) => {
    while (!screen.includes(text)) {
      if (child.exitCode !== null) throw new Error(`the run never showed ${text}:\n${screen.slice(-2000)}`);
      await sleep(2);
    }
  };
  return { child, shows, exit: once(child, "exit") };
}

{
  const kpt = (...args) => execFileSync("kpt", args, { env, stdio: "pipe", cwd: path("") });
  const folder = path("package");
  mkdirSync(folder);
  write("package/objects.yaml", yaml(many(300, configMap, "packaged")));
  kpt("pkg", "init", folder);
  kpt("live", "init", folder, "--namespace", "default");
  kpt("live", "install-resource-group");
  const wrap = () =>
    execFileSync(process.execPath, [CLI, "run", "--no-wait", "--", "kpt", "live", "apply", folder], {
      env,
      stdio: "pipe",
    });
  const [bare, wrapped] = await takeTurns([() => kpt("live", "apply", folder), wrap], 21);
  // A machine's speed can drift by more than the two differ, so each turn gives a ratio of its own.
  const ratio = median(wrapped.map((time, turn) => time / bare[turn]));
  row("Wrapped kpt over bare kpt, 300 objects", `${ms(median(wrapped))} / ${ms(median(bare))}`, ratio, { most: 1.35 });
}

{
  const names = ["broken-0", "broken-1", "broken-2", "broken-3", "broken-4"];
  const run = applyAndWait(names.map(pod));
  await run.shows(names.at(-1));
  await sleep(1000);
  const delays = [];
  for (const name of names) {
    const waiting = { reason: "ImagePullBackOff", message: `Back-off pulling image "example.com/${name}"` };
    const container = { ...spec.containers[0], imageID: "", ready: false, restartCount: 0, state: { waiting } };
    const start = performance.now();
    await setStatus(`${PODS}/${name}`, { containerStatuses: [container] });
    await run.shows(`${name}: ImagePullBackOff`);
    delays.push(performance.now() - start);
  }
  run.child.kill("SIGINT");
  await run.exit;
  const slowest = Math.max(...delays);
  row("Seconds from a cause to its line, the slowest of 5", delays.map(ms).join(", "), slowest / 1000, { most: 2 });
}

{
  const [deployments, pods] = [many(300, deployment, "web"), many(300, pod, "bare")];
  const peak = `process.on("exit", () => require("fs").writeFileSync(__filename + ".kb", String(process.resourceUsage().maxRSS)))`;
  proxy.requests.length = 0;
  const objects = [...deployments, ...pods, ...many(400, configMap, "config")];
  const run = applyAndWait(objects, "-r", write("peak.cjs", peak));
  const counts = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  const conditions = [
    { type: "Available", status: "True" },
    { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
  ];
  for (const { metadata } of deployments) await setStatus(`${DEPLOYMENTS}/${metadata.name}`, { ...counts, conditions });
  for (const { metadata } of pods)
    await setStatus(`${PODS}/${metadata.name}`, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
  const measure = async (what, exit) => {
    const [code] = await exit;
    if (code !== 0) throw new Error(`${what} exited with ${code}`);
    const { requests } = proxy;
    const watches = requests.filter((url) => url.includes("watch=1")).length;
    row(`Requests for ${what}`, `${watches} are watches`, requests.length, { most: 50 });
    row("Its peak memory, in MB", "", Number(readFileSync(path("peak.cjs.kb"))) / 1024, { most: 200 });
  };
  await measure("1,000 objects under `run`", run.exit);

  const kubectl = (object, ...args) => execFileSync("kubectl", args, { env, input: JSON.stringify(object) });
  const commit = "a".repeat(40);
  const revision = `main@sha1:${commit}`;
  const entries = objects.map(({ kind, metadata }) => ({
    id: `default_${metadata.name}_${kind === "Deployment" ? "apps" : ""}_${kind}`,
  }));
  const flux = [
    ["source", "GitRepository", "gitrepositories", {}, { artifact: { revision } }],
    [
      ...["kustomize", "Kustomization", "kustomizations", { sourceRef: { kind: "GitRepository", name: "all" } }],
      { lastAttemptedRevision: revision, lastAppliedRevision: revision, inventory: { entries } },
    ],
  ];
  for (const [controller, kind, plural, spec, status] of flux) {
    const group = `${controller}.toolkit.fluxcd.io`;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: "v1", served: true, storage: true, schema }];
    const definition = {
      ...{ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" },
      ...{
        metadata: { name: `${plural}.${group}` },
        spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
      },
    };
    kubectl(definition, "create", "-f", "-");
    kubectl(definition, "wait", "--for=condition=Established", "-f", "-");
    const ready = { ...status, conditions: [{ type: "Ready", status: "True" }] };
    kubectl({ apiVersion: `${group}/v1`, kind, metadata: { name: "all" }, spec, status: ready }, "create", "-f", "-");
  }
  proxy.requests.length = 0;
  const args = [
    "-r",
    path("peak.cjs"),
    CLI,
    "status",
    "kustomization/all",
    "--revision",
    commit,
    "--wait",
    "--timeout=90s",
  ];
  await measure(
    "an owner of those 1,000",
    once(spawn(process.execPath, args, { env: proxy.env, stdio: "ignore" }), "exit"),
  );
}
process.exit();

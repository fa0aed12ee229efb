import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dump } from "js-yaml";
import { startControlPlane } from "./control-plane.js";
import { CLI, median, ms, row, takeTurns, temporary } from "./measure.js";

const { write, env, proxy } = await startControlPlane();

/** The objects of one crashing workload, as a real cluster wrote them. */
const recorded = readFileSync(new URL("../fixtures/pods/crash-loop.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line).object);
const last = (kind) => recorded.findLast((it) => it.kind === kind);
const PODS_EACH = 10;

async function send(method, path, body) {
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  const response = await fetch(proxy.url + path, {
    method,
    headers: { "content-type": type },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Makes a copy of a recorded object, with its status, since no controller runs here. */
async function copy(kind, namespace, name, owner, more) {
  const { apiVersion, metadata, status, ...rest } = last(kind);
  const path = `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`;
  const ownerReferences = owner && [
    { apiVersion: "apps/v1", kind: owner.kind, name: owner.metadata.name, uid: owner.metadata.uid },
  ];
  const { labels, annotations } = metadata;
  const made = await send("POST", path, {
    ...rest,
    ...more,
    apiVersion,
    metadata: { name, labels, annotations, ownerReferences },
  });
  if (status) await send("PATCH", `${path}/${name}/status`, { status: { ...status, qosClass: undefined } });
  return made;
}

/** Every pod crashes and has an Event, which is the most work that `status` can be given. */
async function fill(namespace, pods) {
  await send("POST", "/api/v1/namespaces", { metadata: { name: namespace } });
  await send("POST", `/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name: "default" } });
  for (let i = 0; i < pods / PODS_EACH; i++) {
    const replicaSet = await copy("ReplicaSet", namespace, `web-${i}`, await copy("Deployment", namespace, `web-${i}`));
    const addPod = async (_, j) => {
      const { name, uid } = (await copy("Pod", namespace, `web-${i}-${j}`, replicaSet)).metadata;
      await copy("Event", namespace, name, undefined, {
        involvedObject: { ...last("Event").involvedObject, namespace, name, uid },
      });
    };
    await Promise.all(Array.from({ length: PODS_EACH }, addPod));
  }
}
await fill("small", 500);
await fill("large", 2000);

const peak = write(
  "peak.cjs",
  `process.on("exit", () => require("fs").writeFileSync(__filename + ".kb", String(process.resourceUsage().maxRSS)))`,
);
const peakMb = () => Number(readFileSync(`${peak}.kb`)) / 1024;
function status(pods, ...flags) {
  try {
    const options = { env, stdio: "pipe", maxBuffer: Number.POSITIVE_INFINITY };
    execFileSync(process.execPath, ["-r", peak, CLI, "status", ...flags, "-o", "json"], options);
  } catch ({ stdout }) {
    if (JSON.parse(stdout).operations.filter((it) => it.cause).length === pods / PODS_EACH) return;
  }
  throw new Error("not every workload was given its cause");
}
const kubectl = () =>
  execFileSync("kubectl", ["get", "all,pvc,events", "-n", "large", "-o", "json"], { env, stdio: "ignore" });

const [small, bare, large] = await takeTurns(
  [() => status(500, "-n", "small"), kubectl, () => status(2000, "-n", "large")],
  5,
);
const over = (others) => median(large.map((time, turn) => time / others[turn]));
const beside = (others) => `${ms(median(large))} / ${ms(median(others))}`;
row("`status` on 2,000 pods, over `kubectl get all,pvc,events -o json`", beside(bare), over(bare), { most: 1.5 });
row("The same, over `status` on 500", beside(small), over(small), { most: 4 });
row("Its peak memory, in MB", "", peakMb(), { most: 250 });

// A dump is copies of the small namespace.
const saved = execFileSync("kubectl", ["get", "all,events", "-n", "small", "-o", "json"], { env, maxBuffer: 1 << 30 });
const { items } = JSON.parse(saved);
for (const [format, head, text, separator, tail] of [
  ["YAML", "apiVersion: v1\nitems:\n", dump(items), "", "kind: List\n"],
  ["JSON", '{"apiVersion":"v1","items":[', JSON.stringify(items).slice(1, -1), ",", '],"kind":"List"}'],
]) {
  const copies = Array.from({ length: Math.round(120e6 / text.length) }, (_, i) =>
    text.replace(/(namespace|uid)"?: ?['"]?(?=\w)/g, `$&n${i}-`),
  );
  const file = head + copies.join(separator) + tail;
  status(500 * copies.length, "--from", temporary(file));
  row(`Peak memory for a dump as ${format}, in MB`, `${Math.round(file.length / 1e6)} MB`, peakMb(), { most: 800 });
}
process.exit();

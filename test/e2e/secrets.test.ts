import { readFileSync, symlinkSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { SOON, scratch, start, startCli } from "../support/cli.js";
import { servedAt } from "../support/http.js";
import { startBroker } from "./support/broker.js";
import { useCluster } from "./support/cluster.js";
import { need } from "./support/processes.js";

const { env } = useCluster();

const CANARY = "Zq".repeat(12);
/** Any few bytes of the canary: as text, in hex, and in base64 at each alignment. */
const LEAK = /zqzq|5a ?71 ?5a ?71|WnFa|cVpx/i;

const object = (kind, name, rest) => `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n${rest}\n`;
const secret = (value, name = "a", rest = "") => object("Secret", name, `stringData:\n  a: ${value}\n${rest}`);
const pod = (name, value) =>
  object(
    "Pod",
    name,
    `spec:\n  containers:\n  - name: a\n    image: a\n    env:\n    - name: A\n      value: ${value}`,
  );

const BAD_LABEL = object("ConfigMap", "a", `  labels: {a: "${CANARY}!"}`);

const APPLY = "kubectl apply -f a.yaml";
const KPT = "kpt pkg init . && kpt live init . && kpt live apply";
const FIRST = "kubectl apply -f ../before.yaml";
const CREATE = `kubectl create secret generic --from-literal=a=${CANARY}`;

test.each([
  ["a pod's env", `${FIRST}; ${APPLY}`, "may not change", pod("a", `${CANARY}2`), pod("a", CANARY)],
  [
    "a pod's env, by kpt",
    `${FIRST}; ${KPT} --inventory-policy adopt --output json`,
    "may not change",
    pod("b", `${CANARY}2`),
    pod("b", CANARY),
  ],
  [
    "a pod's env, by kpt as text",
    `${FIRST}; ${KPT} --inventory-policy adopt`,
    "may not change",
    pod("c", CANARY),
    pod("c", "a"),
  ],
  [
    "an immutable Secret, by kpt",
    `${FIRST}; ${KPT} --inventory-policy adopt`,
    "immutable",
    secret(CANARY, "b"),
    secret("a", "b", "immutable: true"),
  ],
  ["an alias", APPLY, "unknown anchor", secret(`"a"\n  b: *${CANARY}`)],
  ["an alias, by kpt", KPT, "unknown anchor", secret(`*${CANARY}`)],
  ["a tag", APPLY, "cannot decode", secret(`!!int ${CANARY}`)],
  ["a tag, by kpt", KPT, "cannot decode", secret(`!!int ${CANARY}`)],
  ["an unfilled template", APPLY, "invalid map key", secret(`{{${CANARY}}}`)],
  ["a null key", APPLY, "unsupported map key", secret(`{~: ${CANARY}}`)],
  ["a separator", APPLY, "document separator", secret(`a\n--- ${CANARY}`)],
  ["a list, server-side", `${APPLY} --server-side`, "expected string", secret(`[${CANARY}]`)],
  ["a patch", `${CREATE} c; kubectl patch secret c -p 'stringData: {a: [${CANARY}]}'`, "is invalid"],
  ["a literal without a key", `kubectl create secret generic d --from-literal=${CANARY}`, "expected key=value"],
  ["set env", `${FIRST}; kubectl set env pod/d A=${CANARY}`, "may not change", "", pod("d", "a")],
  ["a Secret's value in another object's error", APPLY, "a valid label", `${secret(CANARY, "g")}---\n${BAD_LABEL}`],
  [
    "a value that only Helm's record shows",
    "mkdir -p c/templates; mv a.yaml c/templates; echo '{apiVersion: v2, name: c, version: 1.0.0}' >c/Chart.yaml; helm install c ./c",
    "a valid label",
    `${secret(CANARY, "h")}---\n${BAD_LABEL}`,
  ],
  ["a hex dump", `${CREATE} e -v=8; ${CREATE} e -v=9`, "already exists"],
  ["a request's body", `${APPLY} -v=9`, "is invalid", secret(CANARY, "UPPER")],
  [
    "printed objects",
    `${APPLY}; kubectl get -f a.yaml -o yaml; kubectl get -f a.yaml -o json; kubectl create -f a.yaml`,
    "already exists",
    `${secret(CANARY, "f")}---\n${pod("f", CANARY)}`,
  ],
])("no output holds the secret: %s", async (_, script, cause, manifest = "", before = "") => {
  const file = scratch();
  file("a.yaml", manifest);
  const other = scratch();
  symlinkSync(need("helm4"), other("helm"));
  const broker = await startBroker();
  const subscriber = start(need("mosquitto_sub"), ["-h", "127.0.0.1", "-p", `${broker.port}`, "-t", "#"]);
  await vi.waitFor(() => expect(readFileSync(broker.log, "utf8")).toContain("SUBACK"), SOON);

  // `tee` keeps what the tools really printed. `read` holds them back until the HTTP stream is open.
  const traced = `read _; (set -x; ${script.replace("../before.yaml", other("before.yaml", before))}) 2>&1 | tee ${other("raw")}`;
  const flags = ["-o", "jsonl", "--id", "a", "--record", other("recording"), "--serve", "0", "--publish", broker.url];
  const running = startCli(["run", ...flags, "--", "bash", "-o", "pipefail", "-c", traced], {
    env: { ...env, PATH: `${other()}:${env.PATH ?? process.env.PATH}` },
    cwd: file(),
  });
  const url = `${await servedAt(running)}/api/runs/a/events`;
  const response = await vi.waitUntil(() => fetch(url).then((it) => it.ok && it), SOON);
  running.child.stdin.end("\n");
  const [http, { code, out, err }] = await Promise.all([response.text(), running.done]);
  await vi.waitFor(() => expect(subscriber.out).toContain(cause), SOON);

  expect(code).not.toBe(0);
  expect(readFileSync(other("raw"), "utf8")).toMatch(LEAK);
  expect(err).not.toMatch(LEAK);
  for (const output of [out, readFileSync(other("recording"), "utf8"), http, subscriber.out]) {
    expect(output).toContain(cause);
    expect(output).not.toMatch(LEAK);
  }
});

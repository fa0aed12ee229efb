import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, vi } from "vitest";
import { playKubelet } from "./kubelet.js";
import { daemon, exec, freePort } from "./processes.js";

/**
 * Gives a suite a real control plane on loopback: etcd, kube-apiserver and kube-controller-manager. There is no kubelet,
 * so pods are played: see {@link playKubelet}.
 */
export function useCluster() {
  const folder = mkdtempSync(join(tmpdir(), "kube-progress-cluster-"));
  const path = (name) => join(folder, name);
  const env = { KUBECONFIG: path("kubeconfig"), KUBECACHEDIR: path("cache") };
  const token = randomUUID();
  const stops = [];
  const cluster = {
    env,
    port: 0,
    kubectl: (args, input) => exec("kubectl", args, { input, env: { ...process.env, ...env } }),
  };

  const call = (method, url, body) =>
    new Promise((resolve, reject) => {
      const text = JSON.stringify(body) ?? "";
      const headers = {
        authorization: `Bearer ${token}`,
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        "content-length": Buffer.byteLength(text),
      };
      const options = {
        host: "127.0.0.1",
        port: cluster.port,
        path: url,
        method,
        headers,
        ca: readFileSync(path("apiserver.crt")),
      };
      request(options, (response) => resolve(json(response)))
        .on("error", reject)
        .end(text);
    });

  /** One request as the administrator. Gives the answer's body, a refusal's too. */
  cluster.call = call;
  /** The API server's certificate and key, for another server on loopback. */
  cluster.tls = () => ({ cert: readFileSync(path("apiserver.crt")), key: readFileSync(path("apiserver.key")) });

  /** A kubeconfig that reaches the API server through the given port. */
  cluster.kubeconfig = (port) =>
    JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      clusters: [
        {
          name: "test",
          cluster: { server: `https://127.0.0.1:${port}`, "certificate-authority": path("apiserver.crt") },
        },
      ],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace: "default" } }],
    });

  beforeAll(async () => {
    const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
    cluster.port = await freePort();
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    writeFileSync(path("sa.key"), privateKey.export({ type: "pkcs1", format: "pem" }));
    writeFileSync(path("tokens"), `${token},admin,admin,system:masters\n`);
    writeFileSync(env.KUBECONFIG, cluster.kubeconfig(cluster.port));
    const start = (program, flags) =>
      stops.push(
        daemon(
          program,
          Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
          path(`${program}.log`),
        ),
      );

    start("etcd", {
      "data-dir": path("etcd"),
      "listen-client-urls": etcd,
      "advertise-client-urls": etcd,
      "listen-peer-urls": peer,
      "initial-advertise-peer-urls": peer,
      "initial-cluster": `default=${peer}`,
    });
    start("kube-apiserver", {
      "etcd-servers": etcd,
      "cert-dir": folder,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": cluster.port,
      "endpoint-reconciler-type": "none",
      "token-auth-file": path("tokens"),
      "authorization-mode": "RBAC",
      "service-cluster-ip-range": "127.77.0.0/16",
      "service-account-issuer": "https://127.0.0.1",
      "service-account-key-file": path("sa.key"),
      "service-account-signing-key-file": path("sa.key"),
      "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
    });
    await vi.waitFor(() => cluster.kubectl(["get", "--raw", "/readyz"]), { timeout: 120_000, interval: 500 });
    start("kube-controller-manager", {
      kubeconfig: env.KUBECONFIG,
      "secure-port": 0,
      "leader-elect": false,
      controllers: "namespace,garbagecollector,deployment,replicaset,statefulset,daemonset,job,resourcequota",
    });
    stops.push(await playKubelet(call, cluster.tls()));
  });

  afterAll(async () => {
    for (const stop of stops.reverse()) await stop();
    rmSync(folder, { recursive: true, force: true });
  });

  return cluster;
}

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, vi } from "vitest";
import { daemon, exec, freePort } from "./processes.js";

/**
 * Gives a suite a real control plane on loopback: etcd, kube-apiserver and kube-controller-manager. There is no kubelet,
 * so a pod is marked ready here, unless it has the annotation `never-ready`.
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
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/merge-patch+json" };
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
        .end(JSON.stringify(body));
    });

  async function playKubelet() {
    for (const { metadata, status } of (await call("GET", "/api/v1/pods")).items) {
      if (status.phase !== "Pending" || metadata.annotations?.["never-ready"]) continue;
      const ready = {
        phase: "Running",
        conditions: [{ type: "Ready", status: "True", lastTransitionTime: metadata.creationTimestamp }],
      };
      await call("PATCH", `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/status`, { status: ready });
    }
  }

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
      "disable-admission-plugins": "ServiceAccount",
    });
    await vi.waitFor(() => cluster.kubectl(["get", "--raw", "/readyz"]), { timeout: 120_000, interval: 500 });
    start("kube-controller-manager", {
      kubeconfig: env.KUBECONFIG,
      "secure-port": 0,
      "leader-elect": false,
      controllers: "namespace,garbagecollector,deployment,replicaset,statefulset",
    });
    // A round that fails is made up for by the next.
    const kubelet = setInterval(() => playKubelet().catch(() => {}), 400);
    stops.push(() => clearInterval(kubelet));
  });

  afterAll(async () => {
    for (const stop of stops.reverse()) await stop();
    rmSync(folder, { recursive: true, force: true });
  });

  return cluster;
}

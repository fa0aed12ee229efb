import { randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, vi } from "vitest";
import { argsOf, startApiServer } from "../../../scripts/control-plane.js";
import { playKubelet } from "./kubelet.js";
import { daemon, exec, selfSign } from "./processes.js";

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
    const start = (program, args) => stops.push(daemon(program, args, path(`${program}.log`)));
    const [cert, key] = [path("admin.crt"), path("admin.key")];
    selfSign(cert, key, "-subj", "/O=system:masters/CN=admin");
    /** The administrator's other way in. */
    cluster.certificate = { cert: readFileSync(cert, "utf8"), key: readFileSync(key, "utf8") };
    cluster.port = await startApiServer(folder, token, start, { "client-ca-file": cert });
    writeFileSync(env.KUBECONFIG, cluster.kubeconfig(cluster.port));
    await vi.waitFor(() => cluster.kubectl(["get", "--raw", "/readyz"]), { timeout: 120_000, interval: 500 });
    start(
      "kube-controller-manager",
      argsOf({
        kubeconfig: env.KUBECONFIG,
        "secure-port": 0,
        "leader-elect": false,
        controllers: "namespace,garbagecollector,deployment,replicaset,statefulset,daemonset,job,resourcequota",
      }),
    );
    stops.push(await playKubelet(call, cluster.tls()));
  });

  afterAll(async () => {
    for (const stop of stops.reverse()) await stop();
    rmSync(folder, { recursive: true, force: true });
  });

  return cluster;
}

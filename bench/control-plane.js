/** A real API server on loopback, with no controllers, for as long as this process lives. */
import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { request } from "node:https";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startApiServer } from "../scripts/control-plane.js";

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, port: server.address().port };
}

export async function startControlPlane() {
  // Where `.ci/run` installs them.
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  process.env.PATH = join(cache, "kube-progress/kubernetes-1.34/bin") + delimiter + process.env.PATH;
  for (const program of ["etcd", "kube-apiserver", "kubectl", "kpt"])
    if (spawnSync(program, ["--help"]).error)
      throw new Error(`${program} is not on the PATH: .ci/run shows how to install it`);
  const folder = mkdtempSync(join(tmpdir(), "kube-progress-bench-"));
  const path = (name) => join(folder, name);
  const write = (name, content) => {
    writeFileSync(path(name), content);
    return path(name);
  };
  const children = [];
  process.on("exit", () => {
    for (const child of children) child.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  const start = (program, args) => children.push(spawn(program, args, { stdio: "ignore" }));

  const token = randomUUID();
  const port = await startApiServer(folder, token, start);

  const envFor = (name, cluster) => {
    const config = {
      "current-context": name,
      clusters: [{ name, cluster }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    };
    return { ...process.env, KUBECONFIG: write(name, JSON.stringify(config)), KUBECACHEDIR: path("cache") };
  };
  const env = envFor("direct", { server: `https://127.0.0.1:${port}`, "certificate-authority": path("apiserver.crt") });
  for (let i = 0; spawnSync("kubectl", ["get", "namespace", "default"], { env }).status !== 0; i++) {
    if (i > 120) throw new Error("the API server did not start");
    await sleep(500);
  }

  /** The URLs that kube-progress asked the proxy for. */
  const requests = [];
  const ca = readFileSync(path("apiserver.crt"));
  const proxy = await listen((near, answer) => {
    if (near.headers["user-agent"] === "kube-progress") requests.push(near.url);
    const headers = { ...near.headers, authorization: `Bearer ${token}` };
    const far = request({ host: "127.0.0.1", port, ca, method: near.method, path: near.url, headers }, (response) => {
      answer.writeHead(response.statusCode, response.headers).flushHeaders();
      response.on("error", () => answer.destroy()).pipe(answer);
    });
    near.pipe(far).on("error", () => answer.destroy());
    answer.on("close", () => answer.writableFinished || far.destroy());
  });
  const url = `http://127.0.0.1:${proxy.port}`;
  return { path, write, env, proxy: { url, requests, env: envFor("proxied", { server: url }) } };
}

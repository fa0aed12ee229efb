/** What the end-to-end tests and the benchmarks both need to run real servers on loopback. */
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export const argsOf = (flags) => Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);

/**
 * Has `start(program, args)` launch etcd and kube-apiserver, with their files in the folder, and gives the API server's
 * port. The token is the administrator's. `flags` are more for the API server.
 */
export async function startApiServer(folder, token, start, flags = {}) {
  const [key, tokens] = [join(folder, "sa.key"), join(folder, "tokens")];
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  writeFileSync(key, privateKey.export({ type: "pkcs1", format: "pem" }));
  writeFileSync(tokens, `${token},admin,admin,system:masters\n`);
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  start(
    "etcd",
    argsOf({
      "data-dir": join(folder, "etcd"),
      "listen-client-urls": etcd,
      "advertise-client-urls": etcd,
      "listen-peer-urls": peer,
      "initial-advertise-peer-urls": peer,
      "initial-cluster": `default=${peer}`,
    }),
  );
  start(
    "kube-apiserver",
    argsOf({
      "etcd-servers": etcd,
      "cert-dir": folder,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": port,
      "endpoint-reconciler-type": "none",
      "token-auth-file": tokens,
      "authorization-mode": "RBAC",
      "service-cluster-ip-range": "127.77.0.0/16",
      "service-account-issuer": "https://127.0.0.1",
      "service-account-key-file": key,
      "service-account-signing-key-file": key,
      "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
      ...flags,
    }),
  );
  return port;
}

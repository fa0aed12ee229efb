/** The ways of reaching a cluster. `deploy` gives the kubeconfig to real kubectl too, which shows that it is sound. */
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { SOON, startCli } from "../support/cli.js";
import { useCluster } from "./support/cluster.js";
import { stuck } from "./support/objects.js";
import { openSpace, script, workload } from "./support/observed.js";
import { freePort } from "./support/processes.js";

const cluster = useCluster();

const API_VERSION = "client.authentication.k8s.io/v1";
const credential = (status) =>
  `printf %s '${JSON.stringify({ apiVersion: API_VERSION, kind: "ExecCredential", status })}'`;

async function open(context) {
  const space = await openSpace(cluster, context);
  const config = JSON.parse(cluster.kubeconfig(cluster.port));
  const { token } = config.users[0].user;

  function kubeconfig(user, settings) {
    config.users[0].user = user;
    Object.assign(config.clusters[0].cluster, settings);
    return space.file("kubeconfig", JSON.stringify(config));
  }

  /** A credential plugin, which notes each of its runs. */
  const runs = space.file("runs", "");
  function plugin(code, settings) {
    const command = space.file("login", `#!/bin/sh\necho $$ >> ${runs}\n${code}\n`);
    chmodSync(command, 0o755);
    return { exec: { apiVersion: API_VERSION, interactiveMode: "Never", command, ...settings } };
  }
  const pids = () => readFileSync(runs, "utf8").split("\n").filter(Boolean).map(Number);

  const app = () => space.write(workload("Deployment", "web"));
  const deploy = (path) => space.run(["--wait"], ["kubectl", "--kubeconfig", path, "apply", "-f", app()]);
  /** Only the observer has the kubeconfig. */
  const observe = (path, manifests = app()) =>
    space.run(["--wait", "-n", space.namespace, "--kubeconfig", path], script(manifests));
  return { ...space, token, kubeconfig, plugin, pids, app, deploy, observe };
}

async function deployWith(env, manifests) {
  const options = { env: { PATH: process.env.PATH, ...cluster.env, ...env }, wait: true, settleMs: 0 };
  return { final: await lastValueFrom(runApplier(["kubectl", "apply", "-f", manifests], options)) };
}

const expectSuccess = ({ final }) => expect([final.outcome, final.warnings]).toEqual(["Succeeded", undefined]);

describe.concurrent("a credential plugin", () => {
  test.for([
    ["with an expiry", { expirationTimestamp: "2200-01-01T00:00:00Z" }],
    ["with none", {}],
  ])("is run once for a token %s", async ([, expiry], context) => {
    const { token, kubeconfig, plugin, pids, observe } = await open(context);
    expectSuccess(await observe(kubeconfig(plugin(credential({ token, ...expiry })))));
    expect(pids()).toHaveLength(1);
  });

  test("is run again when its token has expired", async (context) => {
    const { token, kubeconfig, plugin, pids, observe } = await open(context);
    expectSuccess(
      await observe(kubeconfig(plugin(credential({ token, expirationTimestamp: "2000-01-01T00:00:00Z" })))),
    );
    expect(pids().length).toBeGreaterThan(1);
  });

  test("is run again when the server refuses its token", async (context) => {
    const { token, kubeconfig, plugin, pids, observe, file } = await open(context);
    const code = `if mkdir ${file("once")}; then ${credential({ token: "revoked" })}; else ${credential({ token })}; fi`;
    expectSuccess(await observe(kubeconfig(plugin(code))));
    expect(pids()).toHaveLength(2);
  });

  test("is found beside the kubeconfig, and gets its arguments and variables", async (context) => {
    const { token, kubeconfig, plugin, deploy } = await open(context);
    const settings = { command: "./login", args: ["a b"], env: [{ name: "PROFILE", value: "prod" }] };
    const code = `[ "$1 $PROFILE" = "a b prod" ] && ${credential({ token })}`;
    expectSuccess(await deploy(kubeconfig(plugin(code, settings))));
  });

  test("may give a certificate", async (context) => {
    const { kubeconfig, plugin, deploy } = await open(context);
    const { cert: clientCertificateData, key: clientKeyData } = cluster.certificate;
    expectSuccess(await deploy(kubeconfig(plugin(credential({ clientCertificateData, clientKeyData })))));
  });

  test("is not run for a user who has a token", async (context) => {
    const { token, kubeconfig, plugin, pids, deploy } = await open(context);
    expectSuccess(await deploy(kubeconfig({ token, ...plugin("exit 1") })));
    expect(pids()).toEqual([]);
  });

  test("is told of the cluster, if it asks", async (context) => {
    const { token, kubeconfig, plugin, deploy, file } = await open(context);
    const told = file("told", "");
    const code = `printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> ${told}; ${credential({ token })}`;
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "shop" } }];
    expectSuccess(await deploy(kubeconfig(plugin(code, { provideClusterInfo: true }), { extensions })));
    const calls = readFileSync(told, "utf8").split("\n").filter(Boolean);
    expect(calls).toHaveLength(2);
    const [byKubectl, byUs] = calls.map((it) => JSON.parse(it));
    expect(byUs).toEqual(byKubectl);
  });

  test("has the env of runApplier", async (context) => {
    const { token, kubeconfig, plugin, app } = await open(context);
    const KUBECONFIG = kubeconfig(plugin(`[ "$PROFILE" = prod ] && ${credential({ token })}`));
    expectSuccess(await deployWith({ KUBECONFIG, PROFILE: "prod" }, app()));
  });

  test.for([
    ["fails", "echo 'The SSO session has expired' >&2; exit 1", "login failed: The SSO session has expired"],
    ["fails in silence", "exit 7", "login failed: exit code 7"],
    ["prints a bare token", "echo canary", "login printed no credential"],
  ])("that %s is named in a warning, and readiness is unchecked", async ([, code, warning], context) => {
    const { kubeconfig, plugin, observe } = await open(context);
    const { final, out, err } = await observe(kubeconfig(plugin(code)));
    expect(final.outcome).toBe("Incomplete");
    expect(final.warnings).toContain(`cannot reach the cluster: the credential plugin ${warning}`);
    expect(out + err).not.toContain("canary");
  });

  test("that hangs ends with the run", { timeout: 45_000 }, async (context) => {
    const { kubeconfig, plugin, pids, observe, write } = await open(context);
    const run = observe(kubeconfig(plugin("exec sleep 50")), write(stuck));
    await vi.waitFor(() => expect(pids()).toHaveLength(1), SOON);
    run.interrupt();
    expect((await run).final.outcome).toBe("Incomplete");
    await vi.waitFor(() => expect(() => process.kill(pids()[0], 0)).toThrow(), SOON);
  });
});

describe.concurrent("a kubeconfig", () => {
  test("may have its token in a file beside it", async (context) => {
    const { token, kubeconfig, deploy, file } = await open(context);
    file("token", `${token}\n`);
    expectSuccess(await deploy(kubeconfig({ tokenFile: "token" })));
  });

  test("may have a certificate beside it", async (context) => {
    const { kubeconfig, deploy, file } = await open(context);
    for (const [name, text] of Object.entries(cluster.certificate)) file(name, text);
    expectSuccess(await deploy(kubeconfig({ "client-certificate": "cert", "client-key": "key" })));
  });

  test("may follow an empty one in KUBECONFIG", async (context) => {
    const { file, app } = await open(context);
    expectSuccess(await deployWith({ KUBECONFIG: `${file("empty", "")}:${cluster.env.KUBECONFIG}` }, app()));
  });

  test("whose server refuses on each of its addresses does not show that an object is gone", async (context) => {
    const { token, kubeconfig, file, kubectl, write, namespace } = await open(context);
    await kubectl("create", "-f", write({ ...stuck, metadata: { name: "held", finalizers: ["example.com/backup"] } }));
    // As `localhost` has on most machines.
    const addresses = ["127.0.0.1", "127.0.0.2"].map((address) => ({ address, family: 4 }));
    const resolver = file(
      "dns.cjs",
      `require("dns").lookup = (name, options, done) => done(null, ${JSON.stringify(addresses)})`,
    );
    const path = kubeconfig({ token }, { server: `https://localhost:${await freePort()}` });
    const command = ["sh", "-c", `kubectl -n ${namespace} delete deployment held --wait=false`];
    const { out } = await startCli(["run", "-o", "json", "--wait", "--kubeconfig", path, "--", ...command], {
      env: { ...cluster.env, NODE_OPTIONS: `--require ${resolver}` },
      atEnd: context.onTestFinished,
    }).done;
    expect(JSON.parse(out).outcome).toBe("Incomplete");
    expect(JSON.parse(out).warnings.join("\n")).toContain("cannot reach the cluster: connect ECONNREFUSED");
  });
});

describe.concurrent("a proxy", () => {
  /** Takes a tunnel to any host to the API server, and notes the hosts. */
  async function startTunnel({ onTestFinished }) {
    const targets = [];
    const server = createServer().on("connect", ({ url }, near) => {
      targets.push(url);
      const far = connect(cluster.port, "127.0.0.1");
      near.write("HTTP/1.1 200 OK\r\n\r\n");
      near.on("error", () => far.destroy()).pipe(far);
      far.on("error", () => near.destroy()).pipe(near);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return { targets, address: `127.0.0.1:${server.address().port}` };
  }

  test("of the kubeconfig is used", async (context) => {
    const { token, kubeconfig, observe } = await open(context);
    const { targets, address } = await startTunnel(context);
    expectSuccess(await observe(kubeconfig({ token }, { "proxy-url": `http://${address}` })));
    expect(targets).toContain(`127.0.0.1:${cluster.port}`);
  });

  // To the rules, 0.0.0.0 is not a loopback address, and yet it leads to this machine.
  test.for([
    ["HTTPS_PROXY", "http://", "api.cluster.test", ""],
    ["https_proxy", "", "api.cluster.test", "uster.test, .api.cluster.test, cluster.test:1"],
    ["HTTPS_PROXY", "", "0.0.0.0", "0.0.0.128/25, 0.0.0.1, 0.0.0.0/99"],
  ])("of %s=%s is used for %s, with NO_PROXY=%s", async ([variable, scheme, host, NO_PROXY], context) => {
    const { token, kubeconfig, app } = await open(context);
    const { address } = await startTunnel(context);
    const KUBECONFIG = kubeconfig({ token }, { server: `https://${host}`, "tls-server-name": "kubernetes" });
    expectSuccess(await deployWith({ KUBECONFIG, [variable]: scheme + address, NO_PROXY }, app()));
  });

  test.for([
    ["127.0.0.1", ""],
    ["localhost", ""],
    ["0.0.0.0", "*"],
    ["0.0.0.0", "example.com, 0.0.0.0/8"],
    ["0.0.0.0", "0.0.0.0:PORT"],
  ])("is not used for %s, with NO_PROXY=%s", async ([host, exceptions], context) => {
    const { token, kubeconfig, app } = await open(context);
    const { targets, address } = await startTunnel(context);
    const settings = { server: `https://${host}:${cluster.port}`, "tls-server-name": "kubernetes" };
    const env = { KUBECONFIG: kubeconfig({ token }, settings), NO_PROXY: exceptions.replace("PORT", cluster.port) };
    expectSuccess(await deployWith({ ...env, HTTPS_PROXY: address }, app()));
    expect(targets).toEqual([]);
  });
});

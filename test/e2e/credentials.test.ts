/** The ways of reaching a cluster. `deploy` gives the kubeconfig to real kubectl too, which shows that it is sound. */
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { freePort } from "../../scripts/control-plane.js";
import { SOON, startCli } from "../support/cli.js";
import { useCluster } from "./support/cluster.js";
import { stuck } from "./support/objects.js";
import { openSpace, script, workload } from "./support/observed.js";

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
  const observe = (path, flags = [], manifests = app()) =>
    space.run(["--wait", "-n", space.namespace, "--kubeconfig", path, ...flags], script(manifests));
  return { ...space, token, kubeconfig, plugin, pids, app, deploy, observe };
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
    const env = { ...process.env, ...cluster.env, KUBECONFIG, PROFILE: "prod" };
    const reports = runApplier(["kubectl", "apply", "-f", app()], { env, wait: true, settleMs: 0 });
    expectSuccess({ final: await lastValueFrom(reports) });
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
    const run = observe(kubeconfig(plugin("exec sleep 50")), [], write(stuck));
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
    const KUBECONFIG = `${file("empty", "")}:${cluster.env.KUBECONFIG}`;
    const env = { ...process.env, ...cluster.env, KUBECONFIG };
    const reports = runApplier(["kubectl", "apply", "-f", app()], { env, wait: true, settleMs: 0 });
    expectSuccess({ final: await lastValueFrom(reports) });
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

  test("may name a proxy", async (context) => {
    const { token, kubeconfig, observe } = await open(context);
    const targets = new Set();
    const proxy = createServer().on("connect", ({ url }, near) => {
      targets.add(url);
      const far = connect(cluster.port, "127.0.0.1");
      near.write("HTTP/1.1 200 OK\r\n\r\n");
      near.on("error", () => far.destroy()).pipe(far);
      far.on("error", () => near.destroy()).pipe(near);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    context.onTestFinished(() => void proxy.close());
    expectSuccess(await observe(kubeconfig({ token }, { "proxy-url": `http://127.0.0.1:${proxy.address().port}` })));
    expect([...targets]).toEqual([`127.0.0.1:${cluster.port}`]);
  });
});

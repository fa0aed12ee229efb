/** The ways of reaching a cluster. `deploy` gives the kubeconfig to real kubectl too, which shows that it is sound. */
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { dump, load } from "js-yaml";
import { summarize } from "kube-progress";
import { checkStatus, runApplier } from "kube-progress/node";
import { lastValueFrom } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { CLI, SOON, start, startCli } from "../support/cli.js";
import { useCluster } from "./support/cluster.js";
import { stuck } from "./support/objects.js";
import { openSpace, script, workload } from "./support/observed.js";
import { freePort } from "./support/processes.js";
import { startProxy } from "./support/proxy.js";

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
  const deploy = (path) => space.run([], ["kubectl", "--kubeconfig", path, "apply", "-f", app()]);
  /** Only the observer has the kubeconfig. */
  const observe = (path, manifests = app()) =>
    space.run(["--no-intercept", "-n", space.namespace, "--kubeconfig", path], script(manifests));
  return { ...space, token, kubeconfig, plugin, pids, app, deploy, observe };
}

async function deployWith(env, manifests) {
  const options = { env: { PATH: process.env.PATH, ...cluster.env, ...env }, settleMs: 0 };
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

  test("is run once, though it is still at work when the command ends", async (context) => {
    const { token, kubeconfig, plugin, pids, observe } = await open(context);
    expectSuccess(await observe(kubeconfig(plugin(`sleep 2; ${credential({ token })}`))));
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

  test.for([
    ["DenyAll", undefined, false],
    ["Allowlist", [{ name: "aws" }], false],
    ["Allowlist", [{ name: "login" }], true],
    ["Allowlist", [{ command: "aws" }, { command: "login" }], true],
    ["AllowAll", undefined, true],
    ["Misspelt", undefined, false],
  ])("under kuberc's policy %s with the list %j is run: %s", async ([policy, allowlist, allowed], context) => {
    const { token, kubeconfig, plugin, pids, file, namespace } = await open(context);
    const preferences = { apiVersion: "kubectl.config.k8s.io/v1beta1", kind: "Preference" };
    const kuberc = { ...preferences, credentialPluginPolicy: policy, credentialPluginAllowlist: allowlist };
    mkdirSync(file(".kube"));
    file(".kube/kuberc", JSON.stringify(kuberc));
    const env = { HOME: file(), PATH: `${file()}:${process.env.PATH}` };
    const options = { kubeconfig: kubeconfig(plugin(credential({ token }))), objects: [`ns/${namespace}`] };
    const { outcome, warnings = [] } = await lastValueFrom(checkStatus({ ...options, env }));
    expect([outcome, pids().length]).toEqual(allowed ? ["Succeeded", 1] : ["Incomplete", 0]);
    expect(warnings.join().includes("login is not allowed by kuberc's credentialPluginPolicy")).toBe(!allowed);
    expect((await lastValueFrom(checkStatus({ ...options, env: { ...env, KUBERC: "off" } }))).outcome).toBe(
      "Succeeded",
    );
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

  test("may have colons in its name, and a key twice", async (context) => {
    const { token, kubeconfig, deploy, file, run, write } = await open(context);
    const yaml = `current-context: gone\n${dump(load(readFileSync(kubeconfig({ token }), "utf8")))}`;
    const path = file("arn:aws:eks:eu-west-1:123456789012:shop", yaml);
    expectSuccess(await deploy(path));
    const bad = write(workload("Deployment", "bad", "invalid-image"));
    const { final } = await run([], ["kubectl", "--kubeconfig", path, "apply", "-f", bad]);
    expect(summarize(final).causes[0].look).toContain(`kubectl --kubeconfig ${path} `);
  });

  test("prefers its token file to its token, which serves if there is no such file", async (context) => {
    const { token, kubeconfig, deploy, observe, file } = await open(context);
    expectSuccess(await deploy(kubeconfig({ token: "stale", tokenFile: file("token", token) })));
    expectSuccess(await observe(kubeconfig({ token, tokenFile: "missing" })));
  });

  test("may act as another user, with the headers that kubectl sends", async (context) => {
    const { token, kubeconfig, deploy } = await open(context);
    const proxy = await startProxy(cluster, context.onTestFinished);
    const sent = {};
    proxy.intercept = (_, { req }) => {
      const headers = Object.entries(req.headersDistinct).filter(([name]) => name.startsWith("impersonate-"));
      sent[req.headers["user-agent"].split("/")[0]] = Object.fromEntries(headers);
      // The proxy would pass repeated headers on as one.
      Object.assign(req.headers, Object.fromEntries(headers));
    };
    const extra = { "example.com/team": ["shop", "cart"] };
    const user = { token, as: "zoë", "as-uid": "7", "as-groups": ["dev", "system:masters"], "as-user-extra": extra };
    expectSuccess(await deploy(kubeconfig(user, JSON.parse(proxy.kubeconfig).clusters[0].cluster)));
    expect(Object.keys(sent.kubectl)).toHaveLength(4);
    expect(sent["kube-progress"]).toEqual(sent.kubectl);
  });

  test("gives way to --as-user-extra, key by key", async (context) => {
    const { token, kubeconfig, run, file, app } = await open(context);
    const proxy = await startProxy(cluster, context.onTestFinished);
    let sent = {};
    proxy.intercept = (_, { req }) => {
      if (req.headers["user-agent"] === "kube-progress") sent = req.headersDistinct;
    };
    const user = {
      token,
      as: "ops",
      "as-groups": ["system:masters"],
      "as-user-extra": { team: ["old"], site: ["eu"] },
    };
    const path = kubeconfig(user, JSON.parse(proxy.kubeconfig).clusters[0].cluster);
    // The flag is newer than the kubectl of these tests, so this one drops it.
    chmodSync(file("kubectl", '#!/bin/sh\nshift 4; exec kubectl "$@"'), 0o755);
    const extra = ["--as-user-extra", "team=shop", "--as-user-extra", "team=a=b"];
    expectSuccess(await run([], [file("kubectl"), ...extra, "--kubeconfig", path, "apply", "-f", app()]));
    expect(sent).toMatchObject({ "impersonate-extra-team": ["shop", "a=b"], "impersonate-extra-site": ["eu"] });
  });

  test("is used when --kubeconfig, --context and --namespace are empty", async (context) => {
    const { run, app } = await open(context);
    expectSuccess(await run([], ["kubectl", "--kubeconfig=", "--context=", "--namespace=", "apply", "-f", app()]));
  });

  test("with an auth-provider that cannot be followed gets a warning that names it", async (context) => {
    const { kubeconfig, observe } = await open(context);
    const { final } = await observe(kubeconfig({ "auth-provider": { name: "azure" } }));
    expect(final.warnings.join("\n")).toContain("the auth-provider azure cannot be followed");
  });

  test("that is a pipe is not read", async (context) => {
    const { observe, exec, file } = await open(context);
    await exec("mkfifo", file("pipe"));
    for (const path of [file("pipe"), "/dev/stdin", "/dev/fd/63"])
      expect((await observe(path)).final.warnings.join("\n")).toContain(`kubeconfig ${path}: it is a pipe`);
  });

  test.for([
    ["POD_NAMESPACE", { POD_NAMESPACE: "variable" }, undefined, "variable"],
    ["the service account", { POD_NAMESPACE: "" }, undefined, "account"],
    ["its context first", { POD_NAMESPACE: "variable" }, "default", "default"],
  ])("in a pod takes the namespace of %s", async ([, variables, namespace, expected], context) => {
    const { file } = await open(context);
    const proxy = await startProxy(cluster, context.onTestFinished);
    const config = JSON.parse(proxy.kubeconfig);
    config.contexts[0].context.namespace = namespace;
    const pod = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(cluster.port), ...variables };
    const mount = `mount -t tmpfs none /var/run && mkdir -p $0 && touch $0/token && echo account >$0/namespace && exec "$@"`;
    const command = [process.execPath, CLI, "watch", "koupleless", "cart"];
    await start("unshare", ["-m", "sh", "-c", mount, "/var/run/secrets/kubernetes.io/serviceaccount", ...command], {
      env: { ...pod, KUBECONFIG: file("config", JSON.stringify(config)) },
      atEnd: context.onTestFinished,
    }).done;
    expect(proxy.requests[0].path).toContain(`/namespaces/${expected}/`);
  });

  test("may have a certificate beside it", async (context) => {
    const { kubeconfig, deploy, file } = await open(context);
    for (const [name, pem] of Object.entries(cluster.certificate)) file(name, pem);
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
    const { out } = await startCli(["run", "-o", "json", "--no-intercept", "--kubeconfig", path, "--", ...command], {
      env: { ...cluster.env, NODE_OPTIONS: `--require ${resolver}` },
      atEnd: context.onTestFinished,
    }).done;
    expect(JSON.parse(out).outcome).toBe("Incomplete");
    expect(JSON.parse(out).warnings.join("\n")).toContain("cannot reach the cluster: connect ECONNREFUSED");
  });
});

describe.concurrent("the oidc auth-provider", () => {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

  /** An issuer that takes each refresh token once. Its ID token is a service account's, which the API server accepts. */
  async function openIssuer(context, { secretInForm = false } = {}) {
    const space = await open(context);
    await space.kubectl("create", "serviceaccount", "me");
    await space.kubectl(
      "create",
      "rolebinding",
      "me",
      "--clusterrole=cluster-admin",
      `--serviceaccount=${space.namespace}:me`,
    );
    const fresh = (await space.kubectl("create", "token", "me")).trim();
    const expired = `${encode({})}.${encode({ sub: `system:serviceaccount:${space.namespace}:me`, exp: 1 })}.canary`;
    const spent = [];
    const server = createSecureServer(cluster.tls(), async (request, response) => {
      const answer = (code, body) =>
        response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(body));
      if (request.url === "/.well-known/openid-configuration") return answer(200, { token_endpoint: `${url}/token` });
      const form = Object.fromEntries(new URLSearchParams(await text(request)));
      const client = secretInForm
        ? `${form.client_id}:${form.client_secret}`
        : decodeURIComponent(atob(request.headers.authorization?.slice(6) ?? ""));
      if (client !== "shop:s/cret") return answer(400, { error: "invalid_client" });
      if (form.grant_type !== "refresh_token" || form.refresh_token !== "first" || spent.push("first") > 1)
        return answer(400, { error: "invalid_grant", error_description: form.refresh_token });
      answer(200, { access_token: "unused", id_token: fresh, refresh_token: "second" });
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    context.onTestFinished(() => void server.close());
    const url = `https://127.0.0.1:${server.address().port}`;

    function yaml(settings) {
      const config = {
        "idp-issuer-url": url,
        "idp-certificate-authority-data": cluster.tls().cert.toString("base64"),
        "client-id": "shop",
        "client-secret": "s/cret",
        "id-token": expired,
        "refresh-token": "first",
        ...settings,
      };
      const document = JSON.parse(cluster.kubeconfig(cluster.port));
      const other = { "auth-provider": { name: "oidc", config: { "id-token": "other", "refresh-token": "other" } } };
      document.users = [
        { name: "other", user: other },
        { name: "test", user: { "auth-provider": { name: "oidc", config } } },
      ];
      return `# Keep this.\n${dump(document, { lineWidth: -1 })}`;
    }
    return { ...space, fresh, expired, spent, yaml };
  }

  test("renews an expired token once, and changes only the two tokens in the kubeconfig", async (context) => {
    const { file, observe, exec, yaml, fresh, expired, spent, namespace } = await openIssuer(context);
    const path = file("oidc", yaml());
    chmodSync(path, 0o600);
    expectSuccess(await observe(path));
    expect(readFileSync(path, "utf8")).toBe(yaml().replace(expired, fresh).replace(": first", ": second"));
    expect(existsSync(`${path}.lock`)).toBe(false);
    expect(statSync(path).mode & 0o777).toBe(0o600);
    await exec("kubectl", "--kubeconfig", path, "-n", namespace, "get", "pods");
    expect(spent).toHaveLength(1);
  });

  test.for([
    ["YAML", (yaml) => yaml],
    ["JSON", (yaml) => JSON.stringify(load(yaml)), JSON.parse],
    ["YAML with a key twice", (yaml) => yaml.replace(/ +refresh-token: first\n/, (it) => it + it)],
  ])(
    "gets a first token into %s, with a CA file and the secret in the form",
    async ([, written, read = load], context) => {
      const { file, observe, yaml, fresh } = await openIssuer(context, { secretInForm: true });
      const ca = { "idp-certificate-authority": file("ca", cluster.tls().cert), "idp-certificate-authority-data": "" };
      const path = file("oidc", written(yaml({ ...ca, "id-token": undefined })));
      expectSuccess(await observe(path));
      expect(read(readFileSync(path, "utf8"))).toEqual(
        load(yaml({ ...ca, "id-token": fresh, "refresh-token": "second" })),
      );
    },
  );

  test("spends no token while another program has the kubeconfig locked", async (context) => {
    const { file, observe, yaml, spent } = await openIssuer(context);
    const [path, lock] = [file("oidc", yaml()), file("oidc.lock", "")];
    const run = observe(path);
    await run.until(`the kubeconfig is locked: remove ${lock}`);
    expect([spent, readFileSync(path, "utf8")]).toEqual([[], yaml()]);
    rmSync(lock);
    expect([(await run).final.outcome, spent.length]).toEqual(["Succeeded", 1]);
  });

  test("takes the token that kubectl has saved meanwhile", async (context) => {
    const { file, observe, exec, yaml, spent, namespace } = await openIssuer(context);
    const path = file("oidc", yaml({ "refresh-token": "revoked" }));
    const run = observe(path);
    await run.until("cannot renew");
    // kubectl renews a copy, since the observer would otherwise race it for the one good refresh token.
    await exec("kubectl", "--kubeconfig", file("copy", yaml()), "-n", namespace, "get", "pods");
    renameSync(file("copy"), path);
    expect([(await run).final.outcome, spent.length]).toEqual(["Succeeded", 1]);
  });

  test("says why a renewal was refused, and quotes no token", async (context) => {
    const { file, observe, yaml } = await openIssuer(context, { secretInForm: true });
    const { final, out, err } = await observe(file("oidc", yaml({ "refresh-token": "canary" })));
    expect(final.warnings.join("\n")).toContain(
      "cannot renew the oidc login of test: the issuer answered invalid_grant",
    );
    expect(out + err).not.toContain("canary");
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

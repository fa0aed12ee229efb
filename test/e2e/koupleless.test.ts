import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { CLI, cli, jsonLines, SOON, scratch, start, startCli } from "../support/cli.js";
import { proxy } from "../support/http.js";
import { history, module, replicaSet, SEQUENCES } from "../support/koupleless.js";
import { summary } from "../support/reports.js";
import { useCluster } from "./support/cluster.js";
import { daemon, freePort } from "./support/processes.js";

const cluster = useCluster();
const { env, kubectl } = cluster;

/** With no status subresource, so that the test can play the controller with one apply for each stored version. */
const definition = (kind) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.koupleless.io` },
  spec: {
    group: "koupleless.io",
    scope: "Namespaced",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: "v1alpha1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
});

beforeAll(() => {
  for (const kind of ["ModuleDeployment", "ModuleReplicaSet", "Module"])
    kubectl(["apply", "-f", "-"], JSON.stringify(definition(kind)));
  kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
});

function controller(namespace) {
  if (namespace !== "default") kubectl(["create", "namespace", namespace]);
  return (...items) => {
    for (const item of items) {
      const object = item.object ?? item;
      const metadata = { ...object.metadata, namespace, uid: undefined };
      kubectl(["apply", "--server-side", "-f", "-"], JSON.stringify({ ...object, metadata }));
    }
  };
}

const says = (running, text) => vi.waitFor(() => expect(running.out).toContain(text), SOON);

test("a release with a confirmation, through a dropped watch", async () => {
  const store = controller("shop");
  const link = await proxy(cluster.port);
  const kubeconfig = scratch()("kubeconfig", cluster.kubeconfig(link.port));
  const running = startCli(["watch", "koupleless", "cart", "-n", "shop", "--kubeconfig", kubeconfig, "-o", "jsonl"], {
    env,
  });
  const versions = history(SEQUENCES.beta);
  store(...versions.slice(0, 4), replicaSet(1, 0), module("m1", "Upgrading"), module("doomed", "Prepare"));
  await says(running, "set spec.confirmBatchNum to 1");
  await says(running, '"message":"Prepare"');

  link.cut();
  await vi.waitFor(() => expect(running.err).toContain("the watch was lost"), SOON);
  kubectl(["delete", "modules", "doomed", "-n", "shop"]);
  store(module("m1", "Available"), replicaSet(4, 3), ...versions.slice(4));
  link.mend();
  await says(running, "Available: 3/4");
  expect(jsonLines(running.out).at(-1).outcome).toBe("Running");

  store(replicaSet(4, 4));
  const { code, out } = await running.done;
  expect([code, summary(jsonLines(out).at(-1))]).toEqual([
    0,
    expect.arrayContaining(["TrackReadiness Completed module/m1", "TrackAbsence Completed module/doomed"]),
  ]);
  expect(out).not.toContain("canary");
});

test("--follow sees a deletion, in the context's namespace", async () => {
  controller("default")(history(SEQUENCES.plain).at(-1));
  const running = startCli(["watch", "koupleless", "cart", "--follow"], { env });
  await says(running, "Succeeded");
  kubectl(["delete", "moduledeployments", "cart"]);
  await vi.waitFor(() => expect(running.out).toMatch(/gone .*cart[\s\S]*Succeeded/), SOON);
  running.child.kill("SIGINT");
  expect((await running.done).code).toBe(0);
});

test("a last batch that never installs times out, though the object says Completed", async () => {
  controller("stuck")(history(SEQUENCES.plain).at(-2));
  const { code, out } = await cli(["watch", "koupleless", "cart", "-n", "stuck", "--timeout", "4s"], { env });
  expect([code, out]).toEqual([
    1,
    expect.stringContaining("readiness timed out\n  │ waiting for the Modules of batch 2 of 2"),
  ]);
});

test("needs no kubectl and no current context, behind a URL with a path, and goes on without Modules", async () => {
  controller("behind")(history(SEQUENCES.plain).at(-1));
  const port = await freePort();
  const file = scratch();
  const args = ["--kubeconfig", env.KUBECONFIG, "proxy", `--port=${port}`, "--api-prefix=/k8s/c-1/"];
  onTestFinished(daemon("kubectl", [...args, "--reject-paths=/modules$"], file("log")).bind(null, "SIGKILL"));
  const server = `http://127.0.0.1:${port}/k8s/c-1`;
  await vi.waitFor(() => fetch(server), SOON);
  const contexts = [{ name: "far", context: { cluster: "far", namespace: "behind" } }];
  const KUBECONFIG = file("config", JSON.stringify({ clusters: [{ name: "far", cluster: { server } }], contexts }));
  const { code, out, err } = await cli(["watch", "koupleless", "cart", "--context", "far"], {
    env: { KUBECONFIG, PATH: "" },
  });
  expect([code, out, err]).toEqual([
    0,
    expect.stringContaining("Succeeded"),
    expect.stringContaining("going on without Modules"),
  ]);
});

test("inside a pod, it uses the service account and its namespace", async () => {
  controller("inside")(history(SEQUENCES.plain).at(-1));
  const { clusters, users } = JSON.parse(cluster.kubeconfig(cluster.port));
  const script = `mount -t tmpfs none /var/run && mkdir -p $0 && cp $1 $0/ca.crt && printf %s $2 >$0/token &&
    printf inside >$0/namespace && exec "$3" "$4" watch koupleless cart --timeout 10s`;
  const account = ["/var/run/secrets/kubernetes.io/serviceaccount", clusters[0].cluster["certificate-authority"]];
  const { code, out } = await start(
    "unshare",
    ["-m", "sh", "-c", script, ...account, users[0].user.token, process.execPath, CLI],
    { env: { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(cluster.port) } },
  ).done;
  expect([code, out]).toEqual([0, expect.stringContaining("Succeeded")]);
});

test("a context that does not exist is a clear error", async () => {
  const { code, err } = await cli(["watch", "koupleless", "cart", "-n", "shop", "--context", "nowhere"], { env });
  expect([code, err]).toEqual([
    2,
    expect.stringMatching(/^kube-progress: cannot watch the ModuleDeployment cart: .*nowhere/),
  ]);
});

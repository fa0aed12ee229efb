import { dump, load } from "js-yaml";
import { expect, vi } from "vitest";
import { jsonLines, outputOf, SOON, scratch, startCli } from "../../support/cli.js";
import { examples } from "../../support/docs.js";
import { podSpecOf } from "../../support/pods.js";
import { startProxy } from "./proxy.js";

/** A pod that plays a recording, or with none simply turns ready. */
export const template = (name, plays) => ({
  metadata: { labels: { name }, annotations: plays ? { plays } : {} },
  spec: podSpecOf(plays ?? "healthy"),
});

export const workload = (kind, name, plays, metadata) => ({
  apiVersion: "apps/v1",
  kind,
  metadata: { name, ...metadata },
  spec: { selector: { matchLabels: { name } }, template: template(name, plays) },
});

let count = 0;

/** A namespace of its own for a concurrent test, and ways to deploy to it. Nothing here blocks, as pods are being played. */
export async function openSpace(cluster, { onTestFinished: atEnd }) {
  const namespace = `space-${++count}`;
  await cluster.call("POST", "/api/v1/namespaces", { metadata: { name: namespace } });
  const file = scratch(atEnd);
  const options = { env: cluster.env, atEnd };

  const write = (...objects) =>
    file("app.yaml", objects.map((it) => dump({ ...it, metadata: { ...it.metadata, namespace } })).join("---\n"));

  const exec = (program, ...args) => outputOf(program, args, options);

  /** Gives the result, and has `until` to wait for some text in the reports meanwhile. */
  function run(flags, command) {
    const running = startCli(["run", "-o", "jsonl", "--settle", "3s", ...flags, "--", ...command], options);
    const result = running.done.then((it) => {
      const reports = jsonLines(it.out);
      return { ...it, reports, final: reports.at(-1) };
    });
    const until = (text) => vi.waitFor(() => expect(running.out).toContain(text), { ...SOON, timeout: 60_000 });
    return Object.assign(result, { until, interrupt: () => running.child.kill("SIGINT") });
  }

  const apply = (flags, ...objects) => run(flags, ["kubectl", "apply", "-f", write(...objects)]);

  /** Only the observer goes through this proxy: its `apply` wraps a script, which keeps the real kubeconfig, unseen. */
  async function behindProxy(user) {
    const proxy = await startProxy(cluster, atEnd, user);
    const flags = ["--no-intercept", "-n", namespace, "--kubeconfig", file("kubeconfig", proxy.kubeconfig)];
    proxy.flags = flags;
    proxy.apply = (more, ...objects) => run([...flags, ...more], script(write(...objects)));
    return proxy;
  }

  const kubectl = (...args) => exec("kubectl", "-n", namespace, ...args);
  return { namespace, file, write, exec, kubectl, run, apply, behindProxy };
}

export const script = (manifests) => ["sh", "-c", 'kubectl apply -f "$0"', manifests];

/** Gives a new user the documented Role, less one resource, and a kubeconfig in the space's folder. */
export async function asUser(space, without) {
  const role = load(examples("yaml").find(({ page }) => page === "docs/access.md").code);
  for (const rule of role.rules) rule.resources = rule.resources.filter((it) => it !== without);
  const rules = role.rules.filter(({ resources }) => resources.length > 0);
  await space.kubectl("create", "-f", space.write({ ...role, rules }));
  await space.kubectl("create", "rolebinding", "user", "--role", role.metadata.name, "--user", space.namespace);
  return space.behindProxy(space.namespace);
}

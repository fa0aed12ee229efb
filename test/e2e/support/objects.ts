import { dump } from "js-yaml";
import { cli, jsonLines, scratch } from "../../support/cli.js";
import { exec } from "./processes.js";

export const after = (reference) => ({ annotations: { "config.kubernetes.io/depends-on": reference } });
export const configMap = (name, metadata) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data: { a: "1" },
});
export const badService = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "bad" },
  spec: { ports: [{ port: 99999 }] },
};
export const secret = (type) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "login" },
  type,
  stringData: { password: "canary" },
});
export const deployment = (name, metadata, annotations) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name, ...metadata },
  spec: {
    replicas: 2,
    selector: { matchLabels: { name } },
    template: {
      metadata: { labels: { name }, annotations },
      spec: { containers: [{ name, image: "example.com/app" }] },
    },
  },
});
export const stuck = deployment("stuck", {}, { "never-ready": "true" });

/** Ways to deploy to a cluster. */
export function deployTo({ env, kubectl }) {
  /** A package folder, and a new namespace for it. */
  function workspace(namespace) {
    kubectl(["create", "namespace", namespace]);
    const file = scratch();
    const write = (...objects) =>
      file("app.yaml", objects.map((it) => dump({ ...it, metadata: { ...it.metadata, namespace } })).join("\n---\n"));
    return { folder: file(), write, namespace };
  }

  function kptPackage(namespace) {
    const space = workspace(namespace);
    exec("kpt", ["pkg", "init", space.folder]);
    exec("kpt", ["live", "init", space.folder, "--namespace", namespace], { env: { ...process.env, ...env } });
    return space;
  }

  /** It does not wait, so the report says only what the applier said. */
  async function run(command, flags = []) {
    const result = await cli(["run", "--no-wait", "-o", "jsonl", ...flags, "--", ...command], { env });
    const reports = jsonLines(result.out);
    return { ...result, reports, final: reports.at(-1) };
  }

  return { workspace, kptPackage, run };
}

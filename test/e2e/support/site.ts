import { mkdirSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { CLI, outputOf, scratch, startCli } from "../../support/cli.js";
import { workload } from "./observed.js";
import { need } from "./processes.js";

let count = 0;

/**
 * A folder for a concurrent test to run scripts in, which is also its home. The namespace `$NS` is that of its context,
 * `here`, and of `there` in the kubeconfig `$THERE`. `$NS2` is another in both. `good.yaml` and `bad.yaml` each hold a
 * Deployment named web, as do the charts `good` and `bad`. The bad one's image can never be pulled.
 */
export async function openSite(clusters, { onTestFinished: atEnd }, helm = "helm4") {
  const [NS, NS2] = [`site-${++count}`, `site-${count}-2`];
  const path = scratch(atEnd);
  const file = (name, content) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    return path(name, typeof content === "object" ? JSON.stringify(content) : content);
  };
  for (const [name, cluster] of Object.entries(clusters)) {
    for (const it of [NS, NS2]) await cluster.call("POST", "/api/v1/namespaces", { metadata: { name: it } });
    file(name, cluster.kubeconfig(cluster.port).replaceAll('"test"', `"${name}"`).replace('"default"', `"${NS}"`));
  }
  for (const [name, plays] of [["good"], ["bad", "invalid-image"]]) {
    file(`${name}/Chart.yaml`, { apiVersion: "v2", name, version: "1.0.0" });
    for (const it of [`${name}.yaml`, `${name}/templates/web.yaml`]) file(it, workload("Deployment", "web", plays));
  }
  symlinkSync(need(helm), file("bin/helm"));

  const env = {
    ...clusters.here.env,
    ...{ NS, NS2, CLI, NODE: process.execPath, HOME: path(), KUBECONFIG: path("here"), THERE: path("there") },
    PATH: `${path("bin")}:${process.env.PATH}`,
  };
  const options = { cwd: path(), env, atEnd };

  /** Runs a script with no wrapper, and gives its output. */
  const sh = (script) => outputOf("bash", ["-ec", script], options);

  /** Runs a command, or a bash script, under `--fail-fast`. `waits` has the readiness of each Deployment. */
  function run(command, ...flags) {
    const words = Array.isArray(command) ? command : ["bash", file("deploy.sh", `set -euo pipefail\n${command}`)];
    const usual = ["-o", "json", "--fail-fast", "--settle=1s"];
    const { child, done } = startCli(["run", ...usual, ...flags, "--", ...words], options);
    const result = done.then(({ code, out, err }) => {
      const report = JSON.parse(out);
      const waits = report.operations
        .filter(({ type, Kind }) => type === "TrackReadiness" && Kind === "Deployment")
        .map(({ namespace, name, cause, status }) => {
          const place = { [NS]: "NS", [NS2]: "NS2" }[namespace] ?? namespace;
          return `${place}/${name} ${status === "Failed" && cause ? cause.reason : status}`;
        });
      return { ...report, report, code, waits, printed: out + err };
    });
    return Object.assign(result, { child });
  }

  return { NS, NS2, env, file, sh, run };
}

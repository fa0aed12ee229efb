import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { readKptPackage } from "../../src/forecasts/folder.js";
import { CLI, cli, jsonLines, scratch } from "../support/cli.js";
import { fixturePath, onObjects } from "../support/reports.js";
import { useCluster } from "./support/cluster.js";
import { exec } from "./support/processes.js";

const { env, kubectl } = useCluster();

const configMap = (name, value = "1") =>
  `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}, labels: {app: ${name}}}\ndata: {a: "${value}"}\n`;
const names = (report) => onObjects(report).flatMap((it) => (it.category === "resource" ? it.name : []));

async function run(command, flags = [], cwd = fixturePath("plans")) {
  const result = await cli(["run", "--no-wait", "-o", "jsonl", ...flags, "--", ...command.split(" ")], { env, cwd });
  const reports = jsonLines(result.out);
  const final = reports.at(-1);
  return { ...result, final, planned: onObjects(final).filter((it) => it.Version) };
}

describe("kubectl's arguments as the plan", () => {
  test.each([
    ["-f date-name.yaml,tag.yaml -f stream.json -f local.yaml", ["2024-01-15", "tagged", "j1", "j2", "loc"]],
    ["-f dir", ["top"]],
    ["-Rf dir --dry-run=server", ["top", "nested"]],
    ["-k overlay", ["prod-a"]],
  ])("%s", async (args, expected) => {
    const { final, planned } = await run(`kubectl apply -n default ${args}`);
    expect([final.outcome, names(final)]).toEqual(["Succeeded", expected]);
    expect(planned.map((it) => `${it.namespace}/${it.name}`)).toEqual(expected.map((it) => `default/${it}`));
  });

  test.each([
    "-f two.yaml -l app=one",
    "-f two.yaml -o name",
    "-f two.yaml -f two.yaml",
    "-f two.yaml --prune --all --prune-allowlist core/v1/ConfigMap --dry-run=client",
    "-f two.yaml -f broken.yaml",
    "-f two.yaml -f generate.yaml",
    "-k nowhere",
  ])("do not change the verdict of %s", async (args) => {
    const file = scratch();
    cpSync(fixturePath("plans/generate.yaml"), file("generate.yaml"));
    file("two.yaml", configMap("one") + configMap("two"));
    file("broken.yaml", "a: [");
    const verdict = async (flags) => {
      const { code, final } = await run(`kubectl apply ${args}`, flags, file());
      return [code, final.outcome, final.errors, names(final)];
    };
    expect(await verdict([])).toEqual(await verdict(["--no-plan"]));
  });

  test("skip what kubectl did not get to", async () => {
    const file = scratch();
    file("a.yaml", `${configMap("first")}---\nkind: ConfigMap\n${configMap("last")}`);
    file("kubectl", "#!/bin/sh\necho configmap/first created\n");
    exec("chmod", ["+x", file("kubectl")]);
    const { final } = await run(`${file("kubectl")} apply -f a.yaml`, [], file());
    expect([final.outcome, onObjects(final)[1]]).toMatchObject([
      "Succeeded",
      { status: "Canceled", reason: "Skipped" },
    ]);
  });

  test("leave a pipe to kubectl", () => {
    const script = `cat dir/a.yaml | "$0" "$1" run -o json -- kubectl apply -f /dev/stdin`;
    const options = { cwd: fixturePath("plans"), env: { ...process.env, ...env } };
    expect(names(JSON.parse(exec("sh", ["-c", script, process.execPath, CLI], options)))).toEqual(["top"]);
  });

  test("show which objects had a server-side conflict", async () => {
    for (const name of ["c1", "c3"]) kubectl(["create", "configmap", name, "--from-literal=a=0"]);
    const file = scratch();
    file("a.yaml", ["c1", "c2", "c3"].map((it) => configMap(it)).join(""));
    const { final } = await run("kubectl apply --server-side -f a.yaml", [], file());
    const failed = { status: "Failed", message: expect.stringContaining("conflict") };
    expect(onObjects(final)).toMatchObject([failed, { name: "c2", status: "Completed" }, failed]);
  });
});

test("--plan renders a kustomization, and follows -R", async () => {
  const rendered = await run("kubectl apply -k overlay", ["--plan", "overlay"]);
  const flat = await run("kubectl apply -f dir", ["--plan", "dir"]);
  expect([rendered, flat].map(({ planned }) => planned.map((it) => it.name))).toEqual([["prod-a"], ["top"]]);
});

test("kpt is planned with no dry run: a first install of a CRD and its resource, prunes, and a destroy", async () => {
  const file = scratch();
  const options = { env: { ...process.env, ...env } };
  exec("kpt", ["pkg", "init", file()]);
  exec("kpt", ["live", "init", file(), "--namespace", "default"], options);
  const kpt = scratch()("kpt", `#!/bin/sh\ncase "$*" in *--dry-run*) exit 1;; esac\nexec kpt "$@"\n`);
  exec("chmod", ["+x", kpt]);
  const expectForetold = async (args, count) => {
    const { out, final } = await run(`${kpt} live ${args}`, [], file());
    const first = jsonLines(out)[0];
    expect([first.planned, final.planned, names(first).length]).toEqual([true, true, count]);
    expect(first.operations.map((it) => it.id)).toEqual(final.operations.map((it) => it.id));
    expect(final.operations.filter((it) => it.status === "Canceled" && !it.reason)).toEqual([]);
  };

  const objects = readFileSync(fixturePath("recorded/install.objects.yaml"), "utf8");
  file("app.yaml", `${objects}\n${["kept", "pruned", "gone"].map((it) => configMap(it)).join("")}`);
  await expectForetold("apply --install-resource-group --reconcile-timeout 2s", 15);
  kubectl(["delete", "configmap", "gone"]);
  file("app.yaml", `${objects}\n${configMap("kept")}`);
  await expectForetold("apply --reconcile-timeout 2s", 14);
  // What depends on a workload that was not ready in time was never applied.
  const { name } = readKptPackage(file()).inventory;
  const held = JSON.parse(kubectl(["get", "resourcegroup", name, "-o", "json"])).spec.resources;
  await expectForetold("destroy", held.length);
});

test("a package is read as kpt reads it", async () => {
  const file = scratch();
  cpSync(fixturePath("plans/json-pkg"), file(), { recursive: true });
  const paths =
    ".dot.yaml .hidden/a.yaml upper.YAML b.yml a.skip.yaml keep.skip.yaml top.yaml d/top.yaml deep/x.yaml d/deep/x.yaml star.yaml d/star.yaml d/examples/a.yaml sub/own.yaml sub/a.skip.yaml setters.yaml";
  for (const [i, path] of paths.split(" ").entries()) {
    mkdirSync(dirname(file(path)), { recursive: true });
    file(path, configMap(`file-${i}`));
  }
  file(".krmignore", "examples/\n!keep.skip.yaml\n*.skip.yaml\n/top.yaml\ndeep/x.yaml\n**/star.yaml\n");
  file("sub/.krmignore", "own.yaml\n");
  const kptfile = "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: pkg}\n";
  file("sub/Kptfile", kptfile);
  file("Kptfile", `${kptfile}pipeline: {mutators: [{image: example.com/fn, configPath: setters.yaml}]}\n`);

  const { final } = await run("kpt live apply --install-resource-group", ["--plan", "."], file());
  expect(final.outcome).toBe("Succeeded");
  const { objects, inventory } = readKptPackage(file());
  const held = JSON.parse(kubectl(["get", "resourcegroup", inventory.name, "-n", inventory.namespace, "-o", "json"]));
  const applied = held.spec.resources.map((it) => it.name).sort();
  expect(objects.map((it) => it.name).sort()).toEqual(applied);
  expect(names(final).sort()).toEqual(applied);
});

import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { ROOT, SOON, scratch, start } from "../support/cli.js";
import { getJson, servedAt } from "../support/http.js";
import { fixturePath } from "../support/reports.js";
import { startBroker } from "./support/broker.js";
import { useCluster } from "./support/cluster.js";
import { workload } from "./support/observed.js";
import { exec, need } from "./support/processes.js";

const cluster = useCluster();
const folder = mkdtempSync(join(tmpdir(), "kube-progress-package-"));
const repository = join(folder, "repository");
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const ENTRIES = ["", "/node", "/server", "/client", "/mqtt", "/maestro", "/koupleless"].map(
  (path) => `kube-progress${path}`,
);
const log = fixturePath("recorded/install.jsonl");

function tarball() {
  exec("npm", ["pack", "--pack-destination", folder], { cwd: ROOT });
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith(".tgz")),
  );
}

/** Of the working tree, so that what is tested need not be committed. */
function gitUrl() {
  const files = exec("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT })
    .split("\0")
    .filter(Boolean);
  for (const file of files) cpSync(join(ROOT, file), join(repository, file));
  const git = (...args) =>
    exec("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: repository });
  git("init");
  git("add", ".");
  git("commit", "-m", "test");
  return `git+file://${repository}`;
}

describe.each([
  ["a tarball", tarball],
  ["a git URL", gitUrl],
])("installed from %s", (name, source) => {
  const cwd = join(folder, name);
  const bin = (...args) => start(join(cwd, "node_modules/.bin/kube-progress"), args, { cwd });

  beforeAll(() => {
    mkdirSync(cwd);
    exec("npm", ["init", "--yes"], { cwd });
    exec("npm", ["install", source()], { cwd });
  });

  test.each(["require", "await import"])("%s loads every entry, and reaches a broker", async (load) => {
    const { url } = await startBroker();
    const script = `(async () => {
      for (const entry of ${JSON.stringify(ENTRIES)}) console.log(Object.keys(${load}(entry)).length > 0);
      const [{ replayFiles }, { publishTo }] = [${load}("kube-progress/node"), ${load}("kube-progress/mqtt")];
      await replayFiles([${JSON.stringify(log)}]).pipe(publishTo("${url}", { onWarning: console.error })).forEach(() => {});
    })()`;
    const { done } = start(process.execPath, ["-e", script], { cwd, env: { FORCE_COLOR: "0" } });
    expect(await done).toMatchObject({ code: 0, out: "true\n".repeat(ENTRIES.length), err: "" });
  });

  test("run names a cause, with no kubectl on the PATH", async () => {
    const app = workload("Deployment", name.split(" ")[1], "invalid-image");
    const deploy = [need("kubectl"), "apply", "-f", scratch()("app.json", JSON.stringify(app))];
    const args = [join(cwd, "node_modules/.bin/kube-progress"), "run", "--", ...deploy];
    const { done } = start(process.execPath, args, { cwd, env: { ...cluster.env, PATH: cwd } });
    expect(await done).toMatchObject({ code: 1, err: expect.stringContaining("InvalidImageName") });
  });

  test("run names the cause of a script's hidden apply", async () => {
    const app = workload("Deployment", `hidden-${name.split(" ")[1].toLowerCase()}`, "invalid-image");
    const deploy = ["sh", "-c", 'kubectl apply -f "$0" >/dev/null', scratch()("app.json", JSON.stringify(app))];
    const args = ["run", "--", ...deploy];
    const { done } = start(join(cwd, "node_modules/.bin/kube-progress"), args, { cwd, env: cluster.env });
    expect(await done).toMatchObject({ code: 1, err: expect.stringContaining("InvalidImageName") });
  });

  test("trackObjects names a cause", async () => {
    const app = workload("Deployment", `tracked-${name.split(" ")[1].toLowerCase()}`, "invalid-image");
    const created = await cluster.call("POST", "/apis/apps/v1/namespaces/default/deployments", app);
    const script = `import { summarize } from "kube-progress";
      import { trackObjects } from "kube-progress/node";
      for await (const report of trackObjects([${JSON.stringify(created)}]))
        if (report.outcome !== "Running") console.log(report.outcome, summarize(report).causes[0].title);`;
    const { done } = start(process.execPath, ["--input-type=module", "-e", script], { cwd, env: cluster.env });
    expect(await done).toMatchObject({
      code: 0,
      out: `Failed Deployment default/${app.metadata.name}: InvalidImageName\n`,
    });
  });

  test("kubectl progress status names a cause", async () => {
    const app = workload("Deployment", `asked-${name.split(" ")[1].toLowerCase()}`, "invalid-image");
    cluster.kubectl(["apply", "-f", "-"], JSON.stringify(app));
    const env = { ...cluster.env, PATH: `${join(cwd, "node_modules/.bin")}:${process.env.PATH}` };
    const status = () => start("kubectl", ["progress", "status", `deployment/${app.metadata.name}`], { cwd, env }).done;
    await vi.waitFor(
      async () => expect(await status()).toMatchObject({ code: 1, out: expect.stringContaining("InvalidImageName") }),
      SOON,
    );
  });

  test("every command runs", async () => {
    const { url } = await startBroker();
    expect(await bin("replay", log, "-o", "tty").done).toMatchObject({
      code: 0,
      out: expect.stringContaining("12/12 Succeeded"),
    });
    expect((await bin("run", "--no-observe", "--publish", url, "--", "cat", log).done).code).toBe(0);
    const server = await servedAt(bin("serve", "--broker", url, "--port", "0"));
    await vi.waitFor(
      async () => expect(await getJson(`${server}/api/runs`)).toMatchObject([{ outcome: "Succeeded" }]),
      SOON,
    );
    expect(await (await fetch(server)).text()).toContain("Root causes");
    expect(await bin("watch", "maestro", "--broker", url, "--consumer", "a", "--timeout", "1s").done).toMatchObject({
      code: 1,
      out: expect.stringContaining("timed out"),
    });
    expect(await bin("watch", "koupleless", "a", "--kubeconfig", "missing").done).toMatchObject({
      code: 2,
      err: expect.stringContaining("kubeconfig"),
    });
  });
});

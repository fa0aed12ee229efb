import { chmodSync, existsSync, readFileSync } from "node:fs";
import { runApplier } from "kube-progress/node";
import { firstValueFrom, lastValueFrom, tap } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { cli, jsonLines, SOON, scratch, startCli } from "../../support/cli.js";
import { listen } from "../../support/http.js";
import { fixturePath, onObjects, summary } from "../../support/reports.js";

const recorded = (name) => fixturePath(`recorded/${name}`);
const print = (name, stream = "stdout") =>
  `process.${stream}.write(require("fs").readFileSync(${JSON.stringify(recorded(name))}));`;
const node = (script) => [process.execPath, "-e", script];
const FOREVER = "setTimeout(() => {}, 60_000);";

async function run(script, flags = []) {
  const result = await cli(["run", "--no-observe", "-o", "json", ...flags, "--", ...node(script)]);
  return { ...result, report: JSON.parse(result.out) };
}

/** A process that has been killed may linger as a zombie until it is reaped. */
function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !(existsSync("/proc") && / Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8")));
  } catch {
    return false;
  }
}

test.each([
  ["a success", print("install.jsonl"), 0, "Succeeded", []],
  ["a failure that exits with 0", print("apply-failed.txt"), 1, "Failed", []],
  ["a failure with its own code", `${print("apply-failed.txt")} process.exitCode = 3`, 3, "Failed", []],
  ["a recovered wait", `${print("reconcile-recovers.txt")} process.exitCode = 3`, 3, "Succeeded", []],
  [
    "an unexplained exit",
    `${print("install.txt")} process.exitCode = 7`,
    7,
    "Failed",
    ["the command exited with code 7"],
  ],
  [
    "an error before any event",
    'console.error("error: no cluster"); process.exitCode = 1',
    1,
    "Failed",
    ["no cluster"],
  ],
  ["a run that stops early", print("interrupted.txt"), 3, "Incomplete", []],
  ["no output", "", 3, "Incomplete", []],
  [
    "a signal after the end marker",
    `${print("install.txt")} process.kill(process.pid, "SIGKILL")`,
    137,
    "Incomplete",
    [],
  ],
])("%s", async (_, script, code, outcome, errors) =>
  expect(await run(script)).toMatchObject({ code, report: { outcome, errors } }),
);

test.each([
  [
    `${print("reconcile-recovers.txt")} process.exitCode = 3`,
    "failed and then recovered, which is why the command exited with code 3",
  ],
  [print("apply-failed.txt"), "the command exited with code 0, but"],
])("the digest says why the exit code and the verdict disagree (%#)", async (script, why) => {
  expect((await cli(["run", "--no-observe", "--", ...node(script)])).err).toContain(why);
});

test("diagnostics are passed on, without Secret data, even from the middle of an event", async () => {
  const script = `process.stdout.write("service/a cre"); console.error('{"level":"warn"}\\n[auth] token refreshed');
    setTimeout(() => { console.log("ated"); ${print("kubectl-secret-error.txt", "stderr")} }, 100);`;
  const { out, err, report } = await run(script);
  expect(summary(report)[0]).toBe("Create Completed service/a");
  expect(err).toMatch(/^\{"level":"warn"\}\n\[auth\] token refreshed\n.*field is immutable/s);
  expect(out + err).not.toContain("canary");
});

test("an object that is printed as YAML loses its data", async () => {
  const { err } = await run(
    `console.log("- apiVersion: v1\\n  data:\\n    a: canary\\n    b: |\\n      canary\\n  kind: Secret")`,
  );
  expect(err).toBe("- apiVersion: v1\n  data: [omitted]\n  kind: Secret\n");
});

test("arguments reach the command as they are, with no shell", async () => {
  const { err } = await cli(["run", "--", ...node("console.error(process.argv[1])"), "$(id); *"]);
  expect(err.split("\n")).toContain("$(id); *");
});

test("a missing program gets a clear message, and leaves no recording", async () => {
  const path = scratch()("run.jsonl");
  const result = await cli(["run", "--record", path, "--", "no-such-program"]);
  expect(result).toMatchObject({
    code: 2,
    out: "",
    err: expect.stringMatching(/\nkube-progress: cannot run no-such-program: no such program.*\n$/),
  });
  expect(existsSync(path)).toBe(false);
});

describe("a run that is interrupted", () => {
  const family = (
    more,
  ) => `const { pid } = require("child_process").spawn(process.execPath, ["-e", "${FOREVER}"], { stdio: "inherit" }); ${more}
    ${print("interrupted.jsonl")} console.error(process.pid, pid, "started");`;

  async function startFamily(more) {
    const running = startCli(["run", "--no-observe", "-o", "json", "--", ...node(family(more))], {
      env: { FORCE_COLOR: "0" },
    });
    await vi.waitFor(() => expect(running.err).toContain("started"), SOON);
    const pids = running.err.match(/\d+/g).map(Number);
    return Object.assign(running, {
      expectAllGone: () => vi.waitFor(() => expect(pids.filter(isAlive)).toEqual([]), SOON),
    });
  }

  test.each(["SIGINT", "SIGTERM"])("%s reaches it, and the final report is written", async (signal) => {
    const running = await startFamily("");
    running.child.kill(signal);
    expect(await running.done).toMatchObject({ signal, out: expect.stringContaining('"outcome":"Incomplete"') });
    await running.expectAllGone();
  });

  test("a second signal kills one that ignores the first", async () => {
    const running = await startFamily(`process.on("SIGINT", () => console.error("ignored")); ${FOREVER}`);
    running.child.kill("SIGINT");
    await vi.waitFor(() => expect(running.err).toContain("waiting for the command to clean up"), SOON);
    running.child.kill("SIGINT");
    expect((await running.done).code).toBe(137);
  });
});

describe("runApplier", () => {
  test("stops its command on abort, and dates operations to the millisecond", async () => {
    const abort = new AbortController();
    const onExit = vi.fn();
    const reports = runApplier(node(print("interrupted.jsonl") + FOREVER), { signal: abort.signal, onExit });
    const last = await lastValueFrom(reports.pipe(tap(() => abort.abort("SIGINT"))));
    expect([last.outcome, onExit.mock.calls]).toEqual(["Incomplete", [[{ code: null, signal: "SIGINT" }]]]);
    expect(onObjects(last)[0].finishedAt).toMatch(/:\d\d\.\d{3}Z$/);
  });

  test("stops its command when the last subscriber leaves", async () => {
    const report = await firstValueFrom(
      runApplier(node(`console.log("service/p" + process.pid + " created"); ${FOREVER}`)),
    );
    await vi.waitFor(() => expect(isAlive(Number(onObjects(report)[0].name.slice(1)))).toBe(false), SOON);
  });
});

describe("kpt, played by a script", () => {
  function fakeKpt(dryRunCode = 0) {
    const file = scratch();
    const script = `#!${process.execPath}
      require("fs").appendFileSync(${JSON.stringify(file("calls"))}, process.argv.slice(2).join(" ") + "\\n");
      if (process.argv.includes("--dry-run")) { ${print("install.plan.jsonl")} console.error("noisy"); process.exitCode = ${dryRunCode}; }
      else ${print("install.jsonl")}`;
    chmodSync(file("kpt", script), 0o755);
    return { kpt: file("kpt"), calls: () => readFileSync(file("calls"), "utf8").trimEnd().split("\n") };
  }
  const REAL = "--output=json --show-status-events";

  test.each([
    [
      [],
      "--context x live apply pkg",
      ["--context x live apply pkg --output=json --dry-run", `--context x live apply pkg ${REAL}`],
      true,
    ],
    [["--no-plan"], "live apply -- pkg", [`live apply ${REAL} -- pkg`], false],
    [[], "live apply -", [`live apply - ${REAL}`], false],
    [[], "live apply --dry-run", [`live apply --dry-run ${REAL}`], false],
    [[], "live status apply", ["live status apply"], false],
  ])("%j kpt %s", async (flags, args, expected, planned) => {
    const { kpt, calls } = fakeKpt();
    const { out } = await cli(["run", "--no-wait", "-o", "jsonl", ...flags, "--", kpt, ...args.split(" ")]);
    expect([calls(), jsonLines(out)[0].planned]).toEqual([expected, planned]);
  });

  test("with no package and a failed dry run, a warning says that there is no plan", async () => {
    const [onDiagnostic, onWarning] = [vi.fn(), vi.fn()];
    const command = [fakeKpt(1).kpt, "live", "apply", "nowhere"];
    const final = await lastValueFrom(runApplier(command, { onDiagnostic, onWarning, wait: false }));
    expect([final.outcome, final.planned, onDiagnostic.mock.calls]).toEqual(["Succeeded", false, []]);
    expect(onWarning).toHaveBeenCalledWith({ message: expect.stringContaining("going on without a plan") });
  });

  test.each([
    ["its inventory", undefined, 1],
    ["the package alone, with no request, if the cluster is not to be observed", false, 2],
  ])("an object that kpt leaves out does not change the verdict, when planned from %s", async (_, observe, runs) => {
    const asked = vi.fn(() => new Response("{}", { status: 404 }));
    const { url } = await listen(asked);
    const file = scratch();
    const kubeconfig = file(
      "config",
      `{current-context: a, clusters: [{name: a, cluster: {server: "${url}"}}], contexts: [{name: a, context: {cluster: a}}]}`,
    );
    file("Kptfile", "{apiVersion: kpt.dev/v1, kind: Kptfile, inventory: {namespace: a, name: b}}");
    file("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: left-out}}");
    const { kpt, calls } = fakeKpt(1);
    const final = await lastValueFrom(
      runApplier([kpt, "live", "apply"], { cwd: file(), kubeconfig, observe, wait: false }),
    );
    expect([final.outcome, calls().length, asked.mock.calls.length > 0]).toEqual(["Succeeded", runs, observe ?? true]);
    expect(onObjects(final)[0]).toMatchObject({ name: "left-out", status: "Canceled", reason: "Skipped" });
  });
});

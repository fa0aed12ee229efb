/** The deploy never depends on its reporter. Each command here is a real child process. */
import { existsSync, readFileSync } from "node:fs";
import { runApplier } from "kube-progress/node";
import { createReportServer } from "kube-progress/server";
import { lastValueFrom, NEVER } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { freePort } from "../../e2e/support/processes.js";
import { CLI, cli, jsonLines, SOON, scratch, start, startCli } from "../../support/cli.js";
import { getJson, servedAt } from "../../support/http.js";
import { summary } from "../../support/reports.js";

/** A script that ends by leaving a file, if nothing stops it first. */
function deploy(middle = "sleep 0.3") {
  const mark = scratch()("done");
  const command = ["sh", "-c", `echo service/a created; ${middle}; echo service/b created; : >"$0"`, mark];
  return { command, finished: () => existsSync(mark) };
}

async function run(command, flags = []) {
  const result = await cli(["run", "--no-observe", "-o", "json", ...flags, "--", ...command]);
  return { ...result, report: JSON.parse(result.out) };
}

test.each([">/dev/full", "| head -c 1"])("it finishes with its output %s", async (redirection) => {
  const { command, finished } = deploy();
  const script = `{ "$@"; echo "exit $?" >&2; } ${redirection}`;
  const { err } = await start("sh", [
    "-c",
    script,
    "sh",
    process.execPath,
    CLI,
    "run",
    "--no-observe",
    "--",
    ...command,
  ]).done;
  expect([finished(), err]).toEqual([
    true,
    expect.stringMatching(/^warning: cannot write the output: .*\nexit 0\n$/ms),
  ]);
});

const printing = (code) => `"${process.execPath}" -e 'console.log(${code})'`;

test.each([
  ["a 17 MB line", printing('"x".repeat(17e6)'), "longer than"],
  [
    "a 21 MB JSON document",
    // A large output is read only around words that can be about a deploy.
    printing('JSON.stringify({ data: Array(2e5).fill("resource" + "canary".repeat(16)) }, null, 4)'),
    "longer than",
  ],
  ["JSON nested 70 deep", printing('"{\\"a\\":".repeat(70) + 1 + "}".repeat(70)'), "nests deeper"],
  ["gzip bytes", "seq 9999 | gzip >&2", "binary data"],
])("after %s, reading resumes and the outcome is Incomplete", async (_, middle, why) => {
  const { command, finished } = deploy(middle);
  const { code, report, err } = await run(command);
  expect([finished(), code, summary(report)]).toEqual([
    true,
    3,
    ["Create Completed service/a", "Create Completed service/b"],
  ]);
  expect(report.warnings[0]).toContain(why);
  expect(err).not.toContain("canary");
});

test("past the limit on operations, the command finishes and its errors are still shown", async () => {
  const { command, finished } = deploy("echo service/c created; sleep 0.3; echo 'error: boom' >&2");
  const { code, err } = await run(command, ["--max-operations", "2"]);
  expect([finished(), code, err]).toEqual([true, 3, expect.stringMatching(/^(?=.*error: boom)(?=.*maxOperations)/s)]);
});

describe("while nobody reads the output", () => {
  const MANY = "seq -f 'configmap/c%.0f created' 700";

  test("the command finishes, the server answers, and the final report is kept", async () => {
    const { command, finished } = deploy(`${MANY}; read _`);
    const running = startCli(["run", "--no-observe", "-o", "jsonl", "--serve", "0", "--id", "a", "--", ...command]);
    running.child.stdout.pause();
    const url = await servedAt(running);
    await vi.waitFor(async () => expect((await getJson(`${url}/api/runs`))[0].counts.completed).toBe(701), SOON);
    running.child.stdin.end();
    await vi.waitFor(() => expect(finished()).toBe(true), SOON);
    running.child.stdout.resume();
    const reports = jsonLines((await running.done).out);
    expect([reports.length < 700, reports.at(-1).outcome, reports.at(-1).counts.completed]).toEqual([
      true,
      "Succeeded",
      702,
    ]);
  });

  test("a signal is passed on", async () => {
    const running = startCli([
      "run",
      "-o",
      "jsonl",
      "--",
      "sh",
      "-c",
      `trap 'echo stopped >&2; exit' TERM; ${MANY}; echo ready >&2; sleep 60 & wait`,
    ]);
    running.child.stdout.pause();
    await vi.waitFor(() => expect(running.err).toContain("ready"), SOON);
    running.child.kill("SIGTERM");
    await vi.waitFor(() => expect(running.err).toContain("stopped"), SOON);
  });
});

test("a question is shown, and what follows its answer is read", async () => {
  const running = startCli([
    "run",
    "--no-observe",
    "-o",
    "json",
    "--",
    "sh",
    "-c",
    'printf "Go on? "; read _; echo service/a created',
  ]);
  await vi.waitFor(() => expect(running.err).toContain("Go on?"), SOON);
  running.child.stdin.end("y\n");
  expect((await running.done).code).toBe(0);
});

test("a background job lives on, and can still write", async () => {
  const mark = scratch()("job");
  const { code } = await run([
    "sh",
    "-c",
    `nohup sh -c 'sleep 1.5; echo hello && echo alive >"$0"' "$0" & echo service/a created`,
    mark,
  ]);
  await vi.waitFor(() => expect([code, readFileSync(mark, "utf8")]).toEqual([0, "alive\n"]), SOON);
});

test.each([
  ["replaces", "a"],
  ["evicts", "b"],
])("a server that %s a run lets its command go on", async (_, id) => {
  const { command, finished } = deploy();
  const server = createReportServer({ maxRuns: 1 });
  server.add(runApplier(command), { id: "a" });
  server.add(NEVER, { id });
  await vi.waitFor(() => expect(finished()).toBe(true), SOON);
});

test("the verdict does not wait for a broker that is down, and a signal then ends the wait", async () => {
  const running = startCli([
    "run",
    "--no-observe",
    "--publish",
    `mqtt://127.0.0.1:${await freePort()}`,
    "--",
    "echo",
    "service/a created",
  ]);
  await vi.waitFor(() => expect(running.err).toMatch(/^Succeeded/m), SOON);
  expect(running.err).not.toContain("did not reach");
  running.child.kill("SIGTERM");
  expect((await running.done).code).toBe(0);
});

test("a listener that throws does not stop the command", async () => {
  const onDiagnostic = () => {
    throw new Error("no");
  };
  expect(
    (await lastValueFrom(runApplier(deploy("echo hello").command, { onDiagnostic, observe: false }))).outcome,
  ).toBe("Succeeded");
});

describe("what a script tolerates", () => {
  const FAULT = 'Error from server (InternalError): error when creating \\"a\\": Internal error occurred: webhook';
  const script = (error, rest) => ["sh", "-c", `echo service/a created; echo "${error}" >&2; sleep 0.7; ${rest}`];

  test.each([
    ['Error from server (AlreadyExists): namespaces \\"x\\" already exists', "true", "Succeeded"],
    ['Error from server (NotFound): pods \\"x\\" not found', "true", "Succeeded"],
    ["error: no matching resources found", "echo service/b created", "Succeeded"],
    [FAULT, "echo service/b created", "Succeeded"],
    [FAULT, "true", "Failed"],
    ["error: no matching resources found", "false", "Failed"],
    ["error: You must be logged in to the server (Unauthorized)", "true", "Failed"],
  ])("%s, then %s: %s", async (error, rest, outcome) => {
    const { outcome: got, warnings, errors } = (await run(script(error, rest))).report;
    expect([got, (outcome === "Failed" ? errors : warnings).join()]).toEqual([
      outcome,
      expect.stringContaining(error.slice(-9)),
    ]);
  });
});

test("output that is not read is said to be just that", async () => {
  const { report } = await run(["echo", "deployed!"]);
  expect([report.outcome, report.warnings]).toEqual([
    "Incomplete",
    [expect.stringMatching(/format that is read.*kubectl/)],
  ]);
});

test.each([
  [["true"], { cwd: "/no/such/folder" }, "the folder /no/such/folder (cwd)"],
  ["kubectl apply -f a.yaml", {}, "the command is one string"],
  [["kubectl apply -f a.yaml"], {}, "each of its arguments separately"],
])("%j with %j gets a message that names the mistake", (command, options, message) =>
  expect(lastValueFrom(runApplier(command, options))).rejects.toThrow(message),
);

/** The log of a wrapped deploy, made by the CLI itself, so that the reader stays tied to what the views write. */
import { describe, expect, test } from "vitest";
import { cli, start } from "../../support/cli.js";
import { withFakeTools } from "../../support/fake-tools.js";
import { fixture, fixturePath, piped, replayed } from "../../support/reports.js";

const CODES = { Succeeded: 0, Failed: 1, Incomplete: 3 };
const APPLY = "ACT='echo deployment.apps/web configured' kubectl apply -f web.yaml";
const failing = (error, command) => `ACT='echo ${JSON.stringify(error)} >&2; exit 1' kubectl ${command}`;
const GONE = 'Error from server (NotFound): jobs.batch "old" not found';

async function wrapped(context, script, flags) {
  const { file, env, read } = withFakeTools(context);
  file("deploy.sh", script);
  const line = `"$NODE" "$CLI" run ${flags} -- sh deploy.sh > log 2>&1`;
  const { code } = await start("sh", ["-c", line], { atEnd: context.onTestFinished, cwd: file(), env }).done;
  return { code, log: read("log") };
}

describe.concurrent("the log of a wrapped deploy replays to its verdict", () => {
  test.for([
    ["Succeeded", "a good deploy", APPLY, "--no-wait"],
    [
      "Succeeded",
      "a last error that was tolerated",
      `${APPLY}\n${failing(GONE, "delete job old")} || true`,
      "--no-wait",
    ],
    ["Succeeded", "another program's error", `${APPLY}\necho 'FATAL: no webhook'`, "--no-wait"],
    ["Succeeded", "a view without the tool's lines", APPLY, "--no-wait -o plain"],
    ["Failed", "a script that fails in silence", `${APPLY}\nexit 1`, "--no-wait"],
    ["Incomplete", "a cluster that cannot be asked", APPLY, "--timeout 5s"],
  ])("%s: %s", async ([outcome, , script, flags], context) => {
    const { code, log } = await wrapped(context, script, flags);
    expect(code, log).toBe(CODES[outcome]);
    expect([replayed(log).outcome, piped([log]).at(-1).outcome], log).toEqual([outcome, outcome]);

    const lines = log.split("\n");
    const verdictAt = lines.findIndex((line) => line.startsWith(outcome));
    for (let length = 1; length <= verdictAt; length++) {
      const cut = lines.slice(0, length).join("\n");
      expect(
        piped([cut]).map((it) => it.outcome),
        cut,
      ).not.toContain("Succeeded");
    }
  });
});

test("the view of a wait that failed outweighs the tool's good lines, and gives its cause", async () => {
  const { out } = await cli(["replay", fixturePath("recordings/crash-loop.jsonl"), "-o", "plain"]);
  const report = replayed(`kube-progress: running the command\ndeployment.apps/web configured\n${out}`);
  expect(report).toMatchObject({ outcome: "Failed", errors: [expect.stringContaining("CrashLoopBackOff")] });
});

describe("a composed log", () => {
  const around = (output, outcome, ...digest) =>
    ["kube-progress: running the command", output, `[1/1] outcome     ${outcome}`, "", ...digest, ""].join("\n");
  const GOOD = "deployment.apps/web configured";
  const LATE = "error: timed out waiting for the condition on deployments/web";
  const SUCCEEDED = ["Succeeded", "Succeeded after 9s: 1 of 1 object ready"];
  const FAILED = ["Failed", "Failed after 9s: 0 of 1 object ready", "✗ deployment/web", "  │ CrashLoopBackOff"];

  test("of a failed wait has its cause", () =>
    expect(replayed(around(GOOD, ...FAILED))).toMatchObject({
      outcome: "Failed",
      errors: ["Failed after 9s: 0 of 1 object ready\ndeployment/web\nCrashLoopBackOff"],
    }));

  test.each([
    ["Succeeded", "a wait that ran out before the object was live", around(`${GOOD}\n${LATE}`, ...SUCCEEDED)],
    ["Succeeded", "kpt's run", around(fixture("recorded/install.txt"), ...SUCCEEDED)],
    ["Succeeded", "two deploys", around(GOOD, ...SUCCEEDED).repeat(2)],
    ["Failed", "Helm's success", around(fixture("helm/helm3-install.txt"), ...FAILED)],
    ["Failed", "a failure before the deploy", `The Service "a" is invalid: no\n${around(GOOD, ...SUCCEEDED)}`],
    ["Failed", "a failure after it", `${around(GOOD, ...SUCCEEDED)}The Service "a" is invalid: no\n`],
    ["Failed", "a failed deploy, then a good one", around(GOOD, ...FAILED) + around(GOOD, ...SUCCEEDED)],
    ["Incomplete", "an interrupted one", around(LATE, "Incomplete", "Incomplete: no object was seen")],
    ["Incomplete", "another program's error after it", `${around(GOOD, ...SUCCEEDED)}FATAL: no\n`],
    [
      "Incomplete",
      "only an inner wrapper's verdict",
      `kube-progress: running the command\n${around(GOOD, ...SUCCEEDED)}`,
    ],
    ["Incomplete", "a script's own word", `kube-progress: running the command\n${GOOD}\nSucceeded: all done\n`],
  ])("%s: %s", (outcome, _, log) => expect(replayed(log).outcome).toBe(outcome));
});

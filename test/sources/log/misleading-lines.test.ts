/** Logs whose last applier line alone would give the wrong verdict. All are composed. */
import { describe, expect, test } from "vitest";
import { fixture, onObjects, piped, replayed } from "../../support/reports.js";

/** A file and a pipe must agree. */
function final(...lines) {
  const text = `${lines.flat(2).join("\n")}\n`;
  const report = replayed(text);
  expect(piped([text]).at(-1).outcome).toBe(report.outcome);
  return report;
}
const cases = (table) => test.each(table)("%s: %s", (outcome, _, lines) => expect(final(lines).outcome).toBe(outcome));

const APPLIED = ["service/web unchanged", "deployment.apps/web configured"];
const WAITING = 'Waiting for deployment "web" rollout to finish: 1 old replicas are pending termination...';
const ROLLED_OUT = 'deployment "web" successfully rolled out';
const DEADLINE = 'error: deployment "web" exceeded its progress deadline';
const INVALID = 'The Service "api" is invalid: spec.ports: Required value';
const NOISE = ["12 packages", "12 packages", "12 packages"];

describe.each([
  ["a status column", (line) => `Status : web   ${line}`],
  ["syslog", (line) => `Jan  5 18:30:20 ci-1 deploy[812]: ${line}`],
  ["a host", (line) => `ci-1> ${line}`],
  ["a logger's string", (line) => `level=info msg=${JSON.stringify(line)} step=deploy`],
])("kubectl's line behind %s", (_, wrap) => {
  const after = (...lines) => [APPLIED, NOISE, ...lines.map((line) => [wrap(line), ...NOISE])];
  cases([
    ["Failed", "a deadline", after(WAITING, DEADLINE)],
    ["Failed", "a rollout's timeout", after(WAITING, "error: timed out waiting for the condition")],
    ["Failed", "a wait's timeout", after("error: timed out waiting for the condition on jobs/migrate")],
    ["Failed", "a missing file", after('error: the path "b.yaml" does not exist')],
    ["Incomplete", "a wait that goes on", after(WAITING)],
    ["Incomplete", "a StatefulSet's", after("Waiting for partitioned roll out to finish: 0 out of 2 new pods")],
    ["Incomplete", "an error that a read can have", after('Error from server (NotFound): deployments "w" not found')],
    ["Incomplete", "a lost connection", after("Unable to connect to the server: EOF")],
    ["Succeeded", "a wait that ends", after(WAITING, ROLLED_OUT)],
    ["Succeeded", "a wait that is retried", after(DEADLINE, WAITING, ROLLED_OUT)],
    ["Succeeded", "an apply that is retried", after(INVALID, "service/api created")],
  ]);
});

describe("kubectl's words in another program's line", () =>
  cases([
    ["Succeeded", "a script's own banner", [APPLIED, "==> Waiting for 3 pods to be ready...", "done"]],
    ["Succeeded", "a listed script", [`if grep -q '${DEADLINE}' out; then`, "fi", APPLIED]],
    ["Succeeded", "a pod's log", [APPLIED, "+ kubectl logs deploy/ci", `job 12: ${DEADLINE}`]],
    ["Succeeded", "an ignored read", [APPLIED, 'Ignoring: Error from server (NotFound): jobs "old" not found']],
    ["Succeeded", "a wait that ends with its time", [APPLIED, `* ${WAITING}`, `* ${ROLLED_OUT} (12s)`]],
    ["Incomplete", "a log with nothing else to read", [`ci-1> ${ROLLED_OUT}`, "ci-1> error: unknown flag"]],
  ]));

describe("a plain sentence", () => {
  test.each([
    'CSV "packageserver" failed to reach phase succeeded',
    "The deployment of shop to prod has failed.",
    "web did not become ready in 300 seconds",
    "Pods are still not ready after 5 minutes",
    "Timeout waiting for the ingress to get an address",
    "Could not reach https://shop.example.com/health",
    "Giving up on the migration",
    "The rollout was aborted",
    "Install was not successful",
    "==> DEPLOY FAILED",
    "Deploy failed: no pods are ready",
    "Error waiting for web to be ready",
    "Could not verify the deploy. See the log if you need more.",
    "Tests: 1 failed, 11 passed",
  ])("as the last line is a doubt, and before more is none: %s", (line) => {
    expect(final(APPLIED, NOISE, line, "").warnings).toEqual([`the log ends in an error: ${line}`]);
    expect(final(APPLIED, line, "The site is up").outcome).toBe("Succeeded");
  });

  test.each([
    "Tests: 0 failed, 12 passed",
    "No health checks failed.",
    "failed: 0",
    "Removed 3 failed pods",
    "Checking for failed jobs",
    "If the pod failed to start, look at its log.",
    "Could not post to Slack, continuing",
    "The first try failed, but the second worked",
    "WARNING: unable to check for updates",
    "[WARN] could not read the cache",
    "2m   Normal   Pulling   pod/web-1   Readiness probe failed: 503",
    "old-job-x2   0/1   Failed",
    'level=error msg="sync failed to start"',
    "✓ rejects a payment that failed",
    "test_login_failed PASSED",
    "You may be unable to reach the site for a few minutes.",
    "HEAD is now at 1a2b3c4 Retry when the upload failed",
    "The password cannot be changed later.",
  ])("is no failure: %s", (line) => expect(final(APPLIED, line).outcome).toBe("Succeeded"));

  cases([
    ["Incomplete", "before a quotation", ["The command failed with this output:", "", APPLIED, "Cleaning up"]],
    ["Incomplete", "before a heading", [NOISE, "Enabling 'ingress' returned an error", "stdout:", APPLIED, "stderr:"]],
    [
      "Incomplete",
      "before another container's",
      [[...APPLIED, ...NOISE, "web never became ready"].map((it) => `a-1  | ${it}`), NOISE.map((it) => `b-1  | ${it}`)],
    ],
    ["Incomplete", "with a label", ["Error: running the hook failed, output:", APPLIED]],
    ["Incomplete", "that holds the first line", [`could not sync: exit 1: ${APPLIED[0]}`, APPLIED[1]]],
    ["Incomplete", "that names the deploy", ["Failed to apply the manifests", APPLIED]],
    ["Succeeded", "before a retry", ["The apply failed with:", APPLIED, "Second try", APPLIED]],
    ["Succeeded", "before an echo", ["The apply failed:", "+ kubectl apply -f web.yaml", APPLIED]],
    ["Succeeded", "that announces a retry", ["Apply failed, retrying:", APPLIED]],
    ["Succeeded", "about an error that is then mended", [INVALID, "Apply failed.", "service/api created"]],
    ["Succeeded", "about a tool's image", ["Unable to find image 'example/kubectl:1' locally", APPLIED]],
    ["Succeeded", "that announces a fallback", ["Failed to get the deployment, creating it:", APPLIED]],
    ["Succeeded", "about something else", ["Could not read the cache", APPLIED]],
    ["Succeeded", "in a job that passed", ["The apply failed with:", APPLIED, "Job succeeded"]],
  ]);
});

describe("`condition met`", () => {
  const wait = (condition, object = "job/migrate") => `kubectl wait --for=${condition} ${object}`;
  const [COMPLETE, FAILED] = [wait("condition=complete"), wait("condition=failed")];
  const [MET, LATE] = ["job.batch/migrate condition met", "error: timed out waiting for the condition on jobs/migrate"];
  const RACE = [`+ ${COMPLETE}`, `+ ${FAILED}`, "+ wait -n", MET];
  const step = (...script) => [`##[group]Run ${script[0]}`, ...script, "##[endgroup]"];
  cases([
    ["Failed", "for a failure", [`+ ${FAILED}`, MET]],
    ["Failed", "for a failure, among other waits", [step(wait("condition=Ready", "pod/db"), FAILED), MET]],
    ["Failed", "for a failure, in a loop", [`+ ${COMPLETE}`, `+ ${FAILED}`, `+ ${COMPLETE}`, `+ ${FAILED}`, MET]],
    ["Failed", "for neither of two racing waits", [`+ ${COMPLETE}`, `+ ${FAILED}`, LATE, LATE]],
    [
      "Failed",
      "for an outage that does not end",
      [step(wait("condition=Ready=False"), wait("condition=Ready")), MET, LATE],
    ],
    ["Incomplete", "for an outage", [`+ ${wait("condition=Ready=False", "pod/db")}`, "pod/db condition met"]],
    ["Incomplete", "for one of two racing waits", RACE],
    ["Incomplete", "the same, in a listed script", [step(`${COMPLETE} &`, `${FAILED} && exit 1 &`), MET, LATE]],
    ["Incomplete", "the same, before the Job's log", [RACE, "+ kubectl logs job/migrate", "connection ok"]],
    ["Succeeded", "a race that the script passes", [RACE, "+ exit 0"]],
    ["Succeeded", "a race that the script calls a success", [RACE, "Migration completed", LATE]],
    ["Succeeded", "a race that the deploy goes on from", [RACE, "+ kubectl apply -f web.yaml", APPLIED]],
    ["Succeeded", "a race in a step that passes", [step(`${COMPLETE} &`, `${FAILED} &`), MET, "Post job cleanup."]],
    ["Succeeded", "for success, in a loop", [`+ ${COMPLETE}`, `+ ${FAILED}`, `+ ${COMPLETE}`, MET]],
    ["Succeeded", "a failure that does not come", [`+ ${FAILED}`, LATE, `+ ${COMPLETE}`, MET]],
    ["Succeeded", "for another object", [step(wait("condition=Ready", "pod/db"), FAILED), "pod/db condition met"]],
    ["Succeeded", "for the end of a fault", [`+ ${wait("condition=Degraded=False", "job/migrate")}`, MET]],
  ]);
});

describe("Helm", () => {
  const status = (name, revision) => [`NAME: ${name}`, "NAMESPACE: shop", "STATUS: deployed", `REVISION: ${revision}`];
  const upgraded = (name) => [`Release "${name}" has been upgraded. Happy Helming!`, ...status(name, 3)];
  const debug = (name) =>
    [`preparing upgrade for ${name}`, "checking 2 resources for changes"].map((it) => `upgrade.go:84: [debug] ${it}`);
  const ATOMIC = "Error: UPGRADE FAILED: release web failed, and has been rolled back due to atomic being set: timeout";
  const INSTALLING = 'Release "web" does not exist. Installing it now.';
  const helmfile = (error) => [
    'in ./helmfile.yaml: failed processing release web: command "/usr/bin/helm" exited with non-zero status:',
    ...["STDERR:", `  ${error}`, "COMBINED OUTPUT:", `  ${INSTALLING}`, `  ${error}`],
  ];
  const TAKEN = "Error: INSTALLATION FAILED: context deadline exceeded";
  const piping = (name) => [`+ helm upgrade ${name} chart --debug`, ...upgraded(name)];
  cases([
    ["Succeeded", "a rollback, then an upgrade", [ATOMIC, upgraded("web")]],
    ["Succeeded", "two rollbacks, then an upgrade", [ATOMIC, "again", ATOMIC, upgraded("web")]],
    [
      "Succeeded",
      "recorded ones",
      [fixture("helm/helm3-rolled-back.debug.txt"), fixture("helm/helm3-upgrade.debug.txt")],
    ],
    ["Failed", "a rollback, then another release", [ATOMIC, upgraded("api")]],
    ["Failed", "an upgrade, then a rollback", [upgraded("web"), ATOMIC]],
    ["Succeeded", "debug lines from a file", [piping("web"), "+ cat err.txt", debug("web")]],
    ["Succeeded", "those of two releases", [piping("web"), piping("api"), "+ cat err.txt", debug("web"), debug("api")]],
    ["Succeeded", "those after kubectl's lines", [upgraded("web"), APPLIED, debug("web")]],
    ["Incomplete", "those of a release with no end", [piping("web"), "+ cat err.txt", debug("web"), debug("api")]],
    ["Succeeded", "helmfile's failure, then its retry", [helmfile(TAKEN), INSTALLING, status("web", 1)]],
    ["Failed", "helmfile's failure, then another release", [helmfile(TAKEN), upgraded("api")]],
  ]);

  test.each([[[]], [[INSTALLING]]])("helmfile's copy of an install's error is no second failure", (before) =>
    expect(final(before, helmfile(TAKEN)).operations).toMatchObject([{ type: "CreateRelease", status: "Failed" }]),
  );

  test("late debug lines add no operation", () =>
    expect(onObjects(final(piping("web"), "+ cat err.txt", debug("web")))).toEqual([]));
});

describe("Flux's health check", () => {
  const UNHEALTHY = ["✗ source-controller: deployment not ready", "✗ bootstrap failed with 1 health check failure(s)"];
  cases([
    ["Failed", "of a bootstrap", [APPLIED, UNHEALTHY]],
    ["Failed", "before other work", [APPLIED, UNHEALTHY, "configmap/a created"]],
    ["Failed", "of a Kustomization", [APPLIED, "✗ Health check failed after 2m0s: timeout waiting for: [Job/a/b]"]],
    [
      "Succeeded",
      "that passes at the next try",
      [APPLIED, UNHEALTHY, APPLIED, NOISE, "✔ all components are healthy", NOISE],
    ],
  ]);

  test("names what was not ready", () => expect(final(APPLIED, UNHEALTHY).errors).toEqual([UNHEALTHY.join("\n")]));
});

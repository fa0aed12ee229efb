/** Logs in which the applier's part went well, and other programs then had their say. All are composed. */
import { decodeApplierLog, toProgressReports } from "kube-progress";
import { Subject, VirtualTimeScheduler } from "rxjs";
import { describe, expect, test } from "vitest";
import { TROUBLE_LINES } from "../../support/endings.js";
import { fixture, piped, replayed, summary } from "../../support/reports.js";

const log = (...lines) => `${lines.flat().join("\n")}\n`;
const APPLIED = ["deployment.apps/web configured", 'deployment "web" successfully rolled out'];
const TRACED = ["+ kubectl apply -f web.yaml", APPLIED[0]];
const step = (...script) => [
  `##[group]Run ${script[0]}`,
  ...script.map((line) => `\x1b[36;1m${line}\x1b[0m`),
  "shell: /usr/bin/bash -e {0}",
  "##[endgroup]",
];
const DEPLOY_STEP = [...step("kubectl apply -f web.yaml", "./after.sh"), APPLIED[0]];
const STEP_FAILED = "##[error]Process completed with exit code 1.";
const POST_JOB = ["Post job cleanup.", "[command]/usr/bin/git version", "Cleaning up orphan processes"];
const stage = (name, ...lines) => ["[Pipeline] stage", `[Pipeline] { (${name})`, ...lines, "[Pipeline] // stage"];
const JENKINS_FAILED = ["[Pipeline] End of Pipeline", "ERROR: script returned exit code 1", "Finished: FAILURE"];
const prefixed = (prefix, lines) => lines.map((line) => prefix + line);
const PROVISIONED = prefixed("null_resource.a (local-exec): ", APPLIED);
const DEPLOYED = ["NAME: web", "NAMESPACE: shop", "STATUS: deployed", "REVISION: 1"];
const TRACE = [
  "Traceback (most recent call last):",
  '  File "a.py", line 3, in <module>',
  "    go()",
  "KeyError: 'db'",
];
const FORBIDDEN = 'Error from server (Forbidden): error when creating "a.yaml": services "api" is forbidden: no';
const trailer = (command, id = "NativeCommandError") => [
  "At C:\\deploy.ps1:14 char:1",
  `+ ${command}`,
  "+ ~~~~~~~~~",
  "    + CategoryInfo          : NotSpecified: (:String) [], Remote",
  "   Exception",
  `    + FullyQualifiedErrorId : ${id}`,
  " ",
];

/** A file and a pipe must agree. */
function final(...lines) {
  const text = log(...lines);
  const report = replayed(text);
  expect({ ...piped([text]).at(-1), planned: null }).toEqual({ ...report, planned: null });
  return report;
}

function expectEndsIn(report, words) {
  expect(report.outcome).toBe("Incomplete");
  expect(report.warnings[0]).toMatch(/^the log ends in an error: /);
  expect(report.warnings[0]).toContain(words);
}

describe("a log that ends in another program's error is Incomplete", () => {
  test.each(TROUBLE_LINES)("%s", (line) =>
    expectEndsIn(final(APPLIED, "Checking", line, "Removing temporary files"), line.slice(-12, -3)),
  );

  test.each([
    ["a Python stack trace, by its last line", [APPLIED, TRACE], "error: KeyError: 'db'"],
    ["Ansible's task", [APPLIED, 'fatal: [a]: FAILED! => {"msg": "timed out"}'], "FAILED! timed out"],
    ["a stack trace that is cut short", [APPLIED, TRACE.slice(0, 2)], "Traceback"],
    ["GitHub's own step", [DEPLOY_STEP, "curl: (22) 503", STEP_FAILED, POST_JOB], "exit code 1"],
    [
      "the same, with diagnostics in a later step",
      [DEPLOY_STEP, "✘ no luck", STEP_FAILED, step("kubectl get pods"), "web-1 0/1 Error", POST_JOB],
      "✘ no luck",
    ],
    [
      "the same, in a script that would have shown a log",
      [step("kubectl apply -f a", "./smoke", "kubectl logs web"), APPLIED, TRACE, STEP_FAILED],
      "KeyError",
    ],
    [
      "a later step that deploys in silence",
      [DEPLOY_STEP, step("kubectl apply -f b >/dev/null"), STEP_FAILED],
      "code 1",
    ],
    [
      "GitLab's script, past its after_script",
      [
        "$ kubectl apply -f a",
        APPLIED,
        "$ ./smoke",
        "Running after_script",
        "$ kubectl get pods",
        "ERROR: Job failed: 7",
      ],
      "Job failed: 7",
    ],
    [
      "an Azure task",
      ["##[section]Starting: Deploy", APPLIED, "##[error]Bash exited with code '1'.", "##[section]Finishing: Deploy"],
      "Bash exited",
    ],
    [
      "a Jenkins stage, past those that it skipped",
      [
        stage("Deploy", ...TRACED, "+ ./smoke"),
        stage("Test", 'Stage "Test" skipped due to earlier failure(s)'),
        stage("Declarative: Post Actions", "+ echo failed"),
        JENKINS_FAILED,
      ],
      "exit code 1",
    ],
    [
      "a Cloud Build step",
      [prefixed("Step #2: ", APPLIED), "Finished Step #2", 'ERROR: build step 2 "a" failed'],
      "step 2",
    ],
    ["a Tekton step", [prefixed("[deploy : run] ", [...APPLIED, "FATA[1] no"])], "FATA"],
    ["a BuildKit build", [prefixed("#9 0.412 ", APPLIED), "ERROR: failed to solve: exit code: 1"], "failed to solve"],
    ["Terraform's box", [PROVISIONED, "╷", "│ Error: creating a record", "│ ", "│ throttled", "╵"], "record throttled"],
    ["PowerShell's own error", [APPLIED, "The site is down", trailer('throw "x"', "The site is down")], "site is down"],
    ["a program under PowerShell", [APPLIED, "istioctl : Error: no luck", trailer("istioctl install")], "no luck"],
    ["a plugin of kubectl", [TRACED, "+ kubectl argo rollouts status web", "Error: degraded"], "degraded"],
    ["a chart's tests", [TRACED, "+ helm test web", "Phase: Failed", "Error: pod web-test failed"], "web-test"],
    ["a migration", [TRACED, "+ kubectl exec web -- migrate", TRACE], "KeyError"],
    ["an error that a filter passed on", [TRACED, "+ istioctl install", "+ grep -v debug", "✘ no luck"], "no luck"],
    [
      "an error before a look around",
      [TRACED, "+ ./smoke", TRACE, "+ kubectl get pods", "web-1 1/1 Running"],
      "KeyError",
    ],
    [
      "a script that a silent read failed",
      [TRACED, "+ kubectl get pods", "+ grep Running", STEP_FAILED],
      "exit code 1",
    ],
    ["a check, though another passes", [APPLIED, "✗ GET /cart 500", "✓ GET /health 200"], "/cart"],
    ["a check with a like name", [APPLIED, "× proxy pods are ready", "√ proxy certs are ready"], "proxy pods"],
    ["one of two checks", [APPLIED, "✗ api is down", "✗ db failed", "✓ db ready"], "api is down"],
    ["a check that passed before", [APPLIED, "✓ smoke test", "✗ smoke test"], "smoke test"],
    [
      "retries that end badly",
      [APPLIED, "ERROR: 503, attempt 1/2", "ERROR: 503, attempt 2/2", "Report sent OK"],
      "2/2",
    ],
    ["an error after Helm's notes", [DEPLOYED, "NOTES:", "  $ kubectl logs web", "FATA[1] no luck"], "no luck"],
    ["a last line that only sounds like one", [APPLIED, "curl: (7) Failed to connect", "Smoke test failed"], "(7)"],
    ["a host that is not reached", [APPLIED, "ssh: connect to host a port 22: Connection timed out"], "port 22"],
    ["a script that is stopped", [APPLIED, "Waiting for web", "Terminated"], "Terminated"],
    ["a last line in lower case", [APPLIED, "fatal error deploying web: timed out"], "deploying web"],
    ["a script's exit", [TRACED, "+ test 503 = 200", "+ exit 1"], "exit 1"],
    ["a crash after kpt", [fixture("recorded/install.txt"), "panic: no luck"], "no luck"],
  ])("%s", (_, lines, words) => expectEndsIn(final(...lines), words));

  test("it is told once", () => expect(final(TRACED, "+ ./notify", "Error: no webhook").warnings).toHaveLength(1));

  test("an earlier failure that was retried stays cleared", () =>
    expectEndsIn(final(FORBIDDEN, "service/api created", "FATA[1] no luck"), "no luck"));

  test("the applier's own failure needs no such warning", () =>
    expect(final(APPLIED, FORBIDDEN, "make: *** [deploy] Error 1").warnings).toBeUndefined());

  test("a flood of errors is quoted by its ends", () => {
    const [warning] = final(
      APPLIED,
      Array.from({ length: 500 }, (_, i) => `✗ check-${i}`),
    ).warnings;
    expect(warning).toMatch(/: ✗ check-0 \| .* \| … \| ✗ check-499$/);
  });

  test("a stream's verdict goes back on it if another run follows", () => {
    const [scheduler, input, outcomes] = [new VirtualTimeScheduler(), new Subject<string>(), []];
    input
      .pipe(decodeApplierLog({ scheduler }), toProgressReports({ scheduler }))
      .subscribe(({ outcome }) => outcomes.push(outcome));
    const after = (text) => {
      input.next(text);
      scheduler.flush();
      return outcomes.at(-1);
    };
    const run = fixture("recorded/install.txt");
    expect([run, "FATA[1] no luck\n", run].map(after)).toEqual(["Succeeded", "Incomplete", "Succeeded"]);
  });
});

test("Argo CD's failure keeps its words when it is logged as JSON", () => {
  const report = final(APPLIED, '{"level":"fatal","msg":"Operation has completed with phase: Failed"}');
  expect(report).toMatchObject({ outcome: "Failed", errors: ["Operation has completed with phase: Failed"] });
});

describe("a good deploy stays Succeeded", () => {
  test.each([
    "web-5d8d9-q9hxk   0/1   Error   3   2m",
    "Errors: 0",
    "error: null",
    "Tests: 0 failed, 12 passed",
    "Resized to 800×600",
    'level=error msg="cache miss"',
    "E0105 18:30:20.000001       1 memcache.go:287] couldn't get resource list",
    "npm WARN deprecated left-pad",
    "FAILED - RETRYING: [localhost]: wait for web (9 retries left).",
    "make: [Makefile:9: clean] Error 1 (ignored)",
    "│ Warning: Deprecated attribute",
    "##[warning]Node 16 is deprecated",
    "FATAL_ON_WARNING=false",
    "ErrorBudget: 99.9%",
  ])("%s", (line) => expect(final(APPLIED, "Checking", line).outcome).toBe("Succeeded"));

  test.each([
    ["an error before the deploy", [TRACE, "✗ lint", APPLIED]],
    ["GitLab's cache", [APPLIED, "Saving cache for successful job", "FATAL: file does not exist"]],
    ["an error before more of it", [APPLIED[0], TRACE, APPLIED[1]]],
    ["a pod's log", [TRACED, "+ kubectl logs deploy/web", TRACE, "panic: old", FORBIDDEN.replace(/^/, "ERROR sync: ")]],
    ["the same, through a filter", [TRACED, "+ kubectl logs web", "+ tail -n 20", "FATAL: the database is starting"]],
    ["the same, in a listed script", [step("kubectl apply -f a", "kubectl logs web"), APPLIED, TRACE]],
    ["a file", [TRACED, "+ cat build/test.log", "FAIL: test_old"]],
    ["another program's read", [TRACED, "$ flux get all", "✗ no Kustomization objects found"]],
    [
      "a read that failed the step",
      [TRACED, "+ kubectl get a", 'Error from server (NotFound): "a" not found', STEP_FAILED],
    ],
    ["a later step on GitHub", [DEPLOY_STEP, step("npm run e2e"), "✘ cart", "npm ERR! 1", STEP_FAILED, POST_JOB]],
    [
      "the same, copied from its page",
      [APPLIED, "Run npm test", "  shell: /usr/bin/bash -e {0}", TRACE, "Error: Process completed with exit code 1."],
    ],
    [
      "a later task on Azure",
      [APPLIED, "##[section]Finishing: Deploy", "##[section]Starting: Notify", "##[error]Bash exited with code '1'."],
    ],
    ["a later stage on Jenkins", [stage("Deploy", ...TRACED), stage("Notify", "+ ./notify", ...TRACE), JENKINS_FAILED]],
    [
      "a later step on Cloud Build",
      [prefixed("Step #2: ", APPLIED), "Starting Step #3", "Step #3: FATA[1] no", 'ERROR: build step 3 "a" failed'],
    ],
    ["GitLab's after_script", [APPLIED, "Running after_script", "$ ./notify", "Error: no webhook"]],
    ["another container", [prefixed("deploy-1  | ", APPLIED), "db-1  | FATAL: role does not exist"]],
    ["a pod's prefixed log", [APPLIED, "[pod/web-1/app] FATAL: role does not exist"]],
    ["Skaffold's tail", [APPLIED, "Press Ctrl+C to exit", "[web] FATAL: role does not exist"]],
    ["an error that curl got over", [APPLIED, "curl: (7) Failed to connect", "<html>"]],
    [
      "a later task with no echo",
      ["[command]/bin/helm install web .", DEPLOYED, "##[section]Finishing: a", "Error: no"],
    ],
    ["a step that passed", [DEPLOY_STEP, "Error: connect ECONNREFUSED", POST_JOB]],
    ["a job that passed", [TRACED, "+ ./notify", TRACE, "Finished: SUCCESS"]],
    [
      "a Terraform run that passed",
      [PROVISIONED, "null_resource.a (local-exec): ERROR: no", "Apply complete! 1 added"],
    ],
    ["an error that make ignored", [APPLIED, "./notify", "ERROR: no webhook", "make: [notify] Error 1 (ignored)"]],
    ["an error that Ansible ignored", [APPLIED, "fatal: [localhost]: FAILED! => {}", "...ignoring"]],
    ["`|| true`, traced", [TRACED, "+ ./notify", "Error: no webhook", "+ true"]],
    ["`|| true`, at a prompt", [TRACED, "$ ./notify || true", "Error: no webhook"]],
    ["a command that is tried again", [TRACED, "+ ./smoke", TRACE, "+ sleep 5", "+ ./smoke", "200"]],
    ["a retry that passes", [APPLIED, "Error: connect ECONNREFUSED", "Retrying in 5s", "Smoke test passed"]],
    ["a check that passes", [APPLIED, "× pods are ready", "    web is not", "Results are ×", "√ pods are ready"]],
    ["the same, in other words", [APPLIED, "✗ web: deployment not ready", "✔ web: deployment ready"]],
    ["the same, with its figures", [APPLIED, "✗ GET /health 503 (attempt 1)", "✓ GET /health 200 (12ms)"]],
    ["the same, with no marks", [APPLIED, "Checking", "ERROR: health check failed", "Health check passed"]],
    [
      "the same, with its summary",
      [APPLIED, "✘ Istiod encountered an error: a", "Error: failed", "✔ Istiod installed"],
    ],
    ["a test that passes", [APPLIED, "--- FAIL: TestSmoke (0.31s)", "FAIL", "--- PASS: TestSmoke (0.20s)"]],
    ["Helm's notes", [DEPLOYED, "NOTES:", "If you see", "    FATAL: password authentication failed", "then reset it."]],
    [
      "a warning under PowerShell",
      [APPLIED[0], "kubectl : Warning: a is ", "deprecated", trailer("kubectl apply -f a")],
    ],
    ["git under PowerShell", [APPLIED, "git : To https://example.com/shop.git", trailer("git push")]],
  ])("%s", (_, lines) => expect(final(...lines).outcome).toBe("Succeeded"));

  test("and what was let off is a warning", () =>
    expect(final(TRACED, "+ kubectl logs web", TRACE).warnings).toEqual([
      "an error was not taken for the deploy's: KeyError: 'db'",
    ]));
});

describe("kubectl's error", () => {
  const [head, tail] = [FORBIDDEN.slice(0, 51), FORBIDDEN.slice(51)];

  test.each([
    ["after a logger's level", [`WARN[0237] could not apply: ${FORBIDDEN}  file="a.go:202"`]],
    ["in a quoted field", [`level=warning msg=${JSON.stringify(`apply: ${FORBIDDEN}\n`)} app=shop`]],
    ["in Ansible's result", [`fatal: [a]: FAILED! => ${JSON.stringify({ rc: 1, stderr: FORBIDDEN, stdout: "" })}`]],
    ["under PowerShell", [`kubectl.exe : ${head}`, tail, trailer("kubectl apply -f a.yaml")]],
    ["under PowerShell, cut before its trailer", [`kubectl : ${FORBIDDEN}`]],
    ["printed, then marked by CI", [FORBIDDEN, `##[error]${FORBIDDEN}`]],
    ["printed, then quoted", [FORBIDDEN, `Deploy failed: ${FORBIDDEN}`]],
  ])("%s fails its object, once", (_, lines) => {
    const report = final(APPLIED[0], ...lines);
    expect(summary(report)).toEqual(["Update Completed deployment/web", "Apply Failed Error service/api"]);
    expect(report.operations.find(({ name }) => name === "api").message).toBe(FORBIDDEN);
  });

  test("inside another program's line is made up for by a retry", () => {
    const retried = fixture("endings/kfctl-retries-without-end.log").split("\n").slice(0, 10);
    expect(final(retried).outcome).toBe("Succeeded");
  });

  test.each(["Error: parse error in web.yaml", "bash: line 1: kustomize: command not found"])(
    "that it got no objects has the cause %s",
    (cause) => {
      const { errors, warnings } = final(cause, "error: no objects passed to apply");
      expect(errors).toEqual([expect.stringContaining(`${cause.slice(7)}\nerror: no objects`)]);
      expect(warnings).toBeUndefined();
    },
  );
});

test("helmfile's two copies of Helm's error are one failed release", () =>
  expect(final(fixture("endings/helmfile-error-twice.log")).operations).toMatchObject([{ status: "Failed" }]));

describe("Helm's debug lines after its status", () => {
  const debug = (text) => `upgrade.go:84: [debug] ${text}`;
  const status = ['Release "web" has been upgraded. Happy Helming!', ...DEPLOYED.with(3, "REVISION: 2")];
  const begun = (name) => [debug(`preparing upgrade for ${name}`), debug("checking 2 resources for changes")];

  test.each([
    ["are the finished run's, even its first", "Succeeded", [status, begun("web")]],
    ["begin a run after an echo", "Incomplete", [status, "+ helm upgrade web chart", begun("web")]],
    ["begin a run of another release", "Incomplete", [status, begun("api")]],
    ["begin a run if the finished one had begun already", "Incomplete", [begun("web"), status, begun("web")]],
  ])("%s", (_, outcome, lines) => expect(final(...lines).outcome).toBe(outcome));
});

test.each([
  [["FATA[1] could not reach postgres://me:canary@db/shop"]],
  [['{"level":"fatal","msg":"no","password":"canary"}']],
  [["subprocess.CalledProcessError: Command '['kubectl', 'create', 'secret', '--from-literal=a=canary']' returned 1"]],
  [["subprocess.CalledProcessError: Command '['helm', 'upgrade', '--set', 'a=canary']' returned 1"]],
  [["subprocess.CalledProcessError: Command '['argocd', 'login', '--password', 'canary']' returned 1"]],
  [
    [
      "│ Error: Invalid value",
      "│ ",
      '│    3:   key = "canary"',
      "│ ",
      "│ Error running command 'helm --set",
      "│ a=canary'",
    ],
  ],
  [['fatal: [a]: FAILED! => {"cmd": ["helm", "--set", "a=canary"], "stdout": "canary", "msg": "non-zero"}']],
  [["✘ login failed", "  password: canary"]],
  [["kubectl : Error from server: error when applying patch:", ...trailer("kubectl apply"), '{"data":{"a":"canary"}}']],
])("a quoted error holds no secret: %j", (lines) => {
  const report = final(APPLIED, "Checking", lines);
  expect(report.outcome).not.toBe("Succeeded");
  expect(JSON.stringify(report)).not.toContain("canary");
});

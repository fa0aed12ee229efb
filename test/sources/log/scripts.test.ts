import fc from "fast-check";
import { replayLog, summarize, toRecording } from "kube-progress";
import { describe, expect, test } from "vitest";
import { seeded } from "../../support/generated.js";
import { collect, expectSoundReports, onObjects, piped, replayed, summary } from "../../support/reports.js";
import { anyScript, logOf, verdictOf } from "../../support/scripts.js";

/** A package and a namespace are different kinds of scope, so nothing says which package an undo concerns. */
const decidable = anyScript.filter(
  ({ tool, prompt, parts }) => !(tool === "kpt" && prompt && parts.some(({ verb }) => verb === "rollback")),
);

function expectExplained(report) {
  const { causes, warnings } = summarize(JSON.parse(JSON.stringify(report)));
  expect(causes.length > 0).toBe(report.outcome === "Failed");
  if (report.outcome === "Incomplete") expect(warnings).not.toEqual([]);
}

test("a script gets the verdict of the model, from a file, a pipe and a recording", () =>
  fc.assert(
    fc.property(decidable, (script) => {
      const log = logOf(script);
      const recording = collect(replayLog(log).pipe(toRecording())).join("");
      const finals = [
        replayed(log),
        piped([log]).at(-1),
        replayed(recording),
        replayed(log, { keepPlans: 1, strict: true }),
      ];
      const undone = script.parts.some(({ verb }) => verb === "rollback");
      expect(new Set(finals.slice(0, undone ? 3 : 4).map(({ outcome }) => outcome))).toEqual(
        new Set([verdictOf(script)]),
      );
      expectExplained(finals[0]);
    }),
    seeded(Number(process.env.FUZZ_RUNS ?? 400)),
  ));

test("a script that is cut anywhere gives sound reports, and says why it did not succeed", () =>
  fc.assert(
    fc.property(anyScript, fc.nat(), (script, at) => {
      const log = logOf(script);
      expectExplained(expectSoundReports(replayLog(log.slice(0, at % log.length))).at(-1));
    }),
    seeded(Number(process.env.FUZZ_RUNS ?? 100)),
  ));

const final = (lines) => replayed(`${lines.join("\n")}\n`);
const BAD = 'The Service "api" is invalid: spec.ports: Required value';
const GOOD = "service/api created";
const NO_FILE = 'error: the path "a.yaml" does not exist';
const BROKEN = "error: error parsing a.yaml: error converting YAML to JSON: yaml: line 1";
const REFUSED =
  'error: error validating "a.yaml": Get "https://10.0.0.1/openapi": dial tcp: connect: connection refused';
const NOT_FOUND = 'Error from server (NotFound): secrets "tls" not found';
const UNMET = "error: timed out waiting for the condition on deployments/web";
const MET = "deployment.apps/web condition met";
const DEADLINE = 'error: deployment "web" exceeded its progress deadline';
const EXISTS = 'error: failed to create secret secrets "s" already exists';

describe.each([
  [
    "Failed",
    {
      "another context": [
        "+ kubectl --context eu apply -f a.yaml",
        BAD,
        "+ kubectl apply --context=us -f a.yaml",
        GOOD,
      ],
      "use-context": [
        "+ kubectl config use-context eu",
        "+ kubectl apply -f a.yaml",
        BAD,
        "+ kubectl config use-context us",
        'Switched to context "us".',
        "+ kubectl apply -f a.yaml",
        GOOD,
      ],
      "another kubeconfig": [
        "$ KUBECONFIG=eu kubectl apply -f a.yaml",
        BAD,
        "$ export KUBECONFIG=us",
        "$ kubectl apply -f a.yaml",
        GOOD,
      ],
      "another project": [
        "$ oc project a",
        "$ oc apply -f a.yaml",
        BAD,
        "$ oc project b",
        "$ oc apply -f a.yaml",
        GOOD,
      ],
      "a file of the same name in another folder": [
        "+ cd a",
        "+ kubectl apply -f a.yaml",
        NO_FILE,
        "+ cd ../b",
        "+ kubectl apply -f a.yaml",
        GOOD,
      ],
      "a piped apply of other objects": [
        "+ kubectl apply -f -",
        "configmap/a created",
        BROKEN,
        "+ kubectl apply -f -",
        GOOD,
      ],
      "a dry run of the same file": [
        "+ kubectl apply -f a.yaml",
        NO_FILE,
        "+ kubectl apply -f a.yaml --dry-run=client",
        `${GOOD} (dry run)`,
      ],
      "a second dry run": ["configmap/a created (dry run)", BAD, `${GOOD} (dry run)`],
      "a patch after a rejected apply": [BAD, "service/api patched"],
      "a condition that the old pods meet": [DEADLINE, MET],
      "another condition": [
        "+ kubectl wait --for=condition=Ready deploy/web",
        UNMET,
        "+ kubectl wait --for condition=Available deploy/web",
        MET,
      ],
      "a wait after a good rollout": ['deployment "web" successfully rolled out', UNMET],
      "a restart after a rollback": [
        "deployment.apps/web configured",
        "deployment.apps/web rolled back",
        "deployment.apps/web restarted",
      ],
      "a teardown after a lost connection": [REFUSED, 'service "api" deleted'],
      "another command after a lost connection": [
        "+ kubectl apply -f a.yaml",
        REFUSED,
        "+ kubectl apply -f b.yaml",
        GOOD,
      ],
      "a lost connection at the end": [GOOD, "waiting for the rollout", "Unable to connect to the server: EOF"],
      "AlreadyExists at the end": [GOOD, EXISTS],
      "a Deployment that exists already": [
        'error: failed to create deployment: deployments.apps "web" already exists',
        GOOD,
      ],
      "a label that nothing tolerates": ["+ kubectl label ns a b=c", NOT_FOUND, "+ kubectl apply -f a.yaml", GOOD],
      "a pipe whose parts are echoed in reverse": [
        "+ kubectl apply -f -",
        "+ kustomize build .",
        'error: context "x" does not exist',
        "+ kubectl apply -f b.yaml",
        GOOD,
      ],
      "a GitHub Actions step": [
        "##[group]Run kubectl rollout status deploy/wbe",
        "kubectl rollout status deploy/wbe",
        "shell: /usr/bin/bash -e {0}",
        "##[endgroup]",
        NOT_FOUND,
        "##[group]Run kubectl apply -f b.yaml",
        GOOD,
      ],
      "an error that overtakes its command's output": ["+ kubectl apply -f d", "+ grep -v unchanged", BROKEN, GOOD],
      "the same in a traced loop": ["+ for d in d", "+ kubectl apply -f d", BROKEN, GOOD],
      "two commands whose files are on further lines": [
        "$ kubectl apply -f c.yaml \\",
        NO_FILE,
        "$ kubectl apply -f c.yaml \\",
        GOOD,
      ],
      "the same, as GitLab shortens them": [
        "$ kubectl apply \\ # collapsed multi-line command",
        NO_FILE,
        "$ kubectl apply \\ # collapsed multi-line command",
        GOOD,
      ],
      "files from xargs": ["+ xargs -I{} kubectl apply -f {}", NO_FILE, "+ xargs -I{} kubectl apply -f {}", GOOD],
      "a label after an apply's lost connection": [REFUSED, "namespace/a labeled"],
      "another condition of an object that was missing": [
        "+ kubectl wait --for=condition=Ready secret/tls",
        NOT_FOUND,
        "+ kubectl wait --for=delete secret/tls",
        "secret/tls condition met",
      ],
      "a listed script that tolerates another command": [
        "kubectl delete job old || true",
        "kubectl apply -f a.yaml",
        "kubectl annotate secret tls a=b",
        GOOD,
        NOT_FOUND,
      ],
      "the same, with a login that ran out": [
        "kubectl label ns a b=c || true",
        "kubectl apply -f a.yaml",
        GOOD,
        "error: You must be logged in to the server (Unauthorized)",
      ],
      "a switch of context with no echo": ['Switched to context "eu".', BAD, 'Switched to context "us".', GOOD],
      "a command over ssh": [
        "+ ssh host kubectl apply -f b.yaml",
        "error: unknown flag: --x",
        "+ kubectl apply -f a.yaml",
        GOOD,
      ],
      "a Secret's file that is missing": [
        GOOD,
        "making secrets",
        "error: error reading key.pem: no such file or directory",
      ],
      "kapp, Flux and Argo CD": [
        GOOD,
        "◎ waiting",
        "✗ Kustomization reconciliation failed: dry-run failed",
        "configmap/a created",
      ],
    },
  ],
  [
    "Succeeded",
    {
      "a retry with other flags": [
        "+ kubectl apply -n a -f a.yaml",
        NO_FILE,
        "+ /usr/local/bin/kubectl -n=a apply --server-side -f ./a.yaml",
        GOOD,
      ],
      "a retry in a subshell": [
        "+ cd a",
        "+ kubectl apply -f a.yaml",
        NO_FILE,
        "+ cd a",
        "+ kubectl apply -f a.yaml",
        GOOD,
      ],
      "a retry after nested pushd": [
        "+ kubectl apply -f a.yaml",
        NO_FILE,
        "+ pushd a",
        "+ pushd b",
        "+ popd",
        "+ popd",
        "+ kubectl apply -f a.yaml",
        GOOD,
      ],
      "a retry whose output is piped on": [
        "+ kubectl apply -f a.yaml",
        "+ ts",
        NO_FILE,
        "+ kubectl apply -f a.yaml",
        GOOD,
      ],
      "a retry on the same line": ["$ kubectl apply -f a.yaml || kubectl apply -f a.yaml", NO_FILE, GOOD],
      "a loop on one line": ["$ until kubectl apply -f a.yaml; do sleep 5; done", NO_FILE, GOOD],
      "a loop in a listed script": [
        "for i in 1 2; do",
        "  kubectl apply -f a.yaml && break",
        "done",
        "kubectl rollout status deploy/web",
        NO_FILE,
        GOOD,
      ],
      "a listed script that ends by looking": [
        "kubectl apply -f a.yaml",
        "kubectl get secret tls || true",
        GOOD,
        NOT_FOUND,
      ],
      "more work that prints nothing": [
        GOOD,
        "+ kubectl delete secret tls",
        NOT_FOUND,
        "+ kubectl delete job old --ignore-not-found",
      ],
      "a retry of a pipe": [
        "+ kubectl apply -f -",
        "configmap/a created",
        BROKEN,
        "+ kubectl apply -f -",
        "configmap/a unchanged",
        GOOD,
      ],
      "an unknown scope": ["$ kubectl apply -n $NS -f a.yaml", BAD, "$ kubectl apply -n prod -f a.yaml", GOOD],
      "a cluster-scoped object under two namespaces": [
        "+ kubectl apply -n a -f a.yaml",
        'The ClusterRole "r" is invalid: no',
        "+ kubectl apply -n b -f a.yaml",
        "clusterrole.rbac.authorization.k8s.io/r created",
      ],
      "a retried wait, spelt otherwise": [
        "+ kubectl rollout status deploy/web",
        NOT_FOUND,
        "+ kubectl rollout status deployment web",
        'deployment "web" successfully rolled out',
      ],
      "a retried wait on a custom kind": [
        "error: timed out waiting for the condition on policies/p",
        "policy.example.com/p condition met",
      ],
      "a retried scale": [
        "+ kubectl scale deploy/web",
        'The Deployment "web" is invalid: no',
        "+ kubectl scale deploy/web",
        "deployment.apps/web scaled",
      ],
      "a fix after a rollback": [
        "deployment.apps/web configured",
        "deployment.apps/web rolled back",
        "deployment.apps/web image updated",
      ],
      "a prune of what failed": [BAD, "configmap/a unchanged", "service/api pruned"],
      "a Secret that exists already": [EXISTS, GOOD],
      "the same, last, with || true": [GOOD, "$ kubectl create secret generic s || true", EXISTS],
      "get or create": ["$ kubectl get ns a || kubectl create ns a", NOT_FOUND, "namespace/a created"],
      "a manifest rendered for a pipe": [
        BAD,
        "+ kubectl apply -f -",
        "+ kubectl create service clusterip api --dry-run=client -o yaml",
        GOOD,
      ],
      "a listed script": ["kubectl get secret tls || true", "kubectl apply -f a.yaml", NOT_FOUND, GOOD],
    },
  ],
])("%s", (outcome, scripts) =>
  test.each(Object.entries(scripts))("%s", (_, lines) => {
    expect(final(lines).outcome).toBe(outcome);
    expectExplained(final(lines));
  }),
);

test("each failed try names what cleared it, and is no cause", () => {
  const report = final([BAD, `${BAD}, again`, GOOD, DEADLINE]);
  const [first, second, success] = onObjects(report);
  expect([first.clearedBy, second.clearedBy]).toEqual([success.id, success.id]);
  expect(summarize(report).causes.map(({ operation }) => operation.name)).toEqual(["web"]);
});

test("a dry run is marked, and is not said to have succeeded later", () => {
  const report = final([BAD, `${GOOD} (dry run)`]);
  expect(onObjects(report).map(({ dryRun, clearedBy }) => [dryRun, clearedBy])).toEqual([
    [undefined, undefined],
    [true, undefined],
  ]);
});

test("an echo says what the output does not", () => {
  const lines = [
    "+ kubectl replace --force -f a.yaml",
    "configmap/a replaced",
    "+ kubectl rollout status sts/db",
    "partitioned roll out complete: 1 new pods have been updated...",
    "+ kubectl wait --for=delete pod/old",
    "pod/old condition met",
  ];
  expect(summary(final(lines))).toEqual([
    "Recreate Completed configmap/a",
    "TrackReadiness Completed statefulset/db",
    "TrackAbsence Completed pod/old",
  ]);
});

test("a destroy that was cut short is finished by another, even one with nothing left to delete", () => {
  const cut = [
    "+ kpt live destroy p",
    "delete phase started",
    "configmap/a delete successful",
    "delete phase finished",
    "reconcile phase started",
    "configmap/a reconcile pending",
  ];
  const empty = ["inventory update started", "inventory update finished"];
  expect([
    final([...cut, "+ kpt live destroy p", ...empty]).outcome,
    final([...cut, "+ kpt live destroy q", ...empty]).outcome,
  ]).toEqual(["Succeeded", "Incomplete"]);
});

test.each([
  ["b", [expect.stringMatching(/web failed and then succeeded, but the script deploys to several places/)]],
  ["a", undefined],
])("a listed script that fails in namespace a and goes on in %s", (namespace, warnings) => {
  const log = [
    "##[group]Run kubectl apply -n a -f x.yaml",
    "kubectl apply -n a -f x.yaml",
    `kubectl apply -n ${namespace} -f x.yaml`,
    "##[endgroup]",
    'Error from server (Forbidden): error when creating "x.yaml": deployments.apps "web" is forbidden: exceeded quota',
    "deployment.apps/web created",
  ];
  const report = replayed(log.join("\n"));
  expect([report.outcome, report.warnings]).toEqual(["Succeeded", warnings]);
});

import { summarize } from "kube-progress";
import { describe, expect, test } from "vitest";
import { fixture, replayed, summary } from "../support/reports.js";

const log = (name) => fixture(`helm/${name}.txt`);
const releases = ({ operations }) =>
  operations
    .filter(({ category }) => category === "release")
    .map(({ type, status, dryRun }) => [type, status, dryRun].filter(Boolean).join(" "));

describe.each(["helm3", "helm4"])("%s", (helm) => {
  test.each([
    ["install.debug", "CreateRelease Completed"],
    ["upgrade.debug", "UpdateRelease Completed"],
    ["uninstall", "DeleteRelease Completed"],
    ["rolled-back", "UpdateRelease Failed"],
    ["dry-run", "CreateRelease Completed true"],
  ])("%s is %s", (name, release) => expect(releases(replayed(log(`${helm}-${name}`)))).toEqual([release]));

  test("a hook is a stage of its own", () => {
    const waits = replayed(log(`${helm}-install.debug`)).operations.filter(({ type }) => type === "TrackReadiness");
    const stages = Object.fromEntries(waits.map(({ name, dependsOn }) => [name, dependsOn[0].split("/").at(-2)]));
    expect(stages).toMatchObject({ migrate: "hook-0", web: "wait-0" });
  });

  test("an upgrade deletes what the chart no longer has", () =>
    expect(summary(replayed(log(`${helm}-upgrade.debug`)))).toContain("Delete Completed configmap/legacy"));

  test("a rejected object is the one cause", () =>
    expect(summarize(replayed(log(`${helm}-rejected`))).causes.map(({ operation }) => operation.name)).toEqual([
      "web",
    ]));
});

test("Helm 4's legacy wait is read, and a Job that it does not wait for is not called ready", () =>
  expect(summary(replayed(log("helm4-legacy-wait.debug")))).toEqual([
    "Create Completed deployment/web",
    "Create Completed job/seed",
    "TrackReadiness Completed deployment/web",
  ]));

test.each([
  ["install shop . --server-side -n prod", { namespace: "prod", release: "shop" }],
  ["upgrade --server-side auto shop . -n prod", { namespace: "prod", release: "shop" }],
  ["install -g ./chart -n prod", { namespace: "prod" }],
])("helm %s acts in %j", (args, scope) =>
  expect(replayed(`+ helm ${args}\nError: INSTALLATION FAILED: no\n`).operations[0].scope).toEqual(scope),
);

const [rejected, upgraded, timedOut] = ["helm4-rejected", "helm4-upgrade", "helm3-timeout"].map(log);
const status = upgraded.replace(/.*\n/, "");
const echo = (args) => `+ helm ${args}\n`;

test.each([
  ["a retry", rejected + upgraded, "Succeeded"],
  [
    "an echoed retry",
    echo("install shop .") + timedOut + echo("upgrade --install shop . --wait") + upgraded,
    "Succeeded",
  ],
  ["a retry that nothing shows to be one", timedOut + upgraded, "Failed"],
  [
    "a retry after a lost connection",
    `Error: UPGRADE FAILED: Kubernetes cluster unreachable: EOF\n${upgraded}`,
    "Succeeded",
  ],
  [
    "a fix after an automatic rollback",
    echo("upgrade shop .") + log("helm4-rolled-back") + echo("upgrade shop .") + upgraded,
    "Succeeded",
  ],
  ["another release", rejected + upgraded.replaceAll("shop", "blog"), "Failed"],
  [
    "another namespace",
    echo("upgrade shop . -n prod") + timedOut + echo("upgrade shop . -n shop") + upgraded,
    "Failed",
  ],
  ["helm status", rejected + status, "Failed"],
  ["a dry run", rejected + log("helm4-dry-run"), "Failed"],
  ["an uninstall", rejected + log("helm4-uninstall"), "Failed"],
  ["a rollback of the upgrade", upgraded + log("helm4-rollback"), "Failed"],
  ["a rollback of another release", upgraded + echo("rollback blog") + log("helm4-rollback"), "Succeeded"],
  [
    "a tolerated uninstall",
    `${echo("uninstall old")}Error: uninstall: Release not loaded: old: release: not found\n+ true\n${upgraded}`,
    "Succeeded",
  ],
  [
    "a repository that exists already",
    `${echo("repo add a b")}Error: repository name (a) already exists\n${upgraded}`,
    "Succeeded",
  ],
  ["kubectl's failure after a manifest", `${log("helm3-dry-run")}The Service "a" is invalid: no\n`, "Failed"],
  [
    "an error inside a manifest",
    `${log("helm3-dry-run")}---\ndata:\n  text: |\n    error: boom\n    service/a apply failed: no\n`,
    "Succeeded",
  ],
  ["kubectl after Helm, and Helm again", `${upgraded}service/a created\n${upgraded}`, "Succeeded"],
])("%s", (_, text, outcome) => {
  const report = replayed(text);
  expect([report.outcome, summarize(report).causes.length > 0]).toEqual([outcome, outcome === "Failed"]);
  if (outcome === "Succeeded")
    expect(report.operations.filter((it) => it.status === "Failed" && !it.clearedBy)).toEqual([]);
});

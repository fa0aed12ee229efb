/** What a run says of itself: which run it was, what matters in it, and nothing else. */
import { fromApplier, replayLog, summarize, toJUnit, toMarkdown } from "kube-progress";
import MarkdownIt from "markdown-it";
import { Subject, VirtualTimeScheduler } from "rxjs";
import { describe, expect, test, vi } from "vitest";
import { cli, SOON, startCli } from "../support/cli.js";
import { withFakeTools } from "../support/fake-tools.js";
import { fixture, fixturePath, replayed } from "../support/reports.js";

const COUNTS = { total: 1, pending: 0, progressing: 0, completed: 0, failed: 0, canceled: 0 };
const WAIT = {
  ...{ Group: "apps", Version: "v1", Kind: "Deployment", name: "web", namespace: "shop" },
  ...{ type: "TrackReadiness", category: "track", iteration: 0, dependsOn: [], status: "Completed" },
};
const APPLY = { type: "Update", category: "resource" };
const FAILED = { status: "Failed", reason: "Error" };
const RUN = { id: "a", title: "shop to prod", labels: { service: "shop" }, startedAt: "2026-01-02T10:00:00Z" };
const CRASH = { reason: "CrashLoopBackOff", message: "it ended", object: "Pod shop/web-1", container: "app" };

/** A composed report. Each operation is a met wait for Deployment shop/web, but for the fields given. */
const reportOf = (outcome, operations, more = {}) => ({
  ...{ outcome, counts: COUNTS, planned: true, errors: [], ...more },
  operations: operations.map((it, i) => ({ ...WAIT, id: `op${i}`, ...it })),
});
const headlineOf = (report) => [report].map(toMarkdown)[0].split("\n")[0];
const lines = (...all: string[]): string => all.map((it) => `${it}\n`).join("");

describe("which run it was", () => {
  const run = { ...RUN, commit: "0123456789abcdef", url: "https://ci.example/runs/7" };

  test("is in the Markdown and in JUnit", () => {
    const report = reportOf("Succeeded", [{}], { run });
    expect(toMarkdown(report)).toContain(
      "Run `shop to prod` · `service=shop` · commit `0123456789ab` · [CI job](https://ci.example/runs/7)",
    );
    expect(toJUnit(report)).toMatch(
      /<testsuite name="shop to prod".*"commit" value="0123456789abcdef".*"label.service" value="shop"/s,
    );
  });

  test("stays text", () => {
    const text = "`<b> [a](b) @all\n# c";
    const hostile = { ...RUN, title: text, labels: { [text]: text }, commit: text, url: `https://a/)${text}` };
    const report = reportOf("Succeeded", [{ scope: { context: text } }], { run: hostile });
    const html = new MarkdownIt({ html: true, linkify: true }).render(toMarkdown(report));
    expect(html).not.toMatch(/<(?:a|b|h1)\b/);
  });

  test("has a context that can be read as plain text", () =>
    expect(headlineOf(reportOf("Succeeded", [{ scope: { context: "prod-eu" } }]))).toContain("context `prod-eu`:"));

  test("has the context of a failure, where there are several", () => {
    const [east, west] = ["east", "west"].map((context) => ({ scope: { context } }));
    const { causes } = summarize(reportOf("Failed", [east, { ...west, ...FAILED, cause: CRASH }]));
    expect(causes.map(({ title }) => title)).toEqual(["Deployment shop/web on west: CrashLoopBackOff"]);
  });
});

test.each([
  ["Succeeded", { Group: "", Kind: "ConfigMap" }, "2 of 2 objects ready"],
  ["Succeeded", { Kind: "StatefulSet" }, "2 of 2 objects ready or applied"],
  ["Running", { Kind: "StatefulSet" }, "1 of 2 objects ready, 1 applied"],
])("%s, with %j applied and not waited for, counts %s", (outcome, object, count) =>
  expect(headlineOf(reportOf(outcome, [{}, { ...APPLY, ...object }])).split(": ")[1]).toBe(count),
);

test("what is stuck has its cause and its log before it has failed", () => {
  const cause = { ...CRASH, restarts: 1, logs: ["no database"] };
  const { causes, stuck } = summarize(reportOf("Running", [{ status: "Progressing", cause }, { name: "api" }]));
  expect([causes, stuck]).toMatchObject([
    [],
    [{ title: "Deployment shop/web: CrashLoopBackOff", logs: ["no database"], look: expect.stringContaining("logs") }],
  ]);
});

test.each([
  ["Job completed", "completed"],
  ["Job in progress. success:0, active: 1, failed: 0", undefined],
])("a Job whose wait ended with %j has the change %s", (message, change) => {
  const job = { Group: "batch", Kind: "Job" };
  const report = reportOf("Succeeded", [
    { ...job, ...APPLY },
    { ...job, message },
  ]);
  expect(summarize(report).objects[0].change).toBe(change);
});

test("workloads with one cause are told together, since the first of them", () => {
  const cause = (pods, since) => ({ reason: "Unschedulable", message: `no node (${pods} of 3 pods)`, since });
  const failures = [
    { cause: cause(1, "2026-01-01T09:00:00Z") },
    { name: "api", cause: cause(3, "2026-01-01T08:00:00Z") },
    ...["a", "b"].map((name) => ({ name, cause: { ...CRASH, restarts: 3, since: RUN.startedAt } })),
  ].map((it) => ({ ...it, ...FAILED }));
  const text = toMarkdown(reportOf("Failed", failures, { run: RUN }));
  expect(text.match(/(?<=\*\*`)[^`]*/g)).toEqual([
    "2 objects: Unschedulable",
    "Deployment shop/a: CrashLoopBackOff",
    "Deployment shop/b: CrashLoopBackOff",
  ]);
  expect(text).toContain("no node\nof Deployment shop/web, Deployment shop/api\nsince 2026-01-01 08:00 UTC\n");
  expect(text.match(/since/g)).toHaveLength(1);
});

test("the Markdown lists each object under its owner", () => {
  const owner = { Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization", name: "apps" };
  const report = reportOf("Failed", [owner, { name: "api", owner: "op0" }, { ...FAILED, owner: "op0" }]);
  expect(toMarkdown(report)).toContain(
    lines(
      "- `Kustomization shop/apps`: ready",
      "  - `Deployment shop/web`: failed",
      "  - `Deployment shop/api`: ready",
    ),
  );
});

describe("undo", () => {
  const scope = { release: "shop", namespace: "shop" };
  const release = (plan, verb, previous) => ({
    ...{ Group: "", Version: "", Kind: "", name: "", namespace: "", type: "UpdateRelease", category: "release" },
    ...{ id: `${plan}/release`, verb, scope, rollout: { previous, undoable: true, driver: "sql" } },
  });
  const undoOf = (...releases) =>
    summarize(reportOf("Failed", [...releases, { ...FAILED, id: "2/wait", scope }])).causes[0].undoArgs;

  test("is given after an earlier rollback, and not after a later one", () => {
    expect(undoOf(release(1, "rollback", 2), release(2, "release", 3))).toEqual([
      ["env", "HELM_DRIVER=sql", "helm", "-n", "shop", "rollback", "shop", "3"],
    ]);
    expect(undoOf(release(2, "release", 3), release(3, "rollback", 4))).toBeUndefined();
  });

  test("of an error that names no object takes back all that went out, the latest first", () => {
    const operations = ["web", "api"].map((name) => ({ name, rollout: { previous: 1, undoable: true } }));
    const [{ undo }] = summarize(reportOf("Failed", operations, { errors: ["the smoke test failed"] })).causes;
    expect(undo).toMatch(/^kubectl .*deployment\/api --to-revision 1 && kubectl .*deployment\/web --to-revision 1$/);
  });
});

test("a release that was rolled back has a row in each attempt", async () => {
  const names = ["helm/helm4-rolled-back.txt", "helm/helm4-upgrade.txt"];
  expect(toMarkdown(replayed(names.map((it) => fixture(it)).join("")))).toMatch(
    /`release shop` was rolled back at first.*- `release shop`: rolled back.*\n- `release shop`: deployed/s,
  );
  const { out } = await cli(["replay", "-o", "tty", ...names.map((it) => fixturePath(it))]);
  expect(out).toMatch(/rolled back +release shop.*\n.*deployed +release shop/);
});

test("a poll that came to nothing is no failed attempt", () => {
  const poll = "+ kubectl wait --for=condition=available deployment/web --timeout=2s";
  const log = lines(
    ...["+ kubectl apply -f app.yaml", "deployment.apps/web configured"],
    ...[poll, "error: timed out waiting for the condition on deployments/web"],
    ...[poll, "deployment.apps/web condition met"],
  );
  expect(summarize(replayed(log))).toMatchObject({ outcome: "Succeeded", objects: [{ retried: false }] });
});

describe("the plain view", () => {
  const input = lines("configmap/a unchanged", "configmap/b configured");

  test("has no line for what is unchanged", async () =>
    expect((await cli(["replay"], { input })).out.match(/ConfigMap \w/g)).toEqual(["ConfigMap b"]));

  test("does not repeat what a tool has just printed, and names the run", async () => {
    const { out, err } = await cli(["run", "--no-observe", "--title", "shop", "--", "printf", input]);
    expect([out, err.includes("ConfigMap")]).toEqual([input, false]);
    expect(err).toMatch(/^run: shop\nSucceeded/m);
  });
});

test("a crash's count of restarts stays in view", async () => {
  const { out } = await cli(["replay", "-o", "tty", fixturePath("recordings/crash-loop.jsonl")]);
  expect(out).toMatch(/^ {2}CrashLoopBackOff: .*, 3 restarts$/m);
});

test("a failed script's last lines are those of its standard error, masked", async () => {
  const script = "echo service/a created; echo private; seq 9 >&2; set -x; echo password=hunter2 >&2; exit 7";
  const { out } = await cli(["run", "--no-observe", "-o", "json", "--", "sh", "-c", script]);
  expect(JSON.parse(out).errors).toEqual(["the command exited with code 7\n6\n7\n8\n9\npassword=[omitted]"]);
});

describe("a command that waits in silence", () => {
  const APPLIED = ["+ kubectl apply -f app.yaml", "deployment.apps/web configured"];
  const KUBECTL = "+ kubectl wait --for=condition=available deploy/web";
  const HELM = "+ helm upgrade --install shop chart --wait";
  const running = ({ operations }) =>
    operations.filter(({ status }) => status === "Progressing").map(({ type }) => type);

  /** The report after a pause that follows `before`, and the last. */
  function follow(before: string[], after: string[]) {
    const [input, scheduler, reports] = [new Subject(), new VirtualTimeScheduler(), []];
    fromApplier(input, { scheduler }).subscribe((it) => reports.push(it));
    input.next(lines(...before));
    scheduler.flush();
    const paused = reports.at(-1);
    input.next(lines(...after));
    input.complete();
    scheduler.flush();
    return [paused, reports.at(-1)];
  }

  test.each([
    [[...APPLIED, KUBECTL, "+ tee log"], ["deployment.apps/web condition met"], "TrackReadiness", ["ready"]],
    [[...APPLIED, KUBECTL], ["+ ./smoke-test"], "TrackReadiness", ["updated"]],
    [[HELM], [fixture("helm/helm3-install.txt")], "UpdateRelease", ["installed"]],
    [[HELM], APPLIED, "UpdateRelease", ["skipped", "updated"]],
  ])("is shown from its echo: %j, then %j", (before, after, type, states) => {
    const [paused, last] = follow(before, after);
    expect([running(paused), last.outcome]).toEqual([[type], "Succeeded"]);
    expect(summarize(last).objects.map(({ state }) => state)).toEqual(states);
  });

  test.each([
    [[...APPLIED, KUBECTL], []],
    [[...APPLIED, HELM], []],
    [[KUBECTL], ["+ ./smoke-test"]],
  ])("earns no success without a result: %j, then %j", (before, after) => {
    expect(follow(before, after)[1].outcome).toBe("Incomplete");
    expect(replayed(lines(...before, ...after)).outcome).toBe("Incomplete");
  });

  test("is under way for all of its time in a paced replay", () => {
    const log = [...APPLIED, KUBECTL, "deployment.apps/web condition met"].map(
      (it, i) => `2026-01-01T10:0${i}:00.000Z ${it}`,
    );
    const [scheduler, minutes] = [new VirtualTimeScheduler(), []];
    replayLog(lines(...log), { speed: 1, scheduler }).subscribe((it) => {
      if (running(it).includes("TrackReadiness")) minutes.push(scheduler.now() / 60_000);
    });
    scheduler.flush();
    expect(minutes[0]).toBe(1);
  });

  test.for([
    ["helm", "upgrade", "shop", "chart", "--wait"],
    ["sh", "-xc", "helm upgrade shop chart --wait"],
  ])("is shown while %s runs with no observer", async (command, context) => {
    const { env, file } = withFakeTools(context);
    const wait = `for _ in $(seq 600); do [ -e ${file("go")} ] && break; sleep 0.1; done`;
    const ACT = `${wait}; cat ${fixturePath("helm/helm4-upgrade.txt")}`;
    const started = startCli(["run", "--no-observe", "--", ...command], { env: { ...env, ACT } });
    await vi.waitFor(() => expect(started.err).toMatch(/deploying +release shop/), SOON);
    file("go", "");
    await started.done;
    expect(started.err).toMatch(/^Succeeded after .*release shop deployed/m);
  });
});

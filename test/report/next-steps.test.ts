/** How the facts of a rollout are worded in each view. `e2e/story.test.ts` has where they come from. */
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { summarize, toMarkdown } from "kube-progress";
import { expect, test } from "vitest";
import { cli, scratch } from "../support/cli.js";
import { fixturePath } from "../support/reports.js";

const COUNTS = { total: 1, pending: 0, progressing: 0, completed: 0, failed: 0, canceled: 0 };
const WAIT = {
  ...{ Group: "apps", Version: "v1", Kind: "Deployment", name: "web", namespace: "shop" },
  ...{ type: "TrackReadiness", category: "track", id: "wait", iteration: 0, dependsOn: [], status: "Completed" },
};
const FAILED = { status: "Failed", reason: "Error", rollout: { previous: 6, undoable: true } };

function reportOf(fields) {
  const operation = { ...WAIT, ...fields };
  const outcome = operation.status === "Failed" ? "Failed" : "Succeeded";
  return { operations: [operation], outcome, counts: COUNTS, planned: true, errors: [] };
}

test.each([
  ["localhost:5000/app:1.0", "localhost:5000/app:1.1", "app 1.0 → 1.1"],
  ["localhost:5000/app", "localhost:5000/app:2", "app latest → 2"],
  ["nginx:1", "caddy:2", "app nginx:1 → caddy:2"],
  [`app:1@sha256:${"a".repeat(64)}`, `app:1@sha256:${"b".repeat(64)}`, "app sha256:aaaaaaaaaaaa → sha256:bbbbbbbbbbbb"],
  [undefined, "shop/app", "app shop/app"],
])("%s to %s is told as %s", (from, to, words) => {
  const rollout = { revision: 7, images: [{ container: "app", from, to }] };
  expect(summarize(reportOf({ rollout })).objects[0].change).toBe(`${words}, revision 7`);
});

test("a shell gives kubectl each name as it is", () => {
  const file = scratch();
  chmodSync(file("kubectl", `#!/bin/sh\nprintf '%s\\0' "$KUBECONFIG" "$@"\n`), 0o755);
  const wordsOf = (command) =>
    execFileSync("/bin/sh", ["-c", command], { cwd: file(), env: { PATH: file() }, encoding: "utf8" })
      .split("\0")
      .slice(0, -1);
  const pieces = fc.constantFrom(
    " ",
    "'",
    '"',
    "$HOME",
    "$(: >ran)",
    "`: >ran`",
    "\\",
    ";",
    "*",
    "~",
    "#",
    "=",
    "é",
    "a",
  );
  const text = fc.array(pieces, { minLength: 1, maxLength: 4 }).map((it) => it.join(""));
  fc.assert(
    fc.property(text, text, text, (context, name, container) => {
      const cause = { reason: "Error", message: "", object: `Pod shop/${name}`, container, restarts: 1 };
      const scope = { context, kubeconfig: `${name}:${context}` };
      const [{ look, undo }] = summarize(reportOf({ ...FAILED, name, scope, cause })).causes;
      const place = [scope.kubeconfig, "--context", context, "-n", "shop"];
      expect(wordsOf(look)).toEqual([...place, "logs", name, "-c", container, "--previous"]);
      expect(wordsOf(undo)).toEqual([...place, "rollout", "undo", `deployment/${name}`, "--to-revision", "6"]);
    }),
    { seed: 3, numRuns: 40 },
  );
  expect(existsSync(file("ran"))).toBe(false);
});

test("a command that was given a server is followed there, and a log's word alone suggests nothing", () => {
  const stepsIn = (scope) => summarize(reportOf({ status: "Failed", reason: "Timeout", scope })).causes[0].look;
  expect(stepsIn({ server: "https://10.0.0.1" })).toBe(
    "kubectl --server https://10.0.0.1 -n shop describe deployment/web",
  );
  expect(stepsIn({ context: "prod" })).toBeUndefined();
});

test("Markdown lists what went out", () =>
  expect(toMarkdown(reportOf({ scope: { context: "<b>" }, rollout: { revision: 7 } }))).toMatch(
    /Succeeded on context `<b>`: .*#### What went out\n\n- `Deployment shop\/web`: `revision 7`/s,
  ));

test("the terminal, Markdown and JUnit all say what is serving, and how to undo it", async () => {
  const file = scratch();
  const args = ["--report", file("it.md"), "--report", file("it.xml")];
  const { out } = await cli(["replay", fixturePath("recordings/crash-loop.jsonl"), ...args]);
  for (const text of [out, readFileSync(file("it.md"), "utf8"), readFileSync(file("it.xml"), "utf8")]) {
    expect(text).toContain("app 1.0 → 1.1; 3 pods of revision 1 are still serving");
    expect(text).toContain("kubectl --context prod -n shop rollout undo deployment/web --to-revision 1");
  }
  expect(out).toContain("[4/4+] outcome");
});

test.each([
  [["--ignore", "web"], "give KIND/NAME"],
  [["--health", "health.yaml"], "health.yaml: health rule 1, for Kiln"],
])("with %j, the command is not started", async (flags, why) => {
  const file = scratch();
  file("health.yaml", '[{apiVersion: example.com/v1, kind: Kiln, current: "status.degrees >="}]');
  const { code, err } = await cli(["run", ...flags, "--", "touch", "ran"], { cwd: file() });
  expect([code, err, existsSync(file("ran"))]).toEqual([2, expect.stringContaining(why), false]);
});

test("there is nothing to look at once the script has deleted what failed", () => {
  const report = reportOf({ ...FAILED, cause: { reason: "Error", message: "", object: "Pod shop/web-0" } });
  const deletion = { ...WAIT, id: "2/delete", type: "Delete", category: "resource" };
  expect(summarize(report).causes[0].look).toContain("describe pod/web-0");
  expect(summarize({ ...report, operations: [...report.operations, deletion] }).causes[0].look).toBeUndefined();
});

/** A command that is silent until it ends began at its echo. */
import { summarize } from "kube-progress";
import { expect, test } from "vitest";
import { fixture, piped, replayed } from "../support/reports.js";

/** A log from lines that start with their minutes and seconds. */
const logOf = (...lines: string[]): string =>
  lines.map((it) => `2026-01-01T10:${it.replace(" ", ".000Z ")}\n`).join("");
const seconds = (items) => Object.fromEntries(items.map(({ name, durationMs }) => [name, durationMs / 1000]));
const APPLY = ["00:00 + kubectl apply -f app.yaml", "00:02 deployment.apps/web configured"];

test("each object of a kubectl wait is awaited from the echo on", () => {
  const log = logOf(
    ...APPLY,
    "00:10 + kubectl wait --for=condition=available deployment/web deployment/api",
    "01:10 deployment.apps/web condition met",
    "03:10 deployment.apps/api condition met",
    "03:11 + helm upgrade shop ./chart",
    "09:00 Error: UPGRADE FAILED: context deadline exceeded",
  );
  const { slowest, stages } = summarize(replayed(log));
  expect(seconds(slowest)).toEqual({ "release shop": 349, "Deployment api": 180, "Deployment web": 60 });
  expect(seconds(stages)).toEqual({ "apply-0": 0, "wait-0": 180 });
  expect(piped([log]).at(-1).operations).toEqual(replayed(log).operations);
});

test("so is one that times out", () => {
  const log = logOf(
    ...APPLY,
    "00:10 + kubectl wait --for=condition=available deployment/web",
    "00:40 error: timed out waiting for the condition on deployments/web",
    "00:41 + kubectl get pods",
  );
  expect(seconds(summarize(replayed(log)).slowest)).toEqual({ "Deployment web": 30 });
});

const step = (...commands: string[]): string[] => [
  `00:00 ##[group]Run ${commands[0]}`,
  ...commands.map((it) => `00:00 \x1b[36;1m${it}\x1b[0m`),
  "00:00 shell: /usr/bin/bash -e {0}",
  "00:00 ##[endgroup]",
];

test("in a CI step that lists its commands first, a wait begins after the output before it", () => {
  const log = logOf(
    ...step("kubectl apply -f app.yaml", "kubectl wait --for=condition=available deployment/web"),
    "00:20 deployment.apps/web configured",
    "01:20 deployment.apps/web condition met",
  );
  expect(seconds(summarize(replayed(log)).slowest)).toEqual({ "Deployment web": 60 });
});

test("the time of another program in that list is not the deploy's", () => {
  const log = logOf(...step("docker build .", "helm rollback shop"), "05:00 Rollback was a success! Happy Helming!");
  expect(summarize(replayed(log)).durationMs).toBe(0);
});

test("a Helm rollback takes its time, whether it is a command or automatic", () => {
  const log = logOf("00:00 + helm rollback shop --wait", "02:00 Rollback was a success! Happy Helming!");
  expect(summarize(replayed(log)).durationMs).toBe(120_000);
  // From "preparing upgrade" to the end of the rollback's wait.
  expect(summarize(replayed(fixture("helm/helm3-rolled-back.debug.txt"))).durationMs).toBe(30_574 - 23_210);
});

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist/cli.js");

/**
 * Starts a program that ends with the test at the latest. `out` and `err` grow as it runs. A concurrent test must pass
 * its own `onTestFinished` as `atEnd`.
 */
export function start(command, args, { atEnd = onTestFinished, ...options } = {}) {
  const child = spawn(command, args, { ...options, env: { ...process.env, ...options.env } });
  const running = { child, out: "", err: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => Object.assign(running, { out: running.out + text }));
  child.stderr.setEncoding("utf8").on("data", (text) => Object.assign(running, { err: running.err + text }));
  child.stdin.on("error", () => {});
  running.done = new Promise((resolve, reject) => {
    child
      .on("error", reject)
      .on("close", (code, signal) => resolve({ code, signal, out: running.out, err: running.err }));
  });
  atEnd(() => void child.kill("SIGKILL"));
  return running;
}

/** The output of a program that must succeed. */
export async function outputOf(command, args, options) {
  const { code, out, err } = await start(command, args, options).done;
  expect(code, err).toBe(0);
  return out;
}

export const startCli = (args, { node = [], ...options } = {}) =>
  start(process.execPath, [...node, CLI, ...args], options);

export function cli(args, { input = "", ...options } = {}) {
  const { child, done } = startCli(args, options);
  child.stdin.end(input);
  return done;
}

/** A folder for this test. Call the result with a name for a path, and with content to write it too. */
export function scratch(atEnd = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), "kube-progress-"));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return (name = "", content = undefined) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

export const jsonLines = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

export const SOON = { timeout: 30_000, interval: 25 };

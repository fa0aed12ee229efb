import { execFileSync } from "node:child_process";
import { symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { cli, scratch } from "../support/cli.js";

const range = (length) => Array.from({ length }, (_, i) => i);
const LIST = "apiVersion: v1\nkind: List\n";
const MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, uid: b}}";
const LARGE = "its YAML aliases expand to more than 500,000 values";
const DEEP = "it is nested more than 256 deep, or a YAML alias contains itself";

const levels = (count, level) => range(count).map((i) => `l${i + 1}: &l${i + 1} ${level(`*l${i}`)}\n`);
const nested = (count, width) =>
  `${LIST}l0: &l0 ${MAP}\n${levels(count, (it) => `{apiVersion: v1, kind: List, items: [${Array(width).fill(it)}]}`).join("")}items: [*l${count}]\n`;
const REFUSED = {
  "aliases of aliases": [nested(9, 9), LARGE],
  "a chain of aliases": [nested(300, 1), DEEP],
  "an alias inside itself": [`${LIST}items: &a [{apiVersion: v1, kind: List, items: *a}]`, DEEP],
  "aliases of a long string": [`${LIST}a: &a ${"x".repeat(100_000)}\nitems: [${Array(5000).fill("*a")}]`, LARGE],
  "merge keys": [
    `${LIST}a: &a {${range(2000).map((i) => `k${i}: 1`)}}\nitems: [${Array(2000).fill("{<<: *a}")}]`,
    LARGE,
  ],
  "deep YAML": [`${LIST}items: ${"[".repeat(50_000)}`, DEEP],
  "deep JSON": [`${'{"apiVersion":"v1","kind":"List","items":['.repeat(20_000)}${"]}".repeat(20_000)}`, DEEP],
};
const LOG = "configmap/a created\n";
const dump = () => scratch()("dump.yaml", `${LIST}items: [${MAP}]`);

test.each(Object.entries(REFUSED))("%s: refused, with the cause", async (_, [text, cause]) => {
  const { code, err } = await cli(["status", "--from", scratch()("a.yaml", text)]);
  expect([code, err]).toEqual([2, expect.stringContaining(cause)]);
});

test.each([
  ["status -f", (path) => ["status", "--from", dump(), "-f", path]],
  ["--plan", (path) => ["replay", "--plan", path, scratch()("log", LOG)]],
  ["--plan with a folder", (path) => ["replay", "--plan", dirname(path), scratch()("log", LOG)]],
  ["health rules", (path) => ["status", "--from", dump(), "--health", path]],
  ["a kubeconfig", (path) => ["status", "--kubeconfig", path]],
])("%s has the same limit", async (_, argsFor) => {
  const { code, err } = await cli(argsFor(scratch()("a.yaml", nested(9, 9))));
  expect([code, err]).toEqual([2, expect.stringContaining(LARGE)]);
});

test("a kubeconfig may be in UTF-16, as PowerShell redirects it", async () => {
  const path = scratch()("config", Buffer.from("\ufeffcurrent-context: zoë\r\n", "utf16le"));
  const { code, err } = await cli(["status", "--kubeconfig", path]);
  expect([code, err]).toEqual([2, expect.stringContaining("the kubeconfig has no context zoë")]);
});

test("thousands of objects may share an anchor", async () => {
  const labels = `labels: &labels {${range(20).map((i) => `k${i}: v`)}}\n`;
  const items = range(2000).map((i) => `- {<<: *map, metadata: {name: m${i}, uid: u${i}, labels: {<<: *labels}}}\n`);
  const path = scratch()("a.yaml", `${LIST}${labels}map: &map ${MAP}\nitems:\n${items.join("")}`);
  const { code, out } = await cli(["status", "--from", path, "configmap/m1999"]);
  expect([code, out]).toEqual([0, expect.stringContaining("1 of 1 object ready")]);
});

test.each([
  ["aliases of aliases", (file) => file("b.yaml", nested(9, 9))],
  ["a link to itself", (_, folder) => symlinkSync("b.yaml", join(folder, "b.yaml"))],
  ["a link to its folder", (_, folder) => symlinkSync(".", join(folder, "again"))],
  ["a pipe", (_, folder) => execFileSync("mkfifo", [join(folder, "b.yaml"), join(folder, ".krmignore")])],
  ["a huge file", (file) => truncateSync(file("b.yaml", ""), 1 << 30)],
])("a call runs though its folder has %s", async (_, add) => {
  const file = scratch();
  const folder = dirname(file("a.yaml", MAP));
  add(file, folder);
  const kubectl = file("kubectl", `#!/bin/sh\necho '${LOG.trim()}'\n`);
  execFileSync("chmod", ["+x", kubectl]);
  const { code, out, err } = await cli(["run", "--no-observe", "--", kubectl, "apply", "-R", "-f", folder]);
  expect([code, out + err]).toEqual([0, expect.stringContaining("Succeeded")]);
});

import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { CLI, ROOT, scratch, start } from "./cli.js";

export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
export const readPage = (page) => readFileSync(join(ROOT, page), "utf8");

/** The code blocks whose fence says exactly this. */
export const examples = (fence) =>
  PAGES.flatMap((page) =>
    [...readPage(page).matchAll(/^```(.*)\n([\s\S]*?)^```$/gm)]
      .filter((block) => block[1] === fence)
      .map((block) => ({ page, code: block[2] })),
  );

/** A reader's project: the package is installed, and kpt and kubectl are scripts that print recorded output. */
export function project() {
  const file = scratch();
  mkdirSync(file("node_modules"));
  symlinkSync(ROOT, file("node_modules/kube-progress"));
  for (const name of ["rxjs", "hono", "react", "react-dom"])
    symlinkSync(join(ROOT, "node_modules", name), file(`node_modules/${name}`));
  symlinkSync(join(ROOT, "fixtures"), file("fixtures"));
  file("app.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n");
  const programs = {
    "kube-progress": `exec "${process.execPath}" "${CLI}" "$@"`,
    kpt: 'case "$*" in *--dry-run*) cat fixtures/recorded/install.plan.jsonl;; *) cat fixtures/recorded/install.jsonl;; esac',
    kubectl: `case $1 in apply) echo deployment.apps/web created;; *) echo 'deployment "web" successfully rolled out';; esac`,
  };
  for (const [name, script] of Object.entries(programs)) chmodSync(file(name, `#!/bin/sh\n${script}\n`), 0o755);
  return { cwd: file(), env: { PATH: file() + delimiter + process.env.PATH, FORCE_COLOR: "0" } };
}

/** An example's last comment is the last line that it prints. */
export async function expectToRun(code) {
  const { out, ...result } = await start(process.execPath, ["--input-type=module", "-e", code], project()).done;
  expect(result).toMatchObject({ code: 0 });
  expect(`// ${out.trimEnd().split("\n").at(-1)}`).toBe(code.trimEnd().split("\n").at(-1));
}

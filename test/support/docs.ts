import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { CLI, ROOT, scratch, start } from "./cli.js";

export const PAGES = [
  "README.md",
  "CHANGELOG.md",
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

/** A reader's project: the package is installed, in a new folder or beside the files in `folder`. */
export function project({ folder = scratch()(), env = {} } = {}) {
  const path = (name) => join(folder, name);
  mkdirSync(path("node_modules/.bin"), { recursive: true });
  symlinkSync(ROOT, path("node_modules/kube-progress"));
  for (const name of ["rxjs", "hono", "react", "react-dom"])
    symlinkSync(join(ROOT, "node_modules", name), path(`node_modules/${name}`));
  symlinkSync(join(ROOT, "node_modules/@kubernetes"), path("node_modules/@kubernetes"));
  symlinkSync(join(ROOT, "fixtures"), path("fixtures"));
  const program = `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`;
  writeFileSync(path("node_modules/.bin/kube-progress"), program, { mode: 0o755 });
  const PATH = path("node_modules/.bin") + delimiter + (env.PATH ?? process.env.PATH);
  return { cwd: folder, env: { ...env, PATH, FORCE_COLOR: "0" } };
}

/** An example's last comment is the last line that it prints. */
export async function expectToRun(code, options = project()) {
  const { out, ...result } = await start(process.execPath, ["--input-type=module", "-e", code], options).done;
  expect(result).toMatchObject({ code: 0 });
  expect(`// ${out.trimEnd().split("\n").at(-1)}`).toBe(code.trimEnd().split("\n").at(-1));
}

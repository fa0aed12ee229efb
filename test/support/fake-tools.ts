import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { CLI, scratch, start } from "./cli.js";

/**
 * A folder to run scripts in. Its kubectl and helm run the shell text in `$ACT`, and nothing else of theirs is on the
 * PATH. `$NODE` and `$CLI` are for a script that needs them.
 */
export function withFakeTools({ onTestFinished: atEnd }) {
  const file = scratch(atEnd);
  for (const name of ["bin", "tmp"]) mkdirSync(file(name));
  const program = (name, text) => chmodSync(file(name, `#!/bin/sh\n${text}\n`), 0o755);
  for (const name of ["kubectl", "helm"]) program(`bin/${name}`, 'eval "$ACT"');
  const env = {
    PATH: `${file("bin")}:/usr/bin:/bin`,
    TMPDIR: file("tmp"),
    HOME: file(),
    NODE: process.execPath,
    CLI,
  };
  const launch = (command, args, more) => start(command, args, { atEnd, cwd: file(), env: { ...env, ...more } });

  /** Starts `run --no-wait` on a script. `result` has its report too. */
  function wrap(script, flags = [], more = {}) {
    const args = [CLI, "run", "--no-wait", "-o", "json", ...flags, "--", "sh", "-c", script];
    const running = launch(process.execPath, args, more);
    const result = running.done.then((it) => ({ ...it, report: it.out ? JSON.parse(it.out) : undefined }));
    return Object.assign(result, { child: running.child });
  }

  return {
    file,
    env,
    program,
    wrap,
    bare: (script) => launch("sh", ["-c", script]).done,
    read: (name) => readFileSync(file(name), "utf8"),
  };
}

import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { attempt } from "../../core/attempt.js";
import { readRegularFile } from "../../forecasts/folder.js";
import type { Call } from "../contract/driver.js";

/** The server takes no larger Secret. */
const MAX_BYTES = 1 << 20;

/** Learns what `kubectl create secret` is about to read from files. kubectl will say if one cannot be read. */
export function learnSecretFiles({ line, cwd = ".", env = process.env, secrets }: Call): void {
  if (line.verb !== "create" || line.operands[0] !== "secret") return;
  const read = (path: string): string => attempt(() => readRegularFile(resolve(cwd, path), MAX_BYTES)) ?? "";

  for (const source of line.args.list("--from-file", "--key")) {
    const path = resolve(cwd, source.slice(source.indexOf("=") + 1));
    const files = attempt(() => readdirSync(path).map((it) => join(path, it))) ?? [path];
    for (const file of files) secrets.learn(read(file));
  }
  // A name with no value stands for the variable of that name.
  for (const path of line.args.list("--from-env-file"))
    for (const [, name = "", value] of read(path).matchAll(/^[ \t]*([^\s#=]+)(?:=(.*))?$/gm))
      secrets.learn(value ?? env[name] ?? "");
}

#!/usr/bin/env node
// Becomes `dist/cli.js`. It runs the CLI's bundle, from V8's compiled form of it if this Node made one at the build.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";

const filename = fileURLToPath(new URL("cli.cjs", import.meta.url));
export const cache = `${filename}.${process.version}-${process.platform}-${process.arch}.cache`;
export const script = new Script(`(function (require) {${readFileSync(filename, "utf8")}\n})`, {
  filename,
  cachedData: existsSync(cache) ? readFileSync(cache) : undefined,
});
script.runInThisContext()(createRequire(filename));

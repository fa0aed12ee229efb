import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { row } from "./measure.js";

const resolveDir = fileURLToPath(new URL("..", import.meta.url));
for (const [name, contents, most] of [
  ["The root entry, whole", 'export * from "kube-progress"'],
  [
    "`followRun`, `diffReports` and `summarize`",
    'export { followRun } from "kube-progress/client"; export { diffReports, summarize } from "kube-progress"',
    20,
  ],
]) {
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir },
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
    platform: "browser",
    logLevel: "error",
  });
  const [size, gzipped] = [outputFiles[0].contents, gzipSync(outputFiles[0].contents)].map(({ length }) =>
    Math.round(length / 1000),
  );
  if (most) row(`${name}, for a browser: KB gzipped`, `${size} KB minified`, gzipped, { most });
  else console.log(`| ${name}, for a browser: KB gzipped | ${size} KB minified | ${gzipped} | |`);
}

import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const resolveDir = fileURLToPath(new URL("..", import.meta.url));
for (const [name, contents] of [
  ["The root entry, whole", 'export * from "kube-progress"'],
  [
    "`followRun` and `diffReports`",
    'export { followRun } from "kube-progress/client"; export { diffReports } from "kube-progress"',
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
  console.log(`| ${name}, for a browser | ${size} KB minified | ${gzipped} KB gzipped | |`);
}

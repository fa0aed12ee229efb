import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const bundle = (file, options) =>
  buildSync({
    entryPoints: [fileURLToPath(new URL(`../src/${file}`, import.meta.url))],
    bundle: true,
    minify: true,
    write: false,
    target: "es2023",
    ...options,
  }).outputFiles[0].text;

/** The page and the stand-ins' relay, as constants, so that the code that serves or writes them needs no files. */
export function embedded() {
  return {
    PAGE_SCRIPT: JSON.stringify(bundle("outputs/page/main.tsx")),
    FILE_SCRIPT: JSON.stringify(bundle("outputs/page/file.tsx")),
    PAGE_STYLE: JSON.stringify(bundle("outputs/page/style.css")),
    RELAY_SCRIPT: JSON.stringify(bundle("io/stand-in/relay.ts", { platform: "node" })),
  };
}

import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const bundle = (file) =>
  buildSync({
    entryPoints: [fileURLToPath(new URL(`../src/outputs/page/${file}`, import.meta.url))],
    bundle: true,
    minify: true,
    write: false,
    target: "es2023",
  }).outputFiles[0].text;

/** The constants that put the page into the server and the HTML report, so that they need no files at run time. */
export function pageConstants() {
  return {
    PAGE_SCRIPT: JSON.stringify(bundle("main.tsx")),
    FILE_SCRIPT: JSON.stringify(bundle("file.tsx")),
    PAGE_STYLE: JSON.stringify(bundle("style.css")),
  };
}

import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { resolve } from "node:path";
import type { Plugin } from "esbuild";
import { defineConfig } from "tsup";
import { licences, writeAssets } from "./scripts/assets.js";
import { embedded } from "./scripts/embedded.js";

// The builds run side by side, so none of them can clean the folder for the others.
rmSync("dist", { recursive: true, force: true });
writeAssets();

const entries = ["index", "node", "server", "client", "mqtt", "maestro", "koupleless"];
const define = embedded();

/** esbuild escapes all but regular expressions. One character beyond ASCII makes Node slower to load the whole file. */
const ascii = {
  name: "ascii",
  renderChunk: (code: string) => ({
    code: code.replace(/[\u0080-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`),
  }),
};

/** The Kubernetes client does not say that its generated code has no side effects, so a bundle would keep all of it. */
const withoutUnusedModels: Plugin = {
  name: "without-unused-models",
  setup(build) {
    build.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      return /client-node[\\/]dist[\\/]gen[\\/]/.test(file) ? { path: file, sideEffects: false } : undefined;
    });
  },
};

export default defineConfig(({ dts }) => [
  {
    entry: {
      ...Object.fromEntries(entries.map((name) => [name, `src/entries/${name}.ts`])),
      // Not a subpath. It gives `summarize` a chunk of its own, which a browser's bundle can take without zod.
      summary: "src/report/summary.ts",
    },
    define,
    format: ["esm", "cjs"],
    target: "es2023",
    // Shared chunks give every entry the same classes, so `instanceof` and `diffReports` work across them.
    splitting: true,
    external: ["#kube-config"],
    dts: dts !== false && { compilerOptions: { ignoreDeprecations: "6.0" } },
  },
  {
    // The CLI starts fastest as one CommonJS file with its dependencies in it: `import()` then defers Node's own
    // modules too, which an ES module would all load first. `dist/cli.js` only runs it.
    entry: { cli: "src/cli/main.ts" },
    define,
    format: "cjs",
    target: "node20",
    minify: true,
    // Few runs need these, so they stay out of the file that every run must read.
    noExternal: [/^(?!(?:mqtt|yaml|re2js|#kube-config)$)/],
    external: ["#kube-config"],
    esbuildPlugins: [licences],
    esbuildOptions(options) {
      // Under Node, RxJS resolves to its CommonJS build, which cannot be tree-shaken.
      // fflate's build for Node loads `worker_threads`, which goes unused.
      options.alias = { rxjs: "./node_modules/rxjs/dist/esm/index.js", fflate: "./node_modules/fflate/esm/browser.js" };
      // As `require`. Node's `import()` would first scan a CommonJS file for its exports, which doubles the time.
      options.supported = { "dynamic-import": false };
    },
    plugins: [ascii],
    async onSuccess() {
      const [log, plan] = ["fixtures/recorded/install.jsonl", "fixtures/recorded/install.objects.yaml"];
      const print = [process.execPath, "--print", `fs.readFileSync("${log}", "utf8")`];
      execFileSync(process.execPath, ["scripts/warm.js", "replay", "--no-github", log]);
      const flags = ["--no-github", "--no-observe", "--plan", plan];
      execFileSync(process.execPath, ["scripts/warm.js", "run", ...flags, "--", ...print], { stdio: "pipe" });
    },
  },
  {
    // Installed whole, the Kubernetes client is 70 MB. The library and the CLI share the part that they use.
    entry: { "kube-config": "src/io/kubernetes/kube-config.ts" },
    format: "cjs",
    target: "node20",
    minify: true,
    noExternal: [/./],
    esbuildPlugins: [licences, withoutUnusedModels],
    esbuildOptions(options) {
      // A third of the bundle would be node-fetch's stand-in for the URL class that Node has.
      // The client is never given an auth-provider, so any module can take the place of its OIDC library.
      options.alias = { "whatwg-url": "node:url", "openid-client": "node:url" };
    },
  },
]);

import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { embedded } from "./scripts/embedded.js";

const src = fileURLToPath(new URL("src", import.meta.url));

export default defineConfig({
  // Tests reach the library only through its public entries.
  resolve: {
    alias: [
      { find: /^kube-progress$/, replacement: `${src}/entries/index.ts` },
      { find: /^kube-progress\/(\w+)$/, replacement: `${src}/entries/$1.ts` },
    ],
  },
  define: embedded(),
  test: {
    testTimeout: 60_000,
    // A wrapped command is observed by default, and that must never reach a developer's own cluster.
    env: { KUBECONFIG: "/no/kubeconfig", KUBERNETES_SERVICE_HOST: "", GITHUB_ACTIONS: "" },
    chaiConfig: { truncateThreshold: 400 },
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/e2e/**"],
          maxWorkers: "100%",
          isolate: false,
        },
      },
      {
        extends: true,
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          fileParallelism: false,
          testTimeout: 180_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});

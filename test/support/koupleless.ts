const API = "koupleless.io/v1alpha1";
const template = (version) => ({ spec: { module: { name: "cart", version, url: "https://example.com/canary.jar" } } });
const time = (second) => new Date(Date.UTC(2026, 0, 1, 0, 0, second)).toISOString().replace(".000", "");

/**
 * The stored versions of a ModuleDeployment, as watch events, from a script with one step for each. A step holds any
 * of: `progress/batchProgress`; `+P` or `+A` to log a launch or the end; `batch=`, `N=`, `D=` and `gray=` for the status;
 * `replicas=`, `version=` and `confirm=` for the spec; `deleting`; `DELETED`.
 */
export function history(...steps) {
  const now = { replicas: 4, version: "1", batch: 1, log: [], moved: 0 };
  return steps.flat().map((step, second) => {
    for (const word of step.split(" ")) {
      const [key, value] = word.split("=");
      if (value) now[key] = key === "version" ? value : Number(value);
      else if (word.includes("/")) [now.progress, now.batchProgress] = word.split("/").map((it) => it || undefined);
      else if (word.startsWith("+"))
        now.log = [...now.log, { type: word === "+P" ? "Progressing" : "Available", status: "True" }].slice(-10);
      else now[word] = true;
      if (word.startsWith("+") || word === "Executing/") now.moved = second;
    }
    const releaseStatus = {
      progress: now.progress,
      batchProgress: now.batchProgress,
      currentBatch: now.batch,
      realBatchCount: now.N || undefined,
      originalDeltaReplicas: now.D || undefined,
      lastTransitionTime: time(now.moved),
      nextReconcileTime: now.gray ? time(now.gray) : undefined,
    };
    const object = {
      apiVersion: API,
      kind: "ModuleDeployment",
      metadata: { name: "cart", namespace: "shop", uid: "u1", deletionTimestamp: now.deleting && time(0) },
      spec: { replicas: now.replicas || undefined, confirmBatchNum: now.confirm ?? 0, template: template(now.version) },
      status: now.progress && { conditions: now.log, releaseStatus },
    };
    return { type: now.DELETED ? "DELETED" : "MODIFIED", object };
  });
}

const TWO_BATCHES = [
  "Executing/Executing +P",
  "Executing/Completed",
  "Executing/Executing +P",
  "Completed/Executing +A",
  "Completed/Completed",
];
const PLAIN = ["new", "Executing/ N=2 D=4", ...TWO_BATCHES];

/** What the controller does in each kind of release. */
export const SEQUENCES = {
  plain: PLAIN,
  beta: [
    "new",
    "Executing/ N=3 D=4",
    ...[1, 2].flatMap((batch) => [
      "WaitingForConfirmation/Executing +P",
      "Paused/Executing",
      "Paused/Completed",
      `confirm=${batch}`,
      `Executing/Completed batch=${batch + 1}`,
    ]),
    "Executing/Executing +P",
    "Completed/Executing +A",
    "confirm=0",
    "Completed/Completed",
  ],
  gray: [
    "new",
    "Executing/ N=2 D=4",
    "Paused/Executing +P gray=60",
    "Paused/Completed",
    "confirm=1",
    "Executing/Completed batch=2",
    ...TWO_BATCHES.slice(2),
  ],
  upgrade: [...PLAIN, "version=2", "Executing/", ...TWO_BATCHES],
  scaleDown: [...PLAIN, "replicas=2", "Init/Completed", "Executing/Completed D=-2", ...TWO_BATCHES],
  deletion: [
    ...PLAIN,
    "deleting",
    "Terminating/Completed",
    "replicas=0",
    "Executing/Completed D=-4",
    ...TWO_BATCHES.slice(0, 4),
    "Terminating/Executing",
    "DELETED",
  ],
  nothingToDo: ["replicas=0", "Executing/", "Completed/ +A"],
};

const owned = (kind, name, labels) => ({
  apiVersion: API,
  kind,
  metadata: { name, namespace: "shop", labels: { "koupleless.io/module-deployment": "cart", ...labels } },
});

export const replicaSet = (replicas, availableReplicas, version = "1") => ({
  ...owned("ModuleReplicaSet", `cart-replicas-${version}`),
  spec: { replicas, template: template(version) },
  status: { currentReplicas: replicas, availableReplicas },
});

export const module = (name, status, labels, version = "1") => ({
  ...owned("Module", name, labels),
  ...template(version),
  status: { status },
});

/** What keeps pods running. The rules are those of cli-utils' kstatus, where a comment does not say otherwise. */

import { plural } from "../../core/text.js";
import { explain } from "../api.js";
import type { Annotations } from "../object-schema.js";
import { conditionWith, containerStatusesOf, type KubeObject, unseenGeneration } from "../objects.js";
import { ownedBy, type Surroundings } from "../surroundings.js";
import type { Health, Kind, Standing, TemplateRevision } from "./kind.js";
import { always, failed, POD, READY, served, shortOf, waiting } from "./kind.js";

export const JOB = { group: "batch", kind: "Job" };
export const REPLICA_SET = { group: "apps", kind: "ReplicaSet" };
const REVISION = served("apps", "ControllerRevision");
const CONTROLLER = served("", "ReplicationController");
const NO_DEADLINE = 2 ** 31 - 1;

export function podsOwnedBy(owner: KubeObject | undefined, around: Surroundings): readonly KubeObject[] {
  return owner ? ownedBy(owner, POD, around) : [];
}

/** The start of the entry for a workload that every cluster has. Unless it says more, it makes its pods itself. */
function workload(group: string, kind: string): Kind {
  return { ...served(group, kind), owns: [POD], isListed: always, podsOf: podsOwnedBy };
}

/** A manifest with no replicas leaves them to an autoscaler. */
const wantOf = ({ spec, status }: KubeObject): number => spec.replicas ?? (status.replicas || 1);
const isOnDelete = ({ spec }: KubeObject): boolean => spec.updateStrategy?.type === "OnDelete";

function surplusOf(object: KubeObject): Health | undefined {
  const surplus = object.status.replicas - wantOf(object);
  return surplus > 0 ? waiting(`Pending termination: ${surplus}`) : undefined;
}

/** For a workload that replaces no pods by itself, and whose pods are ready. */
function withOldPods(updated: number, want: number, why: string): Standing | undefined {
  const caveat = `${why}, so its new template runs in only ${updated} of ${plural(want, "pod")}`;
  return updated < want ? { ...READY, caveat } : undefined;
}

const revisionOf = ({ metadata }: KubeObject) => metadata.annotations?.["deployment.kubernetes.io/revision"];

/** A StatefulSet labels its pods with their revision's name, and a DaemonSet with the hash that ends it. */
function controllerRevisions(owner: KubeObject, around: Surroundings): TemplateRevision[] {
  const hashes = podsOwnedBy(owner, around)
    .filter((it) => !it.metadata.deletionTimestamp && conditionWith(it, "Ready", "True"))
    .flatMap(({ metadata }) => metadata.labels?.["controller-revision-hash"] ?? []);
  return ownedBy(owner, REVISION, around).map((record) => ({
    number: record.revision ?? 0,
    record,
    readyPods: hashes.filter((it) => record.metadata.name.endsWith(it)).length,
  }));
}

/** For a workload that keeps a ReplicaSet for each template, and numbers them in an annotation. */
export function keepsReplicaSets(annotation: keyof Annotations, presentOf: Kind["makerOf"]): Partial<Kind> {
  const historyOf: Kind["historyOf"] = (owner, around) =>
    ownedBy(owner, REPLICA_SET, around).map((record) => ({
      number: Number(record.metadata.annotations?.[annotation]) || 0,
      record,
      readyPods: record.status.readyReplicas,
    }));
  return { owns: [REPLICA_SET, POD], isListed: always, makerOf: presentOf, revisionOf: presentOf, historyOf };
}

function currentReplicaSet(deployment: KubeObject, around: Surroundings): KubeObject | undefined {
  return ownedBy(deployment, REPLICA_SET, around).find((it) => revisionOf(it) === revisionOf(deployment));
}

const deployment: Kind = {
  ...served("apps", "Deployment"),
  ...keepsReplicaSets("deployment.kubernetes.io/revision", currentReplicaSet),
  podsOf: (object, around) =>
    object.spec.paused
      ? ownedBy(object, REPLICA_SET, around).flatMap((it) => podsOwnedBy(it, around))
      : podsOwnedBy(currentReplicaSet(object, around), around),
  health(object) {
    const { status, spec } = object;
    const want = wantOf(object);
    if (spec.paused) {
      const message = `It is paused, with ${status.availableReplicas} of ${plural(want, "pod")} available`;
      if (status.availableReplicas < want) return waiting(message, "DeploymentPaused");
      return withOldPods(status.updatedReplicas, want, "is paused");
    }
    const progressing = conditionWith(object, "Progressing");
    if (progressing?.reason === "ProgressDeadlineExceeded")
      return failed("Progress deadline exceeded", progressing.reason);
    const rolledOut =
      spec.progressDeadlineSeconds === NO_DEADLINE ||
      conditionWith(object, "Progressing", "True")?.reason === "NewReplicaSetAvailable";
    return (
      shortOf(want, { Replicas: status.replicas, Updated: status.updatedReplicas }) ??
      surplusOf(object) ??
      shortOf(status.updatedReplicas, { Available: status.availableReplicas }) ??
      shortOf(want, { Ready: status.readyReplicas }) ??
      (rolledOut && conditionWith(object, "Available", "True") ? undefined : waiting("Not yet available"))
    );
  },
};

/** It replaces nothing while any pod is unready, so its old pods count too. */
const statefulSet: Kind = {
  ...workload("apps", "StatefulSet"),
  revisionOf: (object, around) =>
    ownedBy(object, REVISION, around).find(({ metadata }) => metadata.name === object.status.updateRevision),
  historyOf: controllerRevisions,
  health(object) {
    const { status, spec } = object;
    const want = wantOf(object);
    // Only this count honours `minReadySeconds`. Clusters too old for that setting do not have it.
    const Available = spec.minReadySeconds ? status.availableReplicas : want;
    const unready =
      shortOf(want, { Replicas: status.replicas, Ready: status.readyReplicas, Available }) ?? surplusOf(object);
    if (unready) return unready;
    if (isOnDelete(object)) return withOldPods(status.updatedReplicas, want, "is updated OnDelete");
    const partition = spec.updateStrategy?.rollingUpdate?.partition;
    if (partition !== undefined) {
      const behind = shortOf(want - partition, { Updated: status.updatedReplicas });
      return behind ?? withOldPods(status.updatedReplicas, want, `has a partition of ${partition}`);
    }
    const isCurrent = status.currentRevision === status.updateRevision;
    return (
      shortOf(want, { Current: status.currentReplicas }) ?? (isCurrent ? READY : waiting("Revision not yet current"))
    );
  },
};

const daemonSet: Kind = {
  ...workload("apps", "DaemonSet"),
  revisionOf: (object, around) => controllerRevisions(object, around).sort((a, b) => b.number - a.number)[0]?.record,
  historyOf: controllerRevisions,
  podsOf(object, around) {
    const current = !isOnDelete(object) && object.metadata.annotations?.["deprecated.daemonset.template.generation"];
    const pods = podsOwnedBy(object, around);
    return current ? pods.filter((it) => it.metadata.labels?.["pod-template-generation"] === current) : pods;
  },
  health(object) {
    const { observedGeneration, desiredNumberScheduled: want, ...status } = object.status;
    if (observedGeneration === undefined || want === undefined) return waiting("Not yet seen by its controller");
    if (want === 0) return { ...READY, caveat: "matches no node, so it runs no pod" };
    const updated = status.updatedNumberScheduled;
    const { currentNumberScheduled: Scheduled, numberAvailable: Available, numberReady: Ready } = status;
    const unready = shortOf(want, { Scheduled, Updated: isOnDelete(object) ? want : updated, Available, Ready });
    return unready ?? withOldPods(updated, want, "is updated OnDelete");
  },
};

const replicaSet: Kind = {
  ...workload("apps", "ReplicaSet"),
  health(object) {
    const failure = conditionWith(object, "ReplicaFailure", "True");
    const { fullyLabeledReplicas: Labelled, availableReplicas: Available, readyReplicas: Ready } = object.status;
    if (failure) return waiting(explain(failure), failure.reason);
    return shortOf(wantOf(object), { Labelled, Available, Ready }) ?? surplusOf(object);
  },
};

function currentController(config: KubeObject, around: Surroundings): KubeObject | undefined {
  const name = `${config.metadata.name}-${config.status.latestVersion}`;
  return ownedBy(config, CONTROLLER, around).find(({ metadata }) => metadata.name === name);
}

/** OpenShift's, by the rule of `oc rollout status`. */
const deploymentConfig: Kind = {
  group: "apps.openshift.io",
  kind: "DeploymentConfig",
  owns: [CONTROLLER, POD],
  isListed: always,
  makerOf: currentController,
  podsOf: (object, around) => podsOwnedBy(currentController(object, around), around),
  health(object) {
    const progressing = conditionWith(object, "Progressing");
    const reason = progressing?.reason ?? "";
    if (progressing && /^(?:ProgressDeadlineExceeded|RolloutCancelled|DeploymentConfigPaused)$/.test(reason))
      return failed(explain(progressing), reason);
    const unready = shortOf(wantOf(object), { Available: object.status.availableReplicas });
    return reason === "NewReplicationControllerAvailable" ? unready : (unready ?? waiting("Not yet rolled out"));
  },
};

/** A pod stays ready on its old resources. The kubelet tries a deferred resize again, but not an infeasible one. */
function resizeOf(pod: KubeObject): Health | undefined {
  const resize = conditionWith(pod, "PodResizePending", "True") ?? conditionWith(pod, "PodResizeInProgress", "True");
  return resize && (resize.reason === "Infeasible" ? failed : waiting)(`Resize: ${explain(resize)}`, resize.reason);
}

const pod: Kind = {
  ...served("", "Pod"),
  isListed: always,
  podsOf: (object) => [object],
  // Only the kubelet of a running pod keeps its generation up to date.
  stale: (object) => (object.status.phase === "Running" ? unseenGeneration(object) : undefined),
  // kstatus gives a pod up at its first back-off, though one restart is normal, and calls a failed one Current.
  health(object) {
    const { phase = "Pending", reason } = object.status;
    if (phase === "Succeeded") return undefined;
    if (phase === "Running" && conditionWith(object, "Ready", "True")) return resizeOf(object);
    if (phase === "Failed") return failed("Pod failed", reason);
    const [waitsFor] = containerStatusesOf(object).flatMap(({ state }) => state.waiting?.reason ?? []);
    const word = waitsFor ?? conditionWith(object, "PodScheduled", "False")?.reason ?? phase;
    return waiting(word, word);
  },
};

/** Kueue keeps what it queues suspended, and resumes it once there is room. */
export function queued({ metadata, spec }: KubeObject): Health | undefined {
  const queue = spec.suspend && metadata.labels?.["kueue.x-k8s.io/queue-name"];
  return queue ? waiting(`It waits to be admitted from the queue ${queue}`, "Queued") : undefined;
}

const job: Kind = {
  ...workload("batch", "Job"),
  runsToEnd: true,
  // A Job that gives up deletes its running pods, so deleted ones count too: they say why.
  podsOf(object, around) {
    const { uid, namespace } = object.metadata;
    return [...podsOwnedBy(object, around), ...(around.objects(POD, namespace)?.goneUnder(uid) ?? [])];
  },
  // kstatus calls a Job Current once it has started.
  health(object) {
    const failure = conditionWith(object, "Failed", "True");
    if (failure) return failed(explain(failure), failure.reason);
    if (conditionWith(object, "Complete", "True")) return { ...READY, message: "Job completed" };
    if (!object.spec.suspend) return waiting("Job not yet complete");
    return queued(object) ?? { ...READY, reason: "Suspended", caveat: "is suspended, so it has not run" };
  },
};

export const WORKLOADS: readonly Kind[] = [
  deployment,
  statefulSet,
  daemonSet,
  replicaSet,
  { ...replicaSet, ...CONTROLLER },
  deploymentConfig,
  job,
  { group: "batch", kind: "CronJob", owns: [job, POD] },
  pod,
  REVISION,
];

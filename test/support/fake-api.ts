import { defer, filter, map, merge, of, Subject, throwError } from "rxjs";
import { ApiError } from "../../src/io/kubernetes/connection.js";

export const stamp = () => new Date().toISOString().replace(/\.\d+/, "");

/** The kinds that must be discovered. */
const SETTINGS = ["ConfigMap", "Secret"].map((kind) => ({
  kind,
  name: `${kind.toLowerCase()}s`,
  namespaced: true,
  verbs: ["list"],
}));

/** An API server in memory, for tests in virtual time. It serves Kubernetes' own kinds, in one namespace. */
export function fakeApi() {
  const objects = new Map();
  const news = new Subject();
  const cuts = new Subject();
  const pluralOf = ({ kind }) => `${kind.toLowerCase()}s`.replace("classs", "classes");
  const pluralIn = (path) => /(\w+)\?/.exec(path)[1];

  const api = {
    lists: [],
    /** While it is set, watches stay open and tell nothing. */
    silent: false,
    /** Gives the status code with which a kind is refused, if it is. */
    refusal: (_plural) => undefined,
    put(object) {
      objects.set(`${object.kind}/${object.metadata.name}`, object);
      news.next({ type: "MODIFIED", object });
    },
    remove(object) {
      objects.delete(`${object.kind}/${object.metadata.name}`);
      news.next({ type: "DELETED", object });
    },
    dropWatches: () => cuts.next(),
    connection: {
      skew: () => 0,
      text: (path) =>
        defer(() => {
          if (path === "/api") return of(JSON.stringify({ versions: ["v1"] }));
          if (path === "/api/v1") return of(JSON.stringify({ resources: SETTINGS }));
          const plural = pluralIn(path);
          api.lists.push(plural);
          const code = api.refusal(plural);
          if (code) return throwError(() => new ApiError(code, `refused with ${code}`));
          return of(
            JSON.stringify({ metadata: {}, items: [...objects.values()].filter((it) => pluralOf(it) === plural) }),
          );
        }),
      stream: (path) =>
        merge(
          news.pipe(
            filter(({ object }) => !api.silent && pluralOf(object) === pluralIn(path)),
            map((event) => new TextEncoder().encode(`${JSON.stringify(event)}\n`)),
          ),
          cuts.pipe(
            map(() => {
              throw new Error("the connection was lost");
            }),
          ),
        ),
    },
  };
  return api;
}

const metadataOf = (name, owner, more) => ({
  ...{ name, namespace: "shop", uid: `uid-${name}`, creationTimestamp: stamp() },
  ownerReferences: owner ? [{ kind: owner.kind, name: owner.metadata.name, uid: owner.metadata.uid }] : [],
  ...more,
});

/** A Deployment `web`, its ReplicaSet and its pod, as their controllers would write them now. */
export function web({
  image = "app:2",
  revision = 2,
  ready = false,
  probe = true,
  replicas = 1,
  spec,
  container,
} = {}) {
  const template = { spec: { containers: [{ name: "app", image, ...(probe && { readinessProbe: {} }) }] } };
  const annotations = { "deployment.kubernetes.io/revision": `${revision}` };
  const count = ready ? replicas : 0;
  const deployment = {
    kind: "Deployment",
    metadata: metadataOf("web", null, { annotations, generation: revision }),
    spec: { replicas, template, ...spec },
    status: {
      ...{ observedGeneration: revision, replicas, updatedReplicas: replicas },
      ...{ readyReplicas: count, availableReplicas: count },
      conditions: [
        { type: "Available", status: "True" },
        { type: "Progressing", status: "True", reason: ready ? "NewReplicaSetAvailable" : "ReplicaSetUpdated" },
      ],
    },
  };
  const name = `web-${image.replace(":", "")}`;
  const replicaSet = {
    kind: "ReplicaSet",
    metadata: metadataOf(name, deployment, { annotations }),
    spec: { template },
  };
  const pod = {
    kind: "Pod",
    metadata: metadataOf(`${name}-a`, replicaSet),
    spec: template.spec,
    status: {
      phase: "Running",
      conditions: [
        { type: "Ready", status: ready ? "True" : "False", reason: "ContainersNotReady", lastTransitionTime: stamp() },
      ],
      containerStatuses: [
        { name: "app", ready, restartCount: 0, state: { running: { startedAt: stamp() } }, ...container },
      ],
    },
  };
  return [deployment, replicaSet, pod];
}

export const job = (type, spec) => ({
  kind: "Job",
  metadata: metadataOf("migrate"),
  spec: { ...spec },
  status: {
    conditions: type ? [{ type, status: "True", reason: type === "Failed" ? "BackoffLimitExceeded" : type }] : [],
  },
});

export const eventOn = ({ kind, metadata: { name, uid } }, type, reason) => ({
  kind: "Event",
  metadata: metadataOf(`${name}.${reason}`),
  involvedObject: { kind, name, uid },
  ...{ type, reason, message: `it said ${reason}`, lastTimestamp: stamp() },
});

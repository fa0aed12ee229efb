/** Builders of Maestro's messages. A UID's object is a Deployment of the same name in `shop`. */

export const READY = {
  replicas: 2,
  updatedReplicas: 2,
  readyReplicas: 2,
  availableReplicas: 2,
  conditions: [
    { type: "Available", status: "True" },
    { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
  ],
};
export const STARTING = { ...READY, availableReplicas: 1 };

export const manifest = (name, metadata) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name, namespace: "shop", annotations: { secret: "canary" }, ...metadata },
  spec: { replicas: 2, password: "canary" },
});

const message = (uid, leaf, payload) => ({ topic: `v1/edge-1/${uid}/${leaf}`, payload: JSON.stringify(payload) });

export const content = (uid, resourceGenerationID, content = manifest(uid)) =>
  message(uid, "content", { sentTimestamp: 0, resourceGenerationID, content });
export const deletion = (uid, generation) =>
  content(uid, generation, manifest(uid, { deletionTimestamp: "2026-01-01T00:00:00Z" }));

const answer = (uid, resourceGenerationID, condition, contentStatus, { at = 0, ...rest } = {}) =>
  message(uid, "status", {
    sentTimestamp: 1_700_000_000 + at,
    resourceGenerationID,
    reconcileStatus: { ...rest, conditions: [{ lastTransitionTime: null, ...condition }] },
    contentStatus,
  });
export const reconciled = (uid, generation, live = READY, more = {}) =>
  answer(uid, generation, { type: "Reconciled", status: "True" }, live, more);
export const rejected = (uid, generation) =>
  answer(uid, generation, { type: "Reconciled", status: "False", reason: "CreateFailed", message: "quota" }, null);
export const deleted = (uid, generation, status = "True") => answer(uid, generation, { type: "Deleted", status }, null);

const cloudEvent = (side, action, version, data, more) => ({
  topic: `sources/maestro/consumers/edge-1/${side === "spec" ? "source" : "agent"}events`,
  payload: data ? JSON.stringify(data) : "",
  properties: {
    "ce-type": `io.open-cluster-management.works.v1alpha1.manifestbundles.${side}.${action}`,
    "ce-clustername": "edge-1",
    "ce-resourceid": "b42",
    "ce-resourceversion": String(version),
    ...more,
  },
});

/** A Deployment with status feedback, and a Secret without. */
export const bundle = (version, action = version === 1 ? "create_request" : "update_request") =>
  cloudEvent("spec", action, version, {
    manifests: [
      manifest("web"),
      { apiVersion: "v1", kind: "Secret", metadata: { name: "web", namespace: "shop" }, stringData: { a: "canary" } },
    ],
    manifestConfigs: [
      {
        resourceIdentifier: { group: "apps", resource: "deployments", name: "web", namespace: "shop" },
        feedbackRules: [{ type: "JSONPaths", jsonPaths: [{ name: "live", path: ".status" }] }],
      },
    ],
  });
export const bundleDeletion = (version) =>
  cloudEvent("spec", "delete_request", version, undefined, { "ce-deletiontimestamp": "2026-01-01T00:00:00Z" });

export function bundleStatus(
  version,
  { live = READY, observedGeneration = version, sequence = 0n, secretApplied = "True", also = [] } = {},
) {
  const conditions = (applied) => [
    { type: "Applied", status: applied, message: "forbidden" },
    { type: "Available", status: applied },
  ];
  const values = [{ name: "live", fieldValue: { type: "JsonRaw", jsonRaw: JSON.stringify(live) } }];
  const data = {
    conditions: [...conditions(secretApplied), ...also.map((type) => ({ type, status: "True" }))].map((it) => ({
      ...it,
      observedGeneration,
    })),
    resourceStatus: [
      { resourceMeta: { ordinal: 0 }, conditions: conditions("True"), statusFeedback: { values } },
      { resourceMeta: { ordinal: 1 }, conditions: conditions(secretApplied), statusFeedback: {} },
    ],
  };
  return cloudEvent("status", "update_request", version, data, {
    "ce-sequenceid": String(2008101234567090176n + sequence),
  });
}

import * as z from "zod";
import { looseTime } from "../../kube/api.js";

// Go leaves zero values out, so nearly everything is optional. The CRDs have no enums for phases and policies, and an
// unknown one must not make an object unreadable, so those are plain strings.

const int = z.int().optional();
const text = z.string().optional();
const flag = z.boolean().optional();
const labels = z.record(z.string(), z.string()).nullish();

const objectMeta = z.object({
  name: text,
  namespace: text,
  uid: text,
  resourceVersion: text,
  generation: int,
  creationTimestamp: looseTime,
  deletionTimestamp: z.string().nullish(),
  labels,
  annotations: labels,
  finalizers: z.array(z.string()).nullish(),
});

const expression = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).nullish() });
const selector = z.object({ matchLabels: labels, matchExpressions: z.array(expression).nullish() });

const moduleSpec = z.object({
  selector: selector.optional(),
  module: z.object({ name: z.string(), version: z.string(), url: text, type: text, md5: text }),
  upgradePolicy: text,
});
const templateSpec = z.object({ metadata: objectMeta.optional(), spec: moduleSpec.optional() });

const port = z.union([z.int(), z.string()]);
const operationStrategy = z.object({
  needConfirm: flag,
  useBeta: flag,
  batchCount: int,
  maxUnavailable: int,
  grayTimeBetweenBatchSeconds: int,
  upgradePolicy: text,
  serviceStrategy: z.object({ enableModuleService: flag, port: int, targetPort: port.optional() }).optional(),
});

const rollout = {
  replicas: int,
  template: templateSpec.optional(),
  minReadySeconds: int,
  operationStrategy: operationStrategy.optional(),
  schedulingStrategy: z.object({ schedulingPolicy: text }).optional(),
};

const condition = z.object({ type: text, status: text, last_transition_time: looseTime, reason: text, message: text });
const replicaStatus = {
  replicas: int,
  availableReplicas: int,
  readyReplicas: int,
  unavailableReplicas: int,
  updatedReplicas: int,
  upgradingReplicas: int,
  updatedReadyReplicas: int,
  updatedAvailableReplicas: int,
  collisionCount: z.int().nullish(),
  observedGeneration: int,
  conditions: z.array(condition).nullish(),
};

const releaseStatus = z.object({
  updateRevision: text,
  currentBatch: int,
  realBatchCount: int,
  originalDeltaReplicas: int,
  progress: text,
  batchProgress: text,
  lastTransitionTime: looseTime,
  nextReconcileTime: looseTime,
});

const head = <Kind extends string>(kind: Kind) => ({
  apiVersion: text,
  kind: z.literal(kind).optional(),
  metadata: objectMeta.extend({ name: z.string().min(1) }),
});

/** A `koupleless.io/v1alpha1` ModuleDeployment. */
export const moduleDeploymentSchema = z.object({
  ...head("ModuleDeployment"),
  spec: z
    .object({
      ...rollout,
      baseDeploymentName: text,
      revisionHistoryLimit: int,
      progressDeadlineSeconds: int,
      confirmBatchNum: int,
    })
    .optional(),
  status: z.object({ ...replicaStatus, releaseStatus: releaseStatus.nullish() }).nullish(),
});

/** A `koupleless.io/v1alpha1` ModuleReplicaSet. */
export const moduleReplicaSetSchema = z.object({
  ...head("ModuleReplicaSet"),
  spec: z.object({ ...rollout, selector: selector.optional() }).optional(),
  status: z.object({ ...replicaStatus, currentReplicas: int }).nullish(),
});

/** A `koupleless.io/v1alpha1` Module. */
export const moduleSchema = z.object({
  ...head("Module"),
  spec: moduleSpec.optional(),
  status: z.object({ status: text, last_transition_time: looseTime }).nullish(),
});

/** A `koupleless.io/v1alpha1` ModuleTemplate. */
export const moduleTemplateSchema = z.object({ ...head("ModuleTemplate"), template: templateSpec.optional() });

function listOf<Item extends z.ZodType>(itemKind: string, item: Item) {
  const metadata = z.object({ resourceVersion: text, continue: text }).optional();
  // kubectl calls every list a List.
  const kind = z.enum([`${itemKind}List`, "List"]).optional();
  return z.object({ apiVersion: text, kind, metadata, items: z.array(item) });
}

/** A list of {@link ModuleDeployment}. */
export const moduleDeploymentListSchema = listOf("ModuleDeployment", moduleDeploymentSchema);
/** A list of {@link ModuleReplicaSet}. */
export const moduleReplicaSetListSchema = listOf("ModuleReplicaSet", moduleReplicaSetSchema);
/** A list of {@link Module}. */
export const moduleListSchema = listOf("Module", moduleSchema);
/** A list of {@link ModuleTemplate}. */
export const moduleTemplateListSchema = listOf("ModuleTemplate", moduleTemplateSchema);

/** See {@link moduleDeploymentSchema}. */
export type ModuleDeployment = z.infer<typeof moduleDeploymentSchema>;
/** See {@link moduleReplicaSetSchema}. */
export type ModuleReplicaSet = z.infer<typeof moduleReplicaSetSchema>;
/** See {@link moduleSchema}. */
export type Module = z.infer<typeof moduleSchema>;
/** See {@link moduleTemplateSchema}. */
export type ModuleTemplate = z.infer<typeof moduleTemplateSchema>;

/** Only what health and causes are judged by is kept of a built-in object. That leaves out data, variables' values and most annotations. */

import * as z from "zod";
import { conditionSchema, loose, looseTime } from "./api.js";

const text = loose(z.string());
const number = loose(z.number());
const count = z.number().catch(0);
const flag = loose(z.boolean());
const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> => z.array(item).catch([]).default([]);
const labels = loose(z.record(z.string(), z.string()));
const isGiven = z.unknown().optional().transform(Boolean);

/** Of the fields that a manager owns, only whether any is in the spec, or in the data of a ConfigMap or a Secret. */
const ownsSpec = z
  .unknown()
  .optional()
  .transform((fields) => !fields || ["f:spec", "f:data", "f:binaryData"].some((it) => it in Object(fields)));

const metadataSchema = z.object({
  name: z.string().catch(""),
  namespace: text,
  uid: z.string().catch(""),
  generation: number,
  creationTimestamp: looseTime,
  deletionTimestamp: looseTime,
  finalizers: listOf(z.string()),
  ownerReferences: listOf(z.object({ uid: z.string(), kind: text, name: text })),
  labels,
  annotations: loose(
    z.object({
      "deployment.kubernetes.io/revision": text,
      "rollout.argoproj.io/revision": text,
      "deprecated.daemonset.template.generation": text,
      "meta.helm.sh/release-name": text,
      "config.k8s.io/owning-inventory": text,
      "argocd.argoproj.io/tracking-id": text,
      "kube-progress/wait": text,
    }),
  ),
  managedFields: listOf(z.object({ time: looseTime, subresource: text, manager: text, fieldsV1: ownsSpec })),
});

/** The name of the ConfigMap or Secret that a pod refers to. */
const reference = loose(z.object({ name: text, secretName: text }).transform((it) => it.name ?? it.secretName));
const mounted = { configMap: reference, secret: reference };
const variableSchema = z.object({
  valueFrom: loose(z.object({ configMapKeyRef: reference, secretKeyRef: reference })),
});

const containerSchema = z.object({
  name: z.string(),
  image: text,
  /** `Always` makes an init container a sidecar. */
  restartPolicy: text,
  resources: loose(z.object({ limits: loose(z.object({ memory: text })) })),
  readinessProbe: isGiven,
  startupProbe: isGiven,
  env: loose(z.array(variableSchema).transform((all) => all.filter(({ valueFrom }) => valueFrom))),
  envFrom: loose(z.array(z.object({ configMapRef: reference, secretRef: reference }))),
  volumeMounts: loose(z.array(z.object({ name: text, subPath: isGiven }))),
});

const podSpecSchema = z.object({
  restartPolicy: text,
  nodeName: text,
  containers: loose(z.array(containerSchema)),
  initContainers: loose(z.array(containerSchema)),
  readinessGates: loose(z.array(z.object({ conditionType: z.string() }))),
  volumes: loose(
    z.array(
      z.object({
        name: text,
        ephemeral: isGiven,
        persistentVolumeClaim: loose(z.object({ claimName: z.string() })),
        ...mounted,
        projected: loose(z.object({ sources: listOf(z.object(mounted)) })),
      }),
    ),
  ),
});

const backend = loose(
  z.object({ service: loose(z.object({ name: z.string(), port: loose(z.object({ name: text })) })) }),
);

const specSchema = z.object({
  ...podSpecSchema.shape,
  template: loose(z.object({ metadata: loose(z.object({ labels })), spec: loose(podSpecSchema) })),
  replicas: number,
  progressDeadlineSeconds: number,
  minReadySeconds: number,
  paused: flag,
  suspend: flag,
  podManagementPolicy: text,
  updateStrategy: loose(z.object({ type: text, rollingUpdate: loose(z.object({ partition: number })) })),
  type: text,
  storageClassName: text,
  /** Of a Service, an Ingress and an autoscaler: what they point at. */
  selector: labels,
  defaultBackend: backend,
  rules: loose(z.array(z.object({ http: loose(z.object({ paths: listOf(z.object({ backend })) })) }))),
  scaleTargetRef: loose(z.object({ apiVersion: text, kind: z.string(), name: z.string() })),
  /** A Namespace has some here too. */
  finalizers: loose(z.array(z.string())),
});

const endSchema = z.object({ exitCode: count, reason: text, message: text, finishedAt: looseTime });
const stateSchema = z.object({
  waiting: loose(z.object({ reason: text, message: text })),
  running: loose(z.object({ startedAt: looseTime })),
  terminated: loose(endSchema),
});

const containerStatusSchema = z.object({
  name: z.string().catch(""),
  ready: z.boolean().catch(false),
  restartCount: count,
  state: stateSchema.catch({}),
  lastState: stateSchema.catch({}),
});

const statusSchema = z.object({
  conditions: loose(z.array(conditionSchema)),
  // Argo Rollouts writes it as a string.
  observedGeneration: loose(z.union([z.number(), z.string().regex(/^\d+$/).transform(Number)])),
  phase: text,
  reason: text,
  message: text,
  replicas: count,
  updatedReplicas: count,
  readyReplicas: count,
  availableReplicas: count,
  currentReplicas: count,
  fullyLabeledReplicas: count,
  currentRevision: text,
  updateRevision: text,
  latestVersion: number,
  desiredNumberScheduled: number,
  currentNumberScheduled: count,
  updatedNumberScheduled: count,
  numberAvailable: count,
  numberReady: count,
  containerStatuses: loose(z.array(containerStatusSchema)),
  initContainerStatuses: loose(z.array(containerStatusSchema)),
  loadBalancer: loose(z.object({ ingress: loose(z.array(z.unknown())) })),
});

/** A part that is missing, or is no object, counts as empty. */
const part = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((it) => (typeof it === "object" && it && !Array.isArray(it) ? it : {}), schema);

const objectSchema = z.object({
  metadata: part(metadataSchema),
  spec: part(specSchema),
  status: part(statusSchema),
  /** Of a StorageClass. */
  volumeBindingMode: text,
  /** Of a ControllerRevision. */
  revision: number,
});

export type KeptFields = z.infer<typeof objectSchema>;
export type Annotations = NonNullable<KeptFields["metadata"]["annotations"]>;
export type Spec = z.infer<typeof specSchema>;
export type Container = z.infer<typeof containerSchema>;
export type ContainerStatus = z.infer<typeof containerStatusSchema>;
export type ContainerEnd = z.infer<typeof endSchema>;

export function readKeptFields(object: object): KeptFields {
  return objectSchema.parse(object);
}

export function readSpec(spec: unknown): Spec {
  return part(specSchema).parse(spec);
}

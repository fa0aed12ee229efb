/** Only what health and causes are judged by is kept of a built-in object. That leaves out data, variables' values and most annotations. */

import * as z from "zod";
import { conditionSchema, loose, looseTime } from "./api.js";

export const text = loose(z.string());
export const number = loose(z.number());
const count = z.number().catch(0);
const flag = loose(z.boolean());
const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> => z.array(item).catch([]).default([]);
const labels = loose(z.record(z.string(), z.string()));
const given = z.unknown().optional();
const isGiven = given.transform(Boolean);
export const record = <Shape extends z.ZodRawShape>(shape: Shape) => loose(z.object(shape));
const records = <Shape extends z.ZodRawShape>(shape: Shape) => loose(z.array(z.object(shape)));

/** Of the fields that a manager owns, only whether any is in the spec, or in the data of a ConfigMap or a Secret. */
const ownsSpec = given.transform((all) => !all || Object.keys(all).some((it) => /^f:(?:spec|data|\w+Data)$/.test(it)));

export const metadataSchema = z.object({
  name: z.string().catch(""),
  /** `""` at cluster scope. */
  namespace: z.string().catch(""),
  uid: z.string().catch(""),
  generation: number,
  creationTimestamp: looseTime,
  deletionTimestamp: looseTime,
  finalizers: listOf(z.string()),
  ownerReferences: listOf(z.object({ uid: z.string(), kind: text, name: text })),
  labels,
  annotations: record({
    "deployment.kubernetes.io/revision": text,
    "rollout.argoproj.io/revision": text,
    "deprecated.daemonset.template.generation": text,
    "meta.helm.sh/release-name": text,
    "config.k8s.io/owning-inventory": text,
    "argocd.argoproj.io/tracking-id": text,
    "kube-progress/wait": text,
  }),
  managedFields: listOf(z.object({ time: looseTime, subresource: text, manager: text, fieldsV1: ownsSpec })),
});

/** The name of the ConfigMap or Secret that a pod refers to. */
const reference = loose(z.object({ name: text, secretName: text }).transform((it) => it.name ?? it.secretName));
const mounted = { configMap: reference, secret: reference };
const variableSchema = z.object({ valueFrom: record({ configMapKeyRef: reference, secretKeyRef: reference }) });

const containerSchema = z.object({
  name: z.string(),
  image: text,
  /** `Always` makes an init container a sidecar. */
  restartPolicy: text,
  resources: record({ limits: record({ memory: text }) }),
  readinessProbe: isGiven,
  startupProbe: isGiven,
  env: loose(z.array(variableSchema).transform((all) => all.filter(({ valueFrom }) => valueFrom))),
  envFrom: records({ configMapRef: reference, secretRef: reference }),
  volumeMounts: records({ name: text, subPath: isGiven }),
});

const podSpecSchema = z.object({
  restartPolicy: text,
  nodeName: text,
  containers: loose(z.array(containerSchema)),
  initContainers: loose(z.array(containerSchema)),
  readinessGates: records({ conditionType: z.string() }),
  volumes: records({
    name: text,
    ephemeral: isGiven,
    persistentVolumeClaim: record({ claimName: z.string() }),
    ...mounted,
    projected: record({ sources: listOf(z.object(mounted)) }),
  }),
});

const backend = record({ service: record({ name: z.string(), port: record({ name: text }) }) });

const specSchema = z.object({
  ...podSpecSchema.shape,
  template: record({ metadata: record({ labels }), spec: loose(podSpecSchema) }),
  replicas: number,
  progressDeadlineSeconds: number,
  minReadySeconds: number,
  paused: flag,
  suspend: flag,
  podManagementPolicy: text,
  updateStrategy: record({ type: text, rollingUpdate: record({ partition: number }) }),
  type: text,
  storageClassName: text,
  /** Of a Service, an Ingress and an autoscaler: what they point at. */
  selector: labels,
  defaultBackend: backend,
  rules: records({ http: record({ paths: listOf(z.object({ backend })) }) }),
  scaleTargetRef: record({ apiVersion: text, kind: z.string(), name: z.string() }),
  /** A Namespace has some here too. */
  finalizers: loose(z.array(z.string())),
});

const endSchema = z.object({ exitCode: count, reason: text, message: text, finishedAt: looseTime });
const stateSchema = z.object({
  waiting: record({ reason: text, message: text }),
  running: record({ startedAt: looseTime }),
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
  loadBalancer: record({ ingress: loose(z.array(z.unknown())) }),
});

/** A part that is missing, or is no object, counts as empty. */
const part = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((it) => (typeof it === "object" && it && !Array.isArray(it) ? it : {}), schema);

export const objectSchema = z.object({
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

/** Only what health and causes are judged by is kept of a built-in object. That leaves out data, env and most annotations. */

import * as z from "zod";
import { fingerprint } from "../core/text.js";
import { conditionSchema, loose, looseTime } from "./api.js";
import { labelOf, refOf } from "./identity.js";
import type { GroupKind } from "./names.js";
import { isBuiltIn } from "./names.js";

const text = loose(z.string());
const number = loose(z.number());
const count = z.number().catch(0);
const flag = loose(z.boolean());
const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> => z.array(item).catch([]).default([]);
const labels = loose(z.record(z.string(), z.string()));
const isGiven = z.unknown().optional().transform(Boolean);

const metadataSchema = z.object({
  name: z.string().catch(""),
  namespace: text,
  uid: z.string().catch(""),
  generation: number,
  creationTimestamp: looseTime,
  deletionTimestamp: looseTime,
  finalizers: listOf(z.string()),
  ownerReferences: listOf(z.object({ uid: z.string(), kind: text })),
  labels,
  annotations: loose(
    z.object({
      "deployment.kubernetes.io/revision": text,
      "deprecated.daemonset.template.generation": text,
      "meta.helm.sh/release-name": text,
      "config.k8s.io/owning-inventory": text,
      "argocd.argoproj.io/tracking-id": text,
      "kube-progress/wait": text,
    }),
  ),
  managedFields: listOf(z.object({ time: looseTime, subresource: text })),
});

const containerSchema = z.object({
  name: z.string(),
  image: text,
  /** `Always` makes an init container a sidecar. */
  restartPolicy: text,
  resources: loose(z.object({ limits: loose(z.object({ memory: text })) })),
  readinessProbe: isGiven,
  startupProbe: isGiven,
});

const podSpecSchema = z.object({
  restartPolicy: text,
  nodeName: text,
  containers: loose(z.array(containerSchema)),
  initContainers: loose(z.array(containerSchema)),
  readinessGates: loose(z.array(z.object({ conditionType: z.string() }))),
  volumes: loose(
    z.array(
      z.object({ name: text, ephemeral: isGiven, persistentVolumeClaim: loose(z.object({ claimName: z.string() })) }),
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

const eventSchema = z.object({
  metadata: z.object({
    name: z.string().catch(""),
    namespace: text,
    uid: z.string().catch(""),
    creationTimestamp: looseTime,
  }),
  involvedObject: z.object({ kind: text, name: text, uid: text, fieldPath: text }).catch({}),
  reason: z.string().catch(""),
  message: z.string().catch(""),
  // The kubelet's Events have the first three of these, and the scheduler's the others.
  source: loose(z.object({ component: text })),
  count: number,
  lastTimestamp: looseTime,
  reportingComponent: text,
  eventTime: looseTime,
  series: loose(z.object({ count: number, lastObservedTime: looseTime })),
});

export type Spec = z.infer<typeof specSchema>;
export type Container = z.infer<typeof containerSchema>;
export type ContainerStatus = z.infer<typeof containerStatusSchema>;
export type ContainerEnd = z.infer<typeof endSchema>;

/** A live object of any kind. */
export interface KubeObject extends z.infer<typeof objectSchema>, GroupKind {
  /** Fingerprints of its pod template, whole and without the metadata that a restart changes. */
  template?: { whole: number; pod: number };
  /** All of it, as it was written, for conventions and users' rules. */
  whole?: Readonly<Record<string, unknown>>;
  /** What earlier sightings of it have shown. */
  past?: Past;
}

/** One spec that an object has had. Its times are the server's, in milliseconds. */
export interface Version extends Pick<KubeObject, "template"> {
  uid: string;
  replicas: number | undefined;
  changedAt: number;
  seenAt: number;
}

export interface Past {
  /** Oldest first. The last is the present one. */
  versions: readonly Version[];
  /** Since when it has been seen as it is, neither turning ready or unready nor restarting. */
  unchangedSince: number;
  /** By container: its restarts from before the deploy, and how it last ended. */
  restartsBefore: Readonly<Record<string, number>>;
  lastEnds: Readonly<Record<string, ContainerEnd>>;
}

export interface KubeEvent
  extends Pick<z.infer<typeof eventSchema>, "metadata" | "involvedObject" | "reason" | "message"> {
  warning: boolean;
  /** Who wrote it. */
  component: string;
  count: number;
  /** When it last happened, in milliseconds. */
  time: number;
}

/**
 * The items of a list do not say their own kind. Never throws. A custom resource is also kept whole, and with
 * `keepWhole` so is anything else but a Secret.
 */
export function readObject(object: unknown, { group, kind }: GroupKind, keepWhole = false): KubeObject {
  const { metadata, status, volumeBindingMode, revision, data } = Object(object);
  const { spec } = Object(kind === "ControllerRevision" ? data : object);
  const read: KubeObject = {
    ...objectSchema.parse({ metadata, spec, status, volumeBindingMode, revision }),
    group,
    kind,
  };
  if (read.spec.template?.spec && isBuiltIn(group, kind))
    read.template = {
      whole: fingerprint(JSON.stringify(spec.template)),
      pod: fingerprint(JSON.stringify(spec.template.spec)),
    };
  if (keepWhole ? !isSecret(read) : !isBuiltIn(group, kind)) read.whole = withoutCopies(Object(object));
  return read;
}

export function isSecret({ group, kind }: GroupKind): boolean {
  return group === "" && kind.toLowerCase() === "secret";
}

/** Leaves out the two bulky parts that only repeat the rest. */
function withoutCopies(object: Record<string, unknown>): Record<string, unknown> {
  const { managedFields: _fields, ...metadata } = Object(object.metadata);
  const { "kubectl.kubernetes.io/last-applied-configuration": _applied, ...annotations } = Object(metadata.annotations);
  return { ...object, metadata: { ...metadata, ...(metadata.annotations && { annotations }) } };
}

export function readSpec(spec: unknown): Spec {
  return part(specSchema).parse(spec);
}

/** The few Normal Events that explain something. Most are a healthy pod's diary. */
const TELLING =
  /^(?:NotTriggerScaleUp|TriggeredScaleUp|FailedBinding|ExternalProvisioning|WaitForFirstConsumer|Completed|NodeNotReady)$/;

/** Undefined for one that explains nothing. */
export function readEvent(object: unknown): KubeEvent | undefined {
  const warning = Object(object).type === "Warning";
  const it = warning || TELLING.test(Object(object).reason) ? eventSchema.safeParse(object).data : undefined;
  if (!it) return undefined;
  const { metadata, involvedObject, reason, series } = it;
  return {
    ...{ metadata, involvedObject, reason, warning },
    message: it.message.replace(/^\(combined from similar events\): /, ""),
    component: it.source?.component || it.reportingComponent || "",
    count: series?.count ?? it.count ?? 1,
    time: millisOf(series?.lastObservedTime ?? it.lastTimestamp ?? it.eventTime ?? metadata.creationTimestamp),
  };
}

/** 0 for a time that is not given. */
export function millisOf(time: string | undefined): number {
  return Date.parse(time ?? "") || 0;
}

export function createdAt({ metadata }: KubeObject): number {
  return millisOf(metadata.creationTimestamp);
}

/** When its spec was last written, other than by scaling, in milliseconds, to the second. */
export function changedAt(object: KubeObject): number {
  const writes = object.metadata.managedFields.filter(({ subresource }) => !subresource);
  return Math.max(createdAt(object), ...writes.map(({ time }) => millisOf(time)));
}

/** When its status was last written, in milliseconds, to the second. 0 if that is not known. */
export function reportedAt({ metadata }: KubeObject): number {
  const writes = metadata.managedFields.filter(({ subresource }) => subresource === "status");
  return Math.max(0, ...writes.map(({ time }) => millisOf(time)));
}

/** Whether its controller has yet to see its latest spec. Its status and its pods are then those of the one before. */
export function isBehind({ metadata: { generation }, status: { observedGeneration }, kind }: KubeObject): boolean {
  // A pod's status has a generation only on newer clusters, and follows its spec in any case.
  return kind !== "Pod" && generation !== undefined && (observedGeneration ?? generation) < generation;
}

/** The main containers first: a sidecar is killed once they have ended, and its exit code then means nothing. */
export function containerStatusesOf({ status }: KubeObject): ContainerStatus[] {
  return [...(status.containerStatuses ?? []), ...(status.initContainerStatuses ?? [])];
}

/** The names of the claims that a pod mounts. That of an ephemeral volume is made up from the pod's and the volume's. */
export function claimsOf({ metadata, spec }: KubeObject): string[] {
  return (spec.volumes ?? []).flatMap(
    ({ name, ephemeral, persistentVolumeClaim }) =>
      persistentVolumeClaim?.claimName ?? (ephemeral ? `${metadata.name}-${name}` : []),
  );
}

export function hasEnded({ status }: KubeObject): boolean {
  return status.phase === "Failed" || status.phase === "Succeeded";
}

/** `Pod shop/web-5d8d9-q9hxk`. */
export function describeObject({ kind, metadata: { name, namespace = "" } }: KubeObject): string {
  return labelOf(refOf({ group: "", kind, name, namespace }));
}

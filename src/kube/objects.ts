import * as z from "zod";
import { conditionSchema, loose, looseTime } from "./api.js";
import { labelOf, refOf } from "./identity.js";
import { specSchema } from "./kstatus.js";

// Only what readiness and causes are judged by is kept of an object. That leaves out data, env and most annotations.

const text = loose(z.string());
const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> => z.array(item).catch([]).default([]);

const metadataSchema = z.object({
  name: z.string().catch(""),
  namespace: text,
  uid: z.string().catch(""),
  generation: loose(z.number()),
  creationTimestamp: looseTime,
  deletionTimestamp: looseTime,
  finalizers: listOf(z.string()),
  ownerReferences: listOf(z.object({ uid: z.string() })),
  labels: loose(z.object({ "controller-revision-hash": text, "pod-template-generation": text })),
  annotations: loose(
    z.object({ "deployment.kubernetes.io/revision": text, "deprecated.daemonset.template.generation": text }),
  ),
  managedFields: listOf(z.object({ time: looseTime, subresource: text })),
});

const containerSchema = z.object({
  name: z.string(),
  image: text,
  /** `Always` makes an init container a sidecar. */
  restartPolicy: text,
  resources: loose(z.object({ limits: loose(z.object({ memory: text })) })),
});

const stateSchema = z.object({
  waiting: loose(z.object({ reason: text, message: text })),
  running: loose(z.object({ startedAt: looseTime })),
  terminated: loose(z.object({ exitCode: z.number().catch(0), reason: text, message: text })),
});

const containerStatusSchema = z.object({
  name: z.string(),
  ready: z.boolean().catch(false),
  restartCount: z.number().catch(0),
  state: stateSchema.catch({}),
  lastState: stateSchema.catch({}),
});

const objectSchema = z.object({
  metadata: z.preprocess((it) => it ?? {}, metadataSchema),
  spec: specSchema
    .extend({
      restartPolicy: text,
      containers: loose(z.array(containerSchema)),
      initContainers: loose(z.array(containerSchema)),
      volumes: loose(z.array(z.object({ persistentVolumeClaim: loose(z.object({ claimName: z.string() })) }))),
      /** A Namespace has some here too. */
      finalizers: loose(z.array(z.string())),
    })
    .catch({}),
  /** Loose, since kstatus reads more of it. */
  status: z
    .looseObject({
      phase: text,
      reason: text,
      message: text,
      updateRevision: text,
      observedGeneration: loose(z.number()),
      conditions: loose(z.array(conditionSchema)),
      containerStatuses: loose(z.array(containerStatusSchema)),
      initContainerStatuses: loose(z.array(containerStatusSchema)),
    })
    .catch({}),
});

const eventSchema = z.object({
  metadata: metadataSchema,
  involvedObject: z.object({ kind: text, name: text, uid: text, fieldPath: text }).catch({}),
  reason: z.string().catch(""),
  message: z.string().catch(""),
  // The kubelet's Events have the first two of these, and the scheduler's the others.
  count: loose(z.number()),
  lastTimestamp: looseTime,
  eventTime: looseTime,
  series: loose(z.object({ count: loose(z.number()), lastObservedTime: looseTime })),
});

/** A live object of any kind. */
export type KubeObject = z.infer<typeof objectSchema> & { group: string; kind: string };
export type ContainerStatus = z.infer<typeof containerStatusSchema>;

/** A Warning Event. */
export interface KubeEvent
  extends Pick<z.infer<typeof eventSchema>, "metadata" | "involvedObject" | "reason" | "message"> {
  count: number;
  /** When it last happened, in milliseconds. */
  time: number;
}

/** The items of a list do not say their own kind. */
export function readObject(object: unknown, { group, kind }: { group: string; kind: string }): KubeObject {
  return { ...objectSchema.parse(Object(object)), group, kind };
}

export function readEvent(object: unknown): KubeEvent {
  const { metadata, involvedObject, reason, message, count, lastTimestamp, eventTime, series } =
    eventSchema.parse(object);
  const time =
    Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? "") || 0;
  return { metadata, involvedObject, reason, message, count: series?.count ?? count ?? 1, time };
}

/** When its spec was last written, in milliseconds, to the second. */
export function changedAt({ metadata }: KubeObject): number {
  const times = metadata.managedFields.flatMap(({ time, subresource }) =>
    subresource === "status" ? [] : (time ?? []),
  );
  return Math.max(0, ...[metadata.creationTimestamp ?? [], times].flat().map((time) => Date.parse(time)));
}

export function containerStatusesOf({ status }: KubeObject): ContainerStatus[] {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
}

/** `Pod shop/web-5d8d9-q9hxk`. */
export function describeObject({ kind, metadata: { name, namespace = "" } }: KubeObject): string {
  return labelOf(refOf({ group: "", kind, name, namespace }));
}

/** A live object, and what is commonly asked of one. */

import { type Condition, conditionOf } from "./api.js";
import { type Identifier, labelOf, refOf } from "./identity.js";
import { type GroupKind, isBuiltIn, ROLLOUT } from "./names.js";
import { type ContainerEnd, type ContainerStatus, type KeptFields, objectSchema } from "./object-schema.js";
import { contentOf, fingerprintsOf, normalised, type TemplateContent } from "./template.js";

/** A live object of any kind. */
export interface KubeObject extends KeptFields, GroupKind {
  /** Fingerprints of its pod template, whole and without the metadata that a restart changes. */
  template?: { whole: number; pod: number; content?: TemplateContent };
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
  /** The field manager that wrote it. */
  manager: string | undefined;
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

/**
 * The items of a list do not say their own kind. Never throws. A custom resource is also kept whole, and with
 * `keepWhole` so is anything else but a Secret.
 */
export function readObject(object: unknown, { group, kind }: GroupKind, keepWhole = false): KubeObject {
  const written = Object(object);
  const { spec } = Object(kind === "ControllerRevision" ? written.data : written);
  const read: KubeObject = { ...objectSchema.parse({ ...written, spec }), group, kind };
  const isRollout = group === ROLLOUT.group && kind === ROLLOUT.kind;
  if (isRollout ? read.spec.template?.spec?.containers : read.spec.template?.spec && isBuiltIn(group, kind))
    read.template = {
      ...fingerprintsOf(isRollout ? normalised(spec.template) : spec.template),
      // No manifest gives the records of a workload's earlier templates, and there are ten for each.
      ...(read.metadata.ownerReferences.length === 0 && { content: contentOf(spec.template) }),
    };
  if (keepWhole ? !isSecret(read) : !isBuiltIn(group, kind)) read.whole = withoutCopies(written);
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

/** 0 for a time that is not given. */
export function millisOf(time: string | undefined): number {
  return Date.parse(time ?? "") || 0;
}

/** Its condition of this type, unless a status is given and the condition has another. */
export function conditionWith(object: KubeObject, type: string, status?: "True" | "False"): Condition | undefined {
  const found = conditionOf(object.status.conditions, type);
  return !status || found?.status === status ? found : undefined;
}

/** Says so if an object's controller has yet to see its generation. */
export function unseenGeneration(object: KubeObject, seen = object.status.observedGeneration): string | undefined {
  const { generation = 0 } = object.metadata;
  return (seen ?? generation) < generation
    ? `Its controller has seen generation ${seen}, not ${generation}`
    : undefined;
}

/** When a condition got its present status. 0 if that is not known. */
export function turnedAt(condition: Condition | undefined): number {
  return millisOf(condition?.lastTransitionTime);
}

export function createdAt({ metadata }: KubeObject): number {
  return millisOf(metadata.creationTimestamp);
}

/** When its spec was last written, other than by scaling, in milliseconds, to the second. */
export function changedAt(object: KubeObject): number {
  const writes = object.metadata.managedFields.filter(({ subresource }) => !subresource);
  return Math.max(createdAt(object), ...writes.map(({ time }) => millisOf(time)));
}

/** When that was and by whom, leaving out writes to its metadata alone. */
export function specWriteOf(object: KubeObject): { time: number; manager: string | undefined } {
  const writes = object.metadata.managedFields.filter(({ subresource, fieldsV1 }) => !subresource && fieldsV1);
  const last = writes.toSorted((a, b) => millisOf(a.time) - millisOf(b.time)).at(-1);
  return { time: Math.max(createdAt(object), millisOf(last?.time)), manager: last?.manager };
}

/** When its status was last written, in milliseconds, to the second. 0 if that is not known. */
export function reportedAt({ metadata }: KubeObject): number {
  const writes = metadata.managedFields.filter(({ subresource }) => subresource === "status");
  return Math.max(0, ...writes.map(({ time }) => millisOf(time)));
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

export function identify({ group, kind, metadata: { name, namespace } }: KubeObject): Identifier {
  return { group, kind, name, namespace };
}

/** `Pod shop/web-5d8d9-q9hxk`. */
export function describeObject(object: KubeObject): string {
  return labelOf(refOf(identify(object)));
}

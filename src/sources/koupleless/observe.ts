import * as z from "zod";
import { parseApiVersion } from "../../kube/api.js";
import type { ObjectRef } from "../../kube/identity.js";
import { type ModuleDeployment, moduleDeploymentSchema, moduleReplicaSetSchema, moduleSchema } from "./schema.js";

/** The group had another name before 2024. */
const API = /^(?:koupleless\.io|serverless\.alipay\.com)\//;

interface Seen {
  ref: ObjectRef;
  /** The name of the ModuleDeployment that it is, or belongs to. */
  owner: string;
  /** The module's name and version. */
  module: string;
  /** Whether it has been asked to go, and whether it has. */
  leaving: boolean;
  gone: boolean;
  time: string | undefined;
}

export type LogEntry = NonNullable<NonNullable<ModuleDeployment["status"]>["conditions"]>[number];

export interface DeploymentState extends Seen {
  kind: "ModuleDeployment";
  uid: string | undefined;
  replicas: number;
  confirmed: number;
  /** Whether the first batch is a single Module. */
  beta: boolean;
  status: NonNullable<NonNullable<ModuleDeployment["status"]>["releaseStatus"]>;
  /** Its conditions, which the controller uses as a log of the last ten things that it did. */
  log: LogEntry[];
}

export interface ReplicaSetState extends Seen {
  kind: "ModuleReplicaSet";
  revision: number;
  wanted: number;
  existing: number;
  available: number;
}

export interface ModuleState extends Seen {
  kind: "Module";
  phase: string;
}

export type Observation = DeploymentState | ReplicaSetState | ModuleState;

const item = z.looseObject({ apiVersion: z.string().optional(), kind: z.string().optional() });
const documentSchema = item.extend({
  type: z.string().optional().catch(undefined),
  object: item.optional().catch(undefined),
  items: z.array(item).optional().catch(undefined),
});

/** The Koupleless objects in a watch event, an object or a list. The items of a typed list have no kind of their own. */
export function objectsIn(input: unknown): { object: z.infer<typeof item>; deleted: boolean }[] {
  const document = documentSchema.safeParse(input).data;
  if (!document || document.type === "BOOKMARK") return [];
  const { apiVersion, kind, type, object, items } = document;
  const objects = items?.map((it) => ({ apiVersion, kind: kind?.replace(/List$/, ""), ...it })) ?? [
    type && object ? object : document,
  ];
  return objects
    .filter((it) => API.test(it.apiVersion ?? ""))
    .map((it) => ({ object: it, deleted: type === "DELETED" }));
}

/** Keeps what the mapping needs, and no more. Throws a ZodError if the object is malformed. */
export function observe({ object, deleted }: ReturnType<typeof objectsIn>[number]): Observation | undefined {
  const { apiVersion = "", kind = "" } = object;
  const { group, version } = parseApiVersion(apiVersion);
  const common = (
    metadata: ModuleDeployment["metadata"],
    spec: { module: { name: string; version: string } } | undefined,
  ) => ({
    ref: { Group: group, Version: version, Kind: kind, name: metadata.name, namespace: metadata.namespace ?? "" },
    owner: metadata.labels?.[`${group}/module-deployment`] ?? "",
    module: `${spec?.module.name} ${spec?.module.version}`,
    leaving: Boolean(metadata.deletionTimestamp),
    gone: deleted,
  });

  if (kind === "ModuleDeployment") {
    const { metadata, spec, status: whole } = moduleDeploymentSchema.parse(object);
    const status = whole?.releaseStatus ?? {};
    return {
      ...common(metadata, spec?.template?.spec),
      kind,
      owner: metadata.name,
      gone: deleted || status.progress === "Terminated",
      time: status.lastTransitionTime ?? metadata.creationTimestamp,
      uid: metadata.uid,
      replicas: spec?.replicas ?? 0,
      confirmed: spec?.confirmBatchNum ?? 0,
      beta: spec?.operationStrategy?.useBeta ?? false,
      status,
      log: whole?.conditions ?? [],
    };
  }
  if (kind === "ModuleReplicaSet") {
    const { metadata, spec, status } = moduleReplicaSetSchema.parse(object);
    const revision =
      Number(metadata.labels?.[`${group}/module-replicaset-revision`] ?? metadata.name.split("-").at(-1)) || 0;
    const counts = {
      wanted: spec?.replicas ?? 0,
      existing: status?.currentReplicas ?? 0,
      available: status?.availableReplicas ?? 0,
    };
    return { ...common(metadata, spec?.template?.spec), kind, time: undefined, revision, ...counts };
  }
  if (kind !== "Module") return undefined;
  const { metadata, spec, status } = moduleSchema.parse(object);
  // Terminating is never stored. A departing Module keeps its status, and gains a label.
  const labelled = ["delete-module", "delete-module-directly"].some(
    (label) => metadata.labels?.[`${group}/${label}`] !== undefined,
  );
  const seen = common(metadata, spec);
  return {
    ...seen,
    kind,
    leaving: seen.leaving || labelled,
    time: status?.last_transition_time,
    phase: status?.status || "Pending",
  };
}

export const LOG_LENGTH = 10;

/** What was appended to the log. It slides once it is full, and neighbours can be identical. */
export function appended(before: readonly LogEntry[], after: readonly LogEntry[]): LogEntry[] {
  const [old, now] = [before, after].map((log) => log.slice(-LOG_LENGTH).map((entry) => JSON.stringify(entry))) as [
    string[],
    string[],
  ];
  let shift = 0;
  while (!old.slice(shift).every((entry, i) => entry === now[i])) shift++;
  return after.slice(-LOG_LENGTH).slice(old.length - shift);
}

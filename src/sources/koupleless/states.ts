/** Reads Koupleless objects, and keeps only what a release is judged by. */
import * as z from "zod";
import { parseApiVersion } from "../../kube/api.js";
import { refOf } from "../../kube/identity.js";
import { type Module, moduleDeploymentSchema, moduleReplicaSetSchema, moduleSchema } from "./schema.js";

/** The group had another name before 2024. */
const API = /^(?:koupleless\.io|serverless\.alipay\.com)\//;

const item = z.looseObject({ apiVersion: z.string().optional(), kind: z.string().optional() });
type Item = z.infer<typeof item>;
const documentSchema = item.extend({
  type: z.string().optional().catch(undefined),
  object: item.optional().catch(undefined),
  items: z.array(item).optional().catch(undefined),
});

/** The Koupleless objects in a watch event, an object or a list. The items of a typed list have no kind of their own. */
export function objectsIn(input: unknown): { object: Item; deleted: boolean }[] {
  const document = documentSchema.safeParse(input).data;
  if (!document || document.type === "BOOKMARK") return [];
  const { apiVersion, kind, type, object, items } = document;
  const listed = items?.map((it) => ({ apiVersion, kind: kind?.replace(/List$/, ""), ...it }));
  return (listed ?? [type && object ? object : document])
    .filter((it) => API.test(it.apiVersion ?? ""))
    .map((it) => ({ object: it, deleted: type === "DELETED" }));
}

/** Nothing for a kind that plays no part in a release. Throws a ZodError if the object is malformed. */
export function stateOf(object: Item, deleted: boolean): ObjectState | undefined {
  if (object.kind === "ModuleDeployment") return readDeployment(object, deleted);
  if (object.kind === "ModuleReplicaSet") return readReplicaSet(object, deleted);
  return object.kind === "Module" ? readModule(object, deleted) : undefined;
}

export type ObjectState = DeploymentState | ReplicaSetState | ModuleState;
export type DeploymentState = ReturnType<typeof readDeployment>;
export type ReplicaSetState = ReturnType<typeof readReplicaSet>;
export type ModuleState = ReturnType<typeof readModule>;
export type LogEntry = DeploymentState["log"][number];

function readCommon({ apiVersion = "", kind = "" }: Item, metadata: Module["metadata"], spec: Module["spec"]) {
  const ref = refOf({ ...parseApiVersion(apiVersion), kind, name: metadata.name, namespace: metadata.namespace });
  const label = (name: string): string | undefined => metadata.labels?.[`${ref.Group}/${name}`];
  const common = {
    ref,
    /** The name of the ModuleDeployment that the object is, or belongs to. */
    owner: kind === "ModuleDeployment" ? ref.name : label("module-deployment"),
    /** The module's name and version. */
    module: `${spec?.module.name} ${spec?.module.version}`,
    /** Whether its deletion has been asked for. */
    leaving: Boolean(metadata.deletionTimestamp),
  };
  return { common, label };
}

function readDeployment(object: Item, deleted: boolean) {
  const { metadata, spec, status } = moduleDeploymentSchema.parse(object);
  return {
    ...readCommon(object, metadata, spec?.template?.spec).common,
    kind: "ModuleDeployment" as const,
    gone: deleted || status?.releaseStatus?.progress === "Terminated",
    time: status?.releaseStatus?.lastTransitionTime ?? metadata.creationTimestamp,
    uid: metadata.uid,
    replicas: spec?.replicas ?? 0,
    confirmed: spec?.confirmBatchNum ?? 0,
    /** Whether the first batch is a single Module. */
    beta: spec?.operationStrategy?.useBeta ?? false,
    status: status?.releaseStatus ?? {},
    /** Its conditions, which the controller uses as a log of the last ten things that it did. */
    log: status?.conditions ?? [],
  };
}

function readReplicaSet(object: Item, gone: boolean) {
  const { metadata, spec, status } = moduleReplicaSetSchema.parse(object);
  const { common, label } = readCommon(object, metadata, spec?.template?.spec);
  return {
    ...common,
    kind: "ModuleReplicaSet" as const,
    gone,
    time: undefined,
    revision: Number(label("module-replicaset-revision") ?? metadata.name.split("-").at(-1)) || 0,
    wanted: spec?.replicas ?? 0,
    existing: status?.currentReplicas ?? 0,
    available: status?.availableReplicas ?? 0,
  };
}

function readModule(object: Item, gone: boolean) {
  const { metadata, spec, status } = moduleSchema.parse(object);
  const { common, label } = readCommon(object, metadata, spec);
  return {
    ...common,
    kind: "Module" as const,
    gone,
    time: status?.last_transition_time,
    // Terminating is never stored. A departing Module keeps its status, and gains a label.
    leaving: common.leaving || (label("delete-module") ?? label("delete-module-directly")) !== undefined,
    phase: status?.status || "Pending",
  };
}

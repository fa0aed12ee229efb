/** Reads Koupleless objects, and keeps only what a release is judged by. */
import * as z from "zod";
import { parseApiVersion } from "../../kube/api.js";
import { refOf } from "../../kube/identity.js";
import { moduleDeploymentSchema, moduleReplicaSetSchema, moduleSchema } from "./schema.js";

/** The group had another name before 2024. */
const API = /^(?:koupleless\.io|serverless\.alipay\.com)\//;
/** The kinds that play a part in a release. The ModuleDeployment is last, so that it can be judged by the others' counts. */
export const KINDS = ["ModuleReplicaSet", "Module", "ModuleDeployment"];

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

const objectSchema = z.discriminatedUnion("kind", [
  moduleReplicaSetSchema.required({ kind: true }),
  moduleSchema.required({ kind: true }),
  moduleDeploymentSchema.required({ kind: true }),
]);

export type ObjectState = NonNullable<ReturnType<typeof stateOf>>;
export type StateOf<Kind> = Extract<ObjectState, { kind: Kind }>;
export type DeploymentState = StateOf<"ModuleDeployment">;
export type ModuleState = StateOf<"Module">;
export type LogEntry = DeploymentState["log"][number];

/** Nothing if it is not of one of the {@link KINDS}. Throws a ZodError if the object is malformed. */
export function stateOf(object: Item, deleted: boolean) {
  if (!KINDS.includes(object.kind ?? "")) return undefined;
  const it = objectSchema.parse(object);
  const { name, namespace, labels, uid, creationTimestamp, deletionTimestamp } = it.metadata;
  const ref = refOf({ ...parseApiVersion(it.apiVersion ?? ""), kind: it.kind, name, namespace });
  const label = (key: string): string | undefined => labels?.[`${ref.Group}/${key}`];
  const module = it.kind === "Module" ? it.spec?.module : it.spec?.template?.spec?.module;
  const common = {
    ref,
    /** The name of the ModuleDeployment that the object is, or belongs to. */
    owner: it.kind === "ModuleDeployment" ? name : label("module-deployment"),
    /** The module's name and version. */
    module: `${module?.name} ${module?.version}`,
    /** Whether its deletion has been asked for. */
    leaving: Boolean(deletionTimestamp),
    gone: deleted,
  };
  if (it.kind === "Module") {
    // Terminating is never stored. A departing Module keeps its status, and gains a label.
    const leaving = common.leaving || (label("delete-module") ?? label("delete-module-directly")) !== undefined;
    const { status, last_transition_time: time } = it.status ?? {};
    return { ...common, kind: it.kind, leaving, time, phase: status || "Pending" };
  }
  if (it.kind === "ModuleReplicaSet") {
    const revision = Number(label("module-replicaset-revision") ?? name.split("-").at(-1)) || 0;
    const { currentReplicas: existing = 0, availableReplicas: available = 0 } = it.status ?? {};
    return { ...common, kind: it.kind, time: undefined, revision, wanted: it.spec?.replicas ?? 0, existing, available };
  }
  const status = it.status?.releaseStatus ?? {};
  return {
    ...common,
    kind: it.kind,
    gone: deleted || status.progress === "Terminated",
    time: status.lastTransitionTime ?? creationTimestamp,
    uid,
    replicas: it.spec?.replicas ?? 0,
    confirmed: it.spec?.confirmBatchNum ?? 0,
    /** Whether the first batch is a single Module. */
    beta: it.spec?.operationStrategy?.useBeta ?? false,
    status,
    /** Its conditions, which the controller uses as a log of the last ten things that it did. */
    log: it.status?.conditions ?? [],
  };
}

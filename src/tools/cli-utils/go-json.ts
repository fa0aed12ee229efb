import * as z from "zod";
import { unreadable } from "../../core/issue.js";
import { goSlice, parseApiVersion } from "../../kube/api.js";
import { causeOf } from "../../kube/causes/cause.js";
import { toCause } from "../../kube/finding.js";
import { formatObjMetadata, type Identifier } from "../../kube/identity.js";
import { type KubeObject, readObject } from "../../kube/objects.js";
import { surroundingsOf } from "../../kube/surroundings.js";
import { ACTIONS, type ApplierEvent, type EventOf, RESULTS } from "../../mapping/event.js";
import { type Json, jsonDialect } from "../contract/dialect.js";

/** A Go enum, as its integer or as its name. `Apply` also answers to `ApplyAction`, `Skipped` to `ApplySkipped`. */
function goEnum<const Name extends string>(...names: Name[]): z.ZodType<Name> {
  const affix = /(?:Action|Type)$|^(?:Apply|Prune|Delete|Reconcile)(?=Pending|Successful|Skipped|Timeout|Failed)/;
  return z.preprocess((value) => {
    if (typeof value === "number") return names[value];
    return typeof value === "string" && !names.includes(value as Name) ? value.replace(affix, "") : value;
  }, z.enum(names));
}

const groupKind = z.object({ Group: z.string().default(""), Kind: z.string() });
const objMetadata: z.ZodType<Identifier> = z
  .object({ Namespace: z.string().default(""), Name: z.string(), GroupKind: groupKind })
  .transform((it) => ({ group: it.GroupKind.Group, kind: it.GroupKind.Kind, name: it.Name, namespace: it.Namespace }));

const timeout = z.object({
  Timeout: z.number(),
  Condition: z.string(),
  TimedOutResources: goSlice(z.object({ Identifier: objMetadata, Message: z.string().default("") })),
});
const strategy = goEnum("Apply", "Delete");
const policy = goEnum("MustMatch", "AdoptIfNoInventory", "AdoptAll");
const result = goEnum("Pending", "Succeeded", "Skipped", "Failed", "Timeout");
const relation = { Strategy: strategy, Relationship: goEnum("Dependent", "Dependency"), Relation: objMetadata };
const relationStatus = { RelationActuationStatus: result, RelationReconcileStatus: result };

const LOST =
  "the error's text was lost, as json.Marshal keeps none: print events with cli-utils' own printer to keep it";

/** A struct with these fields, and what is made of it. */
function form<Shape extends z.ZodRawShape, Out>(shape: Shape, read: (it: z.infer<z.ZodObject<Shape>>) => Out) {
  return z.object(shape).transform(read);
}

/** Go marshals an error's exported fields and never its text. These put the text together again. */
const knownError: z.ZodType<string> = z.union([
  z.string(),
  z.instanceof(Error).transform(({ message }) => message),
  form({ ErrStatus: z.object({ message: z.string() }) }, ({ ErrStatus }) => ErrStatus.message),
  timeout.transform((it) => `timeout after ${it.Timeout / 1e9} seconds waiting for condition ${it.Condition}`),
  form({ Annotation: z.string(), Value: z.string() }, ({ Annotation, Value }) => {
    return `annotation prevents the change ("${Annotation}": "${Value}")`;
  }),
  z.strictObject({ Namespace: z.string() }).transform((it) => `namespace still in use: ${it.Namespace}`),
  z.strictObject({ UID: z.string() }).transform((it) => `object just applied (UID: "${it.UID}")`),
  form({ Strategy: strategy, Policy: policy, Status: goEnum("Empty", "Match", "NoMatch") }, (it) => {
    return `inventory policy prevented actuation (strategy: ${it.Strategy}, status: ${it.Status}, policy: ${it.Policy})`;
  }),
  form({ ...relation, RelationStrategy: strategy }, (it) => about(it, "scheduled for", it.RelationStrategy)),
  form({ ...relation, ...relationStatus, RelationPhase: goEnum("Actuation", "Reconcile") }, (it) =>
    about(it, it.Strategy, it.RelationPhase, it[`Relation${it.RelationPhase}Status`]),
  ),
  form({ Errors: z.array(z.object({ Name: z.string() })).min(1) }, ({ Errors }) => {
    return `invalid objects: ${Errors.map(({ Name }) => Name).join(", ")}`;
  }),
  form({ Err: z.looseObject({}) }, ({ Err }) => goErrorText(Err) ?? LOST),
  form({ Causes: z.array(z.unknown()).min(1) }, ({ Causes }) => [...new Set(Causes.map(goErrorText))].join("; ")),
]);

function about(error: { Relationship: string; Relation: Identifier }, ...words: string[]): string {
  return `${[error.Relationship, ...words].join(" ").toLowerCase()}: ${formatObjMetadata(error.Relation)}`;
}

/** Only null means no error: `{}` is an error whose text is lost. */
function goErrorText(error: unknown): string | undefined {
  return error === null || error === undefined ? undefined : (knownError.safeParse(error).data ?? LOST);
}

function goTimedOut(error: unknown): EventOf<"error">["timedOut"] {
  const { data } = timeout.safeParse(error);
  return data?.TimedOutResources.map((it) => ({ identifier: it.Identifier, message: it.Message }));
}

const WAIT_ENDS = ["Skipped", "Timeout", "Failed"];
const anything = z.unknown().optional();
const anyFields = z.looseObject({});
const action = goEnum(...ACTIONS);
const onObject = {
  GroupName: z.string().optional(),
  Identifier: objMetadata.refine(({ kind, name }) => kind !== "" && name !== "", "names no object"),
  Resource: anything,
  Object: anything,
  Reason: z.string().optional(),
  Error: anything,
};
const group = form({ Name: z.string(), Action: action, Identifiers: goSlice(objMetadata) }, (it) => {
  return { name: it.Name, action: it.Action, identifiers: it.Identifiers };
});
const pollInfo = z.looseObject({ Status: z.string(), Message: z.string().optional() }).nullish();
const polled = z.object({ Identifier: objMetadata, Resource: anyFields, GeneratedResources: goSlice(anything) });

/** cli-utils v0.30 renamed `Operation` to `Status` and renumbered it, so the key says what the integer means. */
function resultOf(type: string, operations: string[], statuses: readonly string[] = RESULTS): z.ZodType<ApplierEvent> {
  return z
    .object({ ...onObject, Operation: goEnum(...operations).optional(), Status: goEnum(...statuses).optional() })
    .refine((it) => (it.Status ?? it.Operation ?? it.Error ?? undefined) !== undefined, "has no result")
    .transform((it) => {
      const identifier = withVersion(it.Identifier, it.Resource ?? it.Object);
      const operation = it.Status ?? it.Operation ?? "Failed";
      const [reason, error] = [it.Reason || undefined, goErrorText(it.Error)];
      return { type, groupName: it.GroupName, identifier, operation, reason, error } as ApplierEvent;
    });
}

/** The sub-struct of each type of event, in the order of Go's enum. */
const EVENTS = {
  Init: form({ ActionGroups: goSlice(group) }, (it) => ({ type: "init", actionGroups: it.ActionGroups })),
  Error: form({ Err: anything }, ({ Err }) => {
    return { type: "error", error: goErrorText(Err ?? {}) ?? "", timedOut: goTimedOut(Err) };
  }),
  // Before v0.30, `Status` was called `Type`.
  ActionGroup: z.preprocess(
    (it) => it && { Status: Object(it).Type, ...Object(it) },
    form({ GroupName: z.string().optional(), Action: action, Status: goEnum("Started", "Finished") }, (it) => {
      return { type: "action-group", groupName: it.GroupName, action: it.Action, status: it.Status } as const;
    }),
  ),
  Apply: resultOf("apply", ["ApplyUnspecified", "ServersideApplied", "Created", "Unchanged", "Configured"]),
  Status: form({ ...onObject, PollResourceInfo: pollInfo }, ({ Identifier, Resource, PollResourceInfo: poll }) => {
    const identifier = withVersion(Identifier, Resource ?? poll?.Resource);
    const status = poll?.Status ?? "Unknown";
    const [object, ...generated] = status === "Current" ? [] : objectsIn(poll);
    // With no clock, a crash is never taken to be long past.
    const finding = object && causeOf(object, surroundingsOf(generated, []));
    return { type: "status", identifier, status, message: poll?.Message, cause: finding && toCause(finding) };
  }),
  Prune: resultOf("prune", ["PruneUnspecified", "Pruned", "PruneSkipped"]),
  Delete: resultOf("delete", ["DeleteUnspecified", "Deleted", "DeleteSkipped"]),
  Wait: resultOf("wait", ["Pending", "Reconciled", ...WAIT_ENDS], ["Pending", "Successful", ...WAIT_ENDS]),
  Validation: form({ Identifiers: goSlice(objMetadata), Error: anything }, (it) => {
    return { type: "validation", identifiers: it.Identifiers, error: goErrorText(it.Error ?? {}) ?? "" };
  }),
} satisfies Record<string, z.ZodType<ApplierEvent>>;
const TYPES = Object.keys(EVENTS) as (keyof typeof EVENTS)[];
const envelope = z.object({ Type: goEnum(...TYPES) });

const BROKEN_RECORD = /^\{\s?"Type": ?(?:\d|"\w{1,16}Type")/;

/** `json.Marshal` of cli-utils' `event.Event`. */
export const goJson = jsonDialect("cli-utils", { broken: BROKEN_RECORD, knows: isGoRecord, read: readGoRecord });

export function isGoRecord(record: Json): boolean {
  return "Type" in record && TYPES.some((type) => `${type}Event` in record);
}

/** Throws a ZodError if the record is malformed. Every sub-struct is present, zero-filled: only `Type` picks one. */
export function readGoRecord(record: Json): ApplierEvent[] {
  if ("ResourceGroups" in Object(record.InitEvent)) throw unreadable("cli-utils v0.25 and older are not supported");
  const { Type } = envelope.parse(record);
  const fields = record[`${Type}Event`];
  const hasWaitEvents = "Identifier" in Object(record.WaitEvent);
  if (Type === "Wait" && !hasWaitEvents) {
    // In v0.26.1 and v0.26.2 this event is a whole group's timeout, which the run survives.
    const { Error: cause } = anyFields.parse(fields);
    const error = goErrorText(cause);
    return error ? [{ type: "error", error, timedOut: goTimedOut(cause), fatal: false }] : [];
  }
  const event: ApplierEvent = EVENTS[Type].parse(fields);
  event.producer = hasWaitEvents ? "cli-utils" : undefined;
  return [event];
}

/** A status event's `PollResourceInfo` holds the live object, and under it its ReplicaSets and their pods. */
function objectsIn(info: unknown): KubeObject[] {
  const { data } = polled.safeParse(info);
  return data ? [readObject(data.Resource, data.Identifier), ...data.GeneratedResources.flatMap(objectsIn)] : [];
}

/** Of an object's body, only its API version is read. */
function withVersion(identifier: Identifier, body: unknown): Identifier {
  const { apiVersion } = Object(body);
  if (apiVersion && typeof apiVersion === "string") identifier.version = parseApiVersion(apiVersion).version;
  return identifier;
}

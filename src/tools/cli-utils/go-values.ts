import * as z from "zod";
import { goSlice } from "../../kube/api.js";
import { formatObjMetadata, type Identifier } from "../../kube/identity.js";
import type { EventOf } from "../../mapping/event.js";

/** A Go enum, as its integer or as its name. `Apply` also answers to `ApplyAction`, `Skipped` to `ApplySkipped`. */
export function goEnum<const Name extends string>(...names: Name[]): z.ZodType<Name> {
  const affix = /(?:Action|Type)$|^(?:Apply|Prune|Delete|Reconcile)(?=Pending|Successful|Skipped|Timeout|Failed)/;
  return z.preprocess((value) => {
    if (typeof value === "number") return names[value];
    return typeof value === "string" && !names.includes(value as Name) ? value.replace(affix, "") : value;
  }, z.enum(names));
}

const groupKind = z.object({ Group: z.string().default(""), Kind: z.string() });
export const objMetadata: z.ZodType<Identifier> = z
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
export function form<Shape extends z.ZodRawShape, Out>(shape: Shape, read: (it: z.infer<z.ZodObject<Shape>>) => Out) {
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
export function goErrorText(error: unknown): string | undefined {
  return error === null || error === undefined ? undefined : (knownError.safeParse(error).data ?? LOST);
}

export function goTimedOut(error: unknown): EventOf<"error">["timedOut"] {
  const { data } = timeout.safeParse(error);
  return data?.TimedOutResources.map((it) => ({ identifier: it.Identifier, message: it.Message }));
}

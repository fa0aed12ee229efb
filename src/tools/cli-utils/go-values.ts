import * as z from "zod";
import { goSlice } from "../../kube/api.js";
import { formatObjMetadata, type Identifier } from "../../kube/identity.js";
import { ACTIONS, type EventOf } from "../../mapping/event.js";

/** A Go enum, as its integer or as its name. `Apply` also answers to `ApplyAction`, `Skipped` to `ApplySkipped`. */
export function goEnum<const Name extends string>(...names: Name[]): z.ZodType<Name> {
  const affix = /(?:Action|Type)$|^(?:Apply|Prune|Delete|Reconcile)(?=Pending|Successful|Skipped|Timeout|Failed)/;
  return z.preprocess((value) => {
    if (typeof value === "number") return names[value];
    return typeof value === "string" && !names.includes(value as Name) ? value.replace(affix, "") : value;
  }, z.enum(names));
}

export const goAction = goEnum(...ACTIONS);

export const objMetadata = z
  .object({
    Namespace: z.string().default(""),
    Name: z.string(),
    GroupKind: z.object({ Group: z.string().default(""), Kind: z.string() }),
  })
  .transform(({ Namespace, Name, GroupKind }): Identifier => {
    return { group: GroupKind.Group, kind: GroupKind.Kind, name: Name, namespace: Namespace };
  });

const timeout = z.object({
  Timeout: z.number(),
  Condition: z.string(),
  TimedOutResources: goSlice(z.object({ Identifier: objMetadata, Message: z.string().default("") })),
});
const strategy = goEnum("Apply", "Delete");
const relation = { Strategy: strategy, Relationship: goEnum("Dependent", "Dependency"), Relation: objMetadata };
const result = goEnum("Pending", "Succeeded", "Skipped", "Failed", "Timeout");

const LOST =
  "the error's text was lost, as json.Marshal keeps none: print events with cli-utils' own printer to keep it";

/** Go marshals an error's exported fields and never its text. These put the text together again. */
const KNOWN_ERRORS: z.ZodType<string>[] = [
  z.string(),
  z.instanceof(Error).transform(({ message }) => message),
  z.object({ ErrStatus: z.object({ message: z.string() }) }).transform(({ ErrStatus }) => ErrStatus.message),
  timeout.transform((it) => `timeout after ${it.Timeout / 1e9} seconds waiting for condition ${it.Condition}`),
  z
    .object({ Annotation: z.string(), Value: z.string() })
    .transform((it) => `annotation prevents the change ("${it.Annotation}": "${it.Value}")`),
  z.strictObject({ Namespace: z.string() }).transform((it) => `namespace still in use: ${it.Namespace}`),
  z.strictObject({ UID: z.string() }).transform((it) => `object just applied (UID: "${it.UID}")`),
  z
    .object({
      Strategy: strategy,
      Policy: goEnum("MustMatch", "AdoptIfNoInventory", "AdoptAll"),
      Status: goEnum("Empty", "Match", "NoMatch"),
    })
    .transform(
      (it) =>
        `inventory policy prevented actuation (strategy: ${it.Strategy}, status: ${it.Status}, policy: ${it.Policy})`,
    ),
  z
    .object({ ...relation, RelationStrategy: strategy })
    .transform((it) => about(it.Relation, it.Relationship, "scheduled for", it.RelationStrategy)),
  z
    .object({
      ...relation,
      RelationPhase: goEnum("Actuation", "Reconcile"),
      RelationActuationStatus: result,
      RelationReconcileStatus: result,
    })
    .transform((it) => {
      const status = it.RelationPhase === "Actuation" ? it.RelationActuationStatus : it.RelationReconcileStatus;
      return about(it.Relation, it.Relationship, it.Strategy, it.RelationPhase, status);
    }),
  z
    .object({ Errors: z.array(z.object({ Name: z.string() })).min(1) })
    .transform(({ Errors }) => `invalid objects: ${Errors.map(({ Name }) => Name).join(", ")}`),
  z.object({ Err: z.looseObject({}) }).transform(({ Err }) => goErrorText(Err) ?? LOST),
  z
    .object({ Causes: z.array(z.unknown()).min(1) })
    .transform(({ Causes }) => [...new Set(Causes.map(goErrorText))].join("; ")),
];

function about(object: Identifier, ...words: string[]): string {
  return `${words.join(" ").toLowerCase()}: ${formatObjMetadata(object)}`;
}

/** Only null means no error: `{}` is an error whose text is lost. */
export function goErrorText(error: unknown): string | undefined {
  if (error === null || error === undefined) return undefined;
  for (const schema of KNOWN_ERRORS) {
    const { data } = schema.safeParse(error);
    if (data !== undefined) return data;
  }
  return LOST;
}

export function goTimedOut(error: unknown): EventOf<"error">["timedOut"] {
  return timeout
    .safeParse(error)
    .data?.TimedOutResources.map((it) => ({ identifier: it.Identifier, message: it.Message }));
}

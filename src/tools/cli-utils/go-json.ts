import * as z from "zod";
import { unreadable } from "../../core/issue.js";
import { goSlice, parseApiVersion } from "../../kube/api.js";
import { causeOf } from "../../kube/causes/cause.js";
import { toCause } from "../../kube/finding.js";
import type { Identifier } from "../../kube/identity.js";
import { type KubeObject, readObject } from "../../kube/objects.js";
import { surroundingsOf } from "../../kube/surroundings.js";
import { type ApplierEvent, RESULTS } from "../../mapping/event.js";
import { type Json, jsonDialect } from "../contract/dialect.js";
import { goAction, goEnum, goErrorText, goTimedOut, objMetadata } from "./go-values.js";

const TYPES = ["Init", "Error", "ActionGroup", "Apply", "Status", "Prune", "Delete", "Wait", "Validation"] as const;
const envelope = z.object({ Type: goEnum(...TYPES) });

/** Of an object's body, only its API version is read. */
const body = z.object({ apiVersion: z.string().optional() }).nullish().catch(undefined);
const onObject = {
  GroupName: z.string().optional(),
  Identifier: objMetadata.refine(({ kind, name }) => kind !== "" && name !== "", "names no object"),
  Resource: body,
  Object: body,
  Reason: z.string().optional(),
  Error: z.unknown().optional(),
};

/** cli-utils v0.30 renamed `Operation` to `Status` and renumbered it, so the key says what the integer means. */
function resultOf(operation: z.ZodType<string>, status: z.ZodType<string>) {
  return z
    .object({ ...onObject, Operation: operation.optional(), Status: status.optional() })
    .refine((it) => (it.Status ?? it.Operation ?? it.Error ?? undefined) !== undefined, "has no result");
}
const status = goEnum(...RESULTS);
const RESULT = {
  Apply: resultOf(goEnum("ApplyUnspecified", "ServersideApplied", "Created", "Unchanged", "Configured"), status),
  Prune: resultOf(goEnum("PruneUnspecified", "Pruned", "PruneSkipped"), status),
  Delete: resultOf(goEnum("DeleteUnspecified", "Deleted", "DeleteSkipped"), status),
  Wait: resultOf(
    goEnum("Pending", "Reconciled", "Skipped", "Timeout", "Failed"),
    goEnum("Pending", "Successful", "Skipped", "Timeout", "Failed"),
  ),
};

const anyFields = z.looseObject({});
const init = z.object({
  ActionGroups: goSlice(z.object({ Name: z.string(), Action: goAction, Identifiers: goSlice(objMetadata) })),
});
/** Before v0.30, `Status` was called `Type`. */
const actionGroup = z.preprocess(
  (it) => (isObject(it) ? { Status: it.Type, ...it } : it),
  z.object({ GroupName: z.string().optional(), Action: goAction, Status: goEnum("Started", "Finished") }),
);
const statusEvent = z.object({
  ...onObject,
  PollResourceInfo: z.object({ Status: z.string(), Message: z.string().optional(), Resource: body }).nullish(),
});
const polled = z.object({ Identifier: objMetadata, Resource: anyFields, GeneratedResources: goSlice(z.unknown()) });
const validation = z.object({ Identifiers: goSlice(objMetadata), Error: z.unknown().optional() });

const BROKEN_RECORD = /^\{\s?"Type": ?(?:\d|"\w{1,16}Type")/;

/** `json.Marshal` of cli-utils' `event.Event`. */
export const goJson = jsonDialect("cli-utils", { broken: BROKEN_RECORD, knows: isGoRecord, read: readGoRecord });

export function isGoRecord(record: Json): boolean {
  return "Type" in record && TYPES.some((type) => `${type}Event` in record);
}

/** Throws a ZodError if the record is malformed. Every sub-struct is present, zero-filled: only `Type` picks one. */
export function readGoRecord(record: Json): ApplierEvent[] {
  if (isObject(record.InitEvent) && "ResourceGroups" in record.InitEvent) {
    throw unreadable("cli-utils v0.25 and older are not supported");
  }
  const { Type } = envelope.parse(record);
  const fields = record[`${Type}Event`];
  const hasWaitEvents = isObject(record.WaitEvent) && "Identifier" in record.WaitEvent;
  if (Type === "Wait" && !hasWaitEvents) {
    // In v0.26.1 and v0.26.2 this event is a whole group's timeout, which the run survives.
    const { Error: cause } = anyFields.parse(fields);
    const error = goErrorText(cause);
    return error ? [{ type: "error", error, timedOut: goTimedOut(cause), fatal: false }] : [];
  }
  const event = readFields(Type, fields);
  event.producer = hasWaitEvents ? "cli-utils" : undefined;
  return [event];
}

function readFields(type: (typeof TYPES)[number], fields: unknown): ApplierEvent {
  switch (type) {
    case "Init": {
      const groups = init.parse(fields).ActionGroups;
      const actionGroups = groups.map((it) => ({ name: it.Name, action: it.Action, identifiers: it.Identifiers }));
      return { type: "init", actionGroups };
    }
    case "Error": {
      const { Err } = anyFields.parse(fields);
      return { type: "error", error: goErrorText(Err ?? {}) ?? "", timedOut: goTimedOut(Err) };
    }
    case "ActionGroup": {
      const it = actionGroup.parse(fields);
      return { type: "action-group", groupName: it.GroupName, action: it.Action, status: it.Status };
    }
    case "Status": {
      const { Identifier, Resource, PollResourceInfo: poll } = statusEvent.parse(fields);
      const identifier = withVersion(Identifier, Resource ?? poll?.Resource);
      const status = poll?.Status ?? "Unknown";
      const [object, ...generated] = status === "Current" ? [] : objectsIn((fields as Json).PollResourceInfo);
      // With no clock, a crash is never taken to be long past.
      const finding = object && causeOf(object, surroundingsOf(generated, []));
      return {
        type: "status",
        identifier,
        status,
        message: poll?.Message,
        ...(finding && { cause: toCause(finding) }),
      };
    }
    case "Validation": {
      const it = validation.parse(fields);
      return { type: "validation", identifiers: it.Identifiers, error: goErrorText(it.Error ?? {}) ?? "" };
    }
    default: {
      const it = RESULT[type].parse(fields);
      return {
        type: type.toLowerCase(),
        groupName: it.GroupName,
        identifier: withVersion(it.Identifier, it.Resource ?? it.Object),
        operation: it.Status ?? it.Operation ?? "Failed",
        reason: it.Reason || undefined,
        error: goErrorText(it.Error),
      } as ApplierEvent;
    }
  }
}

/** A status event's `PollResourceInfo` holds the live object, and under it its ReplicaSets and their pods. */
function objectsIn(info: unknown): KubeObject[] {
  const { data } = polled.safeParse(info);
  return data ? [readObject(data.Resource, data.Identifier), ...data.GeneratedResources.flatMap(objectsIn)] : [];
}

function withVersion(identifier: Identifier, object: z.infer<typeof body>): Identifier {
  if (object?.apiVersion) identifier.version = parseApiVersion(object.apiVersion).version;
  return identifier;
}

function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null;
}

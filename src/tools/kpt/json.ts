import * as z from "zod";
import { unreadable } from "../../core/issue.js";
import { readTime } from "../../core/time.js";
import type { Identifier } from "../../kube/identity.js";
import { ACTION_OF, ACTIONS, type ApplierEvent, type Producer, RESULTS } from "../../mapping/event.js";
import { type Json, jsonDialect } from "../contract/dialect.js";

const count = z.int().nonnegative().default(0);
const error = z.string().optional();

/** For the records that make up most of a log: checks one where it is, without the copy that parsing makes. */
function checker<Shape>(schema: z.ZodType<Shape, Shape>): (record: unknown) => Shape {
  const compiled = z.compile(schema);
  return (record) => (z.validate(compiled, record) ? record : schema.parse(record));
}

const named = { group: z.string(), kind: z.string(), name: z.string(), namespace: z.string() };

const status = checker(z.object({ ...named, status: z.string(), message: z.string().nullish() }));
const fatal = z.object({ error: z.string() });
const validation = z.object({ error: z.string(), objects: z.array(z.object(named)) });

// kpt v1.0.0-beta.16 and later.
const action = checker(z.object({ ...named, status: z.enum(RESULTS), error }));
const wait = checker(z.object({ ...named, status: z.enum([...RESULTS, "Timeout"]), error }));
const summary = z.object({ action: z.enum(ACTIONS), failed: count, timeout: count });
const group = z.object({ status: z.enum(["Started", "Finished"]) });

// Earlier versions, whose records have an `eventType`.
const oldApply = z.enum(["Created", "Configured", "Unchanged", "ServersideApplied", "Failed"]);
const OLD = {
  apply: z.object({ ...named, error, operation: oldApply }),
  prune: z.object({ ...named, error, operation: z.enum(["Pruned", "PruneSkipped", "Failed"]) }),
  delete: z.object({ ...named, error, operation: z.enum(["Deleted", "DeleteSkipped", "Failed"]) }),
  wait: z.object({ ...named, error, operation: z.enum(["Pending", "Reconciled", "Skipped", "Timeout", "Failed"]) }),
};
const completed = z.object({ failed: count, failedCount: count, timeout: count });

/** Keys come in alphabetical order, so a record that was cut off still starts with one of these. */
const BROKEN_RECORD =
  /^\{\s?"(?:action": ?"(?:Apply|Prune|Delete|Wait|Inventory)"|eventType": ?"(?:resource|completed)|group": ?"[a-z0-9.-]{0,253}", ?"kind"|type": ?"(?:apply|prune|delete|wait|group)")|^\{"error":".{0,65536}"(?:group":"[a-z0-9.-]{0,253}","kind|eventType)"/;

/** `kpt live --output json`, of both generations. */
export const kptJson = jsonDialect("kpt", { broken: BROKEN_RECORD, knows: isKptRecord, read: readKptRecord });

/** Other programs log JSON with a `type` too, so that alone is not enough. */
export function isKptRecord(record: Json): boolean {
  const { type } = record;
  if (typeof type !== "string") return false;
  const nameParts = ("kind" in record ? 1 : 0) + ("name" in record ? 1 : 0) + ("group" in record ? 1 : 0);
  if (type === "status" || type === "wait" || type === "apply" || type === "prune" || type === "delete")
    return nameParts >= 2 || "eventType" in record || (type !== "status" && hasOnly(record, "status", "name", "kind"));
  if (type === "group" || type === "summary") return "action" in record;
  if (type === "validation") return "objects" in record;
  if (type !== "error") return nameParts === 3 && "timestamp" in record;
  return "error" in record && ("timestamp" in record || hasOnly(record, "error", "eventType")) && !("level" in record);
}

function hasOnly(record: Json, ...keys: string[]): boolean {
  return Object.keys(record).every((key) => key === "type" || key === "timestamp" || keys.includes(key));
}

/** Throws a ZodError if the record is malformed. */
export function readKptRecord(record: Json): ApplierEvent[] {
  const time = readTime(record.timestamp);
  const old = "eventType" in record;
  const producer: Producer = old ? "old-kpt" : "cli-utils";
  const { type } = record;
  switch (type) {
    case "apply":
    case "prune":
    case "delete":
    case "wait": {
      if (old) return [readOld(type, record, time)];
      const it = type === "wait" ? wait(record) : action(record);
      const event = { type, time, producer, identifier: identifierOf(it), operation: it.status, error: it.error };
      return [event as ApplierEvent];
    }
    case "status": {
      const it = status(record);
      return [{ type, time, producer, identifier: identifierOf(it), status: it.status, message: it.message ?? "" }];
    }
    case "group":
    case "summary": {
      const { action, failed, timeout } = summary.parse(record);
      const totals = { type: "totals", time, producer, action, failures: failed + timeout } as const;
      if (type === "summary") return [totals];
      const event: ApplierEvent = { type: "action-group", time, producer, action, ...group.parse(record) };
      return totals.failures > 0 ? [totals, event] : [event];
    }
    case "validation": {
      const { objects, error } = validation.parse(record);
      return [{ type, time, producer, identifiers: objects, error }];
    }
    case "error":
      return [{ type, time, producer, error: fatal.parse(record).error }];
    default:
      throw unreadable("unknown kind of event");
  }
}

function readOld(type: keyof typeof OLD, record: Json, time: string | undefined): ApplierEvent {
  const producer = "old-kpt";
  if (record.eventType === "completed") {
    const { failed, failedCount, timeout } = completed.parse(record);
    return { type: "totals", time, producer, action: ACTION_OF[type], failures: failed + failedCount + timeout };
  }
  const failed = record.eventType === "resourceFailed" || typeof record.error === "string";
  const { operation, error, ...object } = OLD[type].parse(failed ? { ...record, operation: "Failed" } : record);
  return { type, time, producer, identifier: identifierOf(object), operation, error } as ApplierEvent;
}

function identifierOf({ group, kind, name, namespace }: z.infer<z.ZodObject<typeof named>>): Identifier {
  // Checked here because zod's own length checks would double the cost of parsing.
  if (kind === "" || name === "") throw unreadable("it names no object");
  return { group, kind, name, namespace };
}

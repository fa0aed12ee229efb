import * as z from "zod";
import { causeSchema, scopeSchema } from "../report/schema.js";

const identifier = z.object({
  group: z.string(),
  kind: z.string(),
  name: z.string(),
  /** `""` at cluster scope; absent where the log does not say. */
  namespace: z.string().optional(),
  version: z.string().optional(),
});
const action = z.enum(["Apply", "Prune", "Delete", "Wait", "Inventory"]);
const actionGroup = z.object({ name: z.string(), action, identifiers: z.array(identifier) });

const common = {
  /** RFC 3339. */
  time: z.string().optional(),
  /**
   * Says how the run ends and waits. `cli-utils` has wait events (v0.27 on), `old-kpt` is printer output with no group
   * markers. The others are `config-sync`, `kubectl` and `helm`. Absent for a cli-utils channel of unknown age.
   */
  producer: z.string().optional(),
};
const onObject = { ...common, groupName: z.string().optional(), identifier, error: z.string().optional() };
/** The results that cli-utils v0.30 gave to all three actions, in place of their own enums, in Go's order. */
export const RESULTS = ["Pending", "Successful", "Skipped", "Failed"] as const;

/** Checks an {@link ApplierEvent}. */
export const applierEventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("init"), ...common, actionGroups: z.array(actionGroup) }),
  z.object({
    type: z.literal("error"),
    ...common,
    error: z.string(),
    /** False if more of the run may follow. */
    fatal: z.boolean().optional(),
    /** It is only a warning if the script goes on, which could not be waited for. */
    provisional: z.boolean().optional(),
    /** The objects that a wait ran out of time for. */
    timedOut: z.array(z.object({ identifier, message: z.string() })).optional(),
  }),
  z.object({
    type: z.literal("action-group"),
    ...common,
    groupName: z.string().optional(),
    action,
    status: z.enum(["Started", "Finished"]),
  }),
  z.object({
    type: z.literal("apply"),
    ...onObject,
    operation: z.enum(["ApplyUnspecified", "ServersideApplied", "Created", "Unchanged", "Configured", ...RESULTS]),
    /** kubectl's verb, if that is not `apply` or `create`: `replace`, `scale`, `set image`, `rollout undo`. */
    verb: z.string().optional(),
  }),
  z.object({
    type: z.literal("status"),
    ...onObject,
    status: z.string(),
    message: z.string().optional(),
    /** Why it is stuck, where the event carries the object with its ReplicaSets and pods. */
    cause: causeSchema.optional(),
  }),
  z.object({
    type: z.literal("prune"),
    ...onObject,
    operation: z.enum(["PruneUnspecified", "Pruned", "PruneSkipped", ...RESULTS]),
    reason: z.string().optional(),
  }),
  z.object({
    type: z.literal("delete"),
    ...onObject,
    operation: z.enum(["DeleteUnspecified", "Deleted", "DeleteSkipped", ...RESULTS]),
    reason: z.string().optional(),
  }),
  z.object({
    type: z.literal("wait"),
    ...onObject,
    operation: z.enum(["Reconciled", "Timeout", ...RESULTS]),
    message: z.string().optional(),
    /** For `kubectl wait`: `wait`, with its `--for` if that is known. */
    verb: z.string().optional(),
  }),
  z.object({ type: z.literal("validation"), ...common, identifiers: z.array(identifier), error: z.string() }),

  /** What Helm says of a release. Its steps are in docs/helm.md. */
  z.object({
    type: z.literal("release"),
    ...common,
    step: z.enum(["begin", "plan", "hook", "applying", "object", "waiting", "ready", "failing", "failed", "done"]),
    verb: z.enum(["install", "upgrade", "rollback", "uninstall"]).optional(),
    name: z.string().optional(),
    namespace: z.string().optional(),
    revision: z.int().optional(),
    dryRun: z.boolean().optional(),
    identifier: identifier.optional(),
    operation: z.enum(["Created", "Configured", "Successful", "Unchanged", "Deleted", "Skipped"]).optional(),
    message: z.string().optional(),
    error: z.string().optional(),
    /** The release's objects in the order of their work, from its record. */
    stages: z.array(z.object({ name: z.string(), identifiers: z.array(identifier) })).optional(),
  }),

  // No channel has the rest. They carry what a log or a process says around the events.

  /** A banner that only the beginning of a run has. */
  z.object({ type: z.literal("start"), ...common, dryRun: z.boolean().optional(), destroy: z.boolean().optional() }),
  /** The command that the events from here on are of, as a shell echoed it. Without `command`, that is not known. */
  z.object({
    type: z.literal("command"),
    ...common,
    command: z.object({ tool: z.string(), verb: z.string(), targets: z.array(z.string()).optional() }).optional(),
    scope: scopeSchema.optional(),
    dryRun: z.boolean().optional(),
  }),
  /** An error that the script tolerated, or that seems to be another program's. */
  z.object({
    type: z.literal("warning"),
    ...common,
    message: z.string(),
    /** The deploy may have died of it, so the outcome cannot be Succeeded unless another run follows. */
    doubt: z.boolean().optional(),
  }),
  /** The applier's own count of failure events so far. */
  z.object({ type: z.literal("totals"), ...common, action, failures: z.int().nonnegative() }),
  /** One of Config Sync's closing lines. */
  z.object({
    type: z.literal("results"),
    ...common,
    action: z.enum(["Apply", "Delete"]),
    phase: z.enum(["Actuations", "Reconciles"]),
    results: z.array(z.object({ identifier, operation: z.enum(["Successful", "Skipped", "Failed", "Timeout"]) })),
  }),
  /** An event was there but could not be read, so the run cannot be vouched for. */
  z.object({ type: z.literal("malformed"), ...common, message: z.string().optional() }),
  /** The applier's process ended. */
  z.object({ type: z.literal("exit"), ...common, code: z.int().nullable(), signal: z.string().nullable() }),
]);

/** An event of a cli-utils applier, of any version from v0.26 on, or the like of one read from a log. */
export type ApplierEvent = z.infer<typeof applierEventSchema>;

export type EventOf<Type extends ApplierEvent["type"]> = Extract<ApplierEvent, { type: Type }>;
export type ActionEvent = EventOf<"apply" | "prune" | "delete">;
export type Action = z.infer<typeof action>;
export type ActionGroup = z.infer<typeof actionGroup>;
export type Producer = ApplierEvent["producer"];

/** In the order of Go's enum. */
export const ACTIONS = action.options;
export const ACTION_OF = { apply: "Apply", prune: "Prune", delete: "Delete", wait: "Wait" } as const;

export function isActionEvent(event: ApplierEvent): event is ActionEvent {
  return event.type === "apply" || event.type === "prune" || event.type === "delete";
}

/** Whether it is news of an applier, rather than of the script around it. */
export function isWork({ type }: ApplierEvent): boolean {
  return type !== "warning" && type !== "command" && type !== "exit";
}

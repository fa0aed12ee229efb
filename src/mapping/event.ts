/** The events that every tool's output is read as. Their types are drawn from the schemas that check them. */
import * as z from "zod";
import type { Identifier } from "../kube/identity.js";
import { causeSchema, scopeSchema } from "../report/schema.js";

/** The five events that are enough to report on a tool of your own. */
export type AdapterEvent = z.infer<(typeof adapterEvents)[number]>;

/** An {@link AdapterEvent}, or what else a cli-utils applier says from v0.26 on, or our parsers read from a log. */
export type ApplierEvent = AdapterEvent | z.infer<(typeof otherEvents)[number]>;

/** What a group of a run does. `Inventory` updates kpt's list of what it applied. */
export type Action = "Apply" | "Prune" | "Delete" | "Wait" | "Inventory";

/** One stage of a run, such as `apply-0`, with the objects that it acts on or waits for. */
export type ActionGroup = { name: string; action: Action; identifiers: Identifier[] };

/** How the work on an object went, in the words that cli-utils has had for every action since v0.30. */
export type ActionResult = "Pending" | "Successful" | "Skipped" | "Failed";

export type EventOf<Type extends ApplierEvent["type"]> = Extract<ApplierEvent, { type: Type }>;
export type ActionEvent = EventOf<"apply" | "prune" | "delete">;

/** An event that says how the work on one object, or the wait for it, is going. */
export type ObjectEvent = ActionEvent | EventOf<"wait">;
export type Producer = ApplierEvent["producer"];

const identifier = z.object({
  group: z.string(),
  kind: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
  version: z.string().optional(),
});
const action = z.enum(["Apply", "Prune", "Delete", "Wait", "Inventory"]);
const actionGroup = z.object({ name: z.string(), action, identifiers: z.array(identifier) });

const common = {
  /** RFC 3339. */
  time: z.string().optional(),
  /**
   * Any name. Those of our own parsers say how the run ends and waits: `cli-utils` (v0.27 on), `old-kpt`,
   * `config-sync`, `kubectl` and `helm`.
   */
  producer: z.string().optional(),
};
const onObject = { ...common, groupName: z.string().optional(), identifier, error: z.string().optional() };
/** Each {@link ActionResult}, in the order of Go's enum. */
export const RESULTS = ["Pending", "Successful", "Skipped", "Failed"] as const;

const adapterEvents = [
  z.object({
    /** Begins a run, and announces all that it will do. */
    type: z.literal("init"),
    ...common,
    actionGroups: z.array(actionGroup),
  }),
  z.object({
    /** A failure that belongs to no one object. */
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
    /** A group begins or ends. */
    type: z.literal("action-group"),
    ...common,
    groupName: z.string().optional(),
    action,
    status: z.enum(["Started", "Finished"]),
  }),
  z.object({
    /** An object was applied, or was not. */
    type: z.literal("apply"),
    ...onObject,
    operation: z.enum(["ApplyUnspecified", "ServersideApplied", "Created", "Unchanged", "Configured", ...RESULTS]),
    /** kubectl's verb, if that is not `apply` or `create`: `replace`, `scale`, `set image`, `rollout undo`. */
    verb: z.string().optional(),
  }),
  z.object({
    /** The wait for an object began or ended. */
    type: z.literal("wait"),
    ...onObject,
    operation: z.enum(["Reconciled", "Timeout", ...RESULTS]),
    message: z.string().optional(),
    /** For `kubectl wait`: `wait`, with its `--for` if that is known. */
    verb: z.string().optional(),
  }),
] as const;

/** The events that no adapter needs. */
const otherEvents = [
  // News of an object, which becomes the message of its wait.
  z.object({
    type: z.literal("status"),
    ...onObject,
    /** As kstatus says it: `Current`, `InProgress`, `Failed`, `NotFound`. */
    status: z.string(),
    message: z.string().optional(),
    /** Why it is stuck, where the event carries the object with its ReplicaSets and pods. */
    cause: causeSchema.optional(),
  }),
  // An object that is no longer wanted was deleted, or was not.
  z.object({
    type: z.literal("prune"),
    ...onObject,
    operation: z.enum(["PruneUnspecified", "Pruned", "PruneSkipped", ...RESULTS]),
    /** Why it was skipped. */
    reason: z.string().optional(),
  }),
  // The same in a teardown.
  z.object({
    type: z.literal("delete"),
    ...onObject,
    operation: z.enum(["DeleteUnspecified", "Deleted", "DeleteSkipped", ...RESULTS]),
    reason: z.string().optional(),
  }),
  // Objects were refused before the run began.
  z.object({ type: z.literal("validation"), ...common, identifiers: z.array(identifier), error: z.string() }),
  // What Helm says of a release. Its steps are in docs/helm.md.
  z.object({
    type: z.literal("release"),
    ...common,
    step: z.enum(["begin", "plan", "hook", "applying", "object", "waiting", "ready", "failing", "failed", "done"]),
    verb: z.enum(["install", "upgrade", "rollback", "uninstall"]).optional(),
    name: z.string().optional(),
    namespace: z.string().optional(),
    revision: z.int().optional(),
    /** For `begin`: only an echo shows it, so Helm's own output may never come. */
    presumed: z.boolean().optional(),
    dryRun: z.boolean().optional(),
    identifier: identifier.optional(),
    operation: z.enum(["Created", "Configured", "Successful", "Unchanged", "Deleted", "Skipped"]).optional(),
    message: z.string().optional(),
    error: z.string().optional(),
    /** The release's objects in the order of their work, from its record. */
    stages: z.array(z.object({ name: z.string(), identifiers: z.array(identifier) })).optional(),
  }),
  // No channel has the rest. They carry what a log or a process says around the events.
  // A banner that only the beginning of a run has.
  z.object({ type: z.literal("start"), ...common, dryRun: z.boolean().optional(), destroy: z.boolean().optional() }),
  // The command that the events from here on are of, as a shell echoed it. Its `time` is when it began.
  z.object({
    type: z.literal("command"),
    ...common,
    /** Absent if that is not known. */
    command: z
      .object({
        tool: z.string(),
        verb: z.string(),
        targets: z.array(z.string()).optional(),
        files: z.array(z.string()).optional(),
      })
      .optional(),
    scope: scopeSchema.optional(),
    dryRun: z.boolean().optional(),
  }),
  // An error that the script tolerated, or that seems to be another program's.
  z.object({
    type: z.literal("warning"),
    ...common,
    message: z.string(),
    /** The deploy may have died of it, so the outcome cannot be Succeeded unless another run follows. */
    doubt: z.boolean().optional(),
  }),
  // `kube-progress run` began a command or, with an `outcome`, gave its verdict on it. `error` is the digest.
  z.object({
    type: z.literal("wrapper"),
    ...common,
    outcome: z.enum(["Succeeded", "Failed", "Incomplete"]).optional(),
    error: z.string().optional(),
  }),
  // The applier's own count of failure events so far.
  z.object({ type: z.literal("totals"), ...common, action, failures: z.int().nonnegative() }),
  // One of Config Sync's closing lines.
  z.object({
    type: z.literal("results"),
    ...common,
    action: z.enum(["Apply", "Delete"]),
    phase: z.enum(["Actuations", "Reconciles"]),
    results: z.array(z.object({ identifier, operation: z.enum(["Successful", "Skipped", "Failed", "Timeout"]) })),
  }),
  // An event was there but could not be read, so the run cannot be vouched for.
  z.object({ type: z.literal("malformed"), ...common, message: z.string().optional() }),
  // The applier's process ended.
  z.object({
    type: z.literal("exit"),
    ...common,
    code: z.int().nullable(),
    signal: z.string().nullable(),
    /** The end of a script's standard error, masked. */
    lastLines: z.array(z.string()).optional(),
  }),
] as const;

/** Checks an {@link ApplierEvent}. */
export const applierEventSchema = z.discriminatedUnion("type", [...adapterEvents, ...otherEvents]);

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

/** The error of a command that failed, where nothing else says why. */
export function exitError({ code, lastLines = [] }: Pick<EventOf<"exit">, "code" | "lastLines">): string {
  return [`the command exited with code ${code}`, ...lastLines].join("\n");
}

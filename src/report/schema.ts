/**
 * What a report is: its types, and then the schemas that check JSON against them. A new field goes in both, and the
 * last lines of this file do not compile until it has.
 *
 * Callers pass reports as `Record<string, unknown>`, which an `interface` would not allow, and some compile with
 * `exactOptionalPropertyTypes`. Hence `type`, and `| undefined`.
 */
import * as z from "zod";
import type { SameType } from "../core/same-type.js";
import type { Scope } from "../kube/identity.js";
import { OUTCOMES, type REASONS, TYPES } from "./vocabulary.js";

/** An immutable snapshot of a rollout: nelm's progrep v1.31 report, with a verdict, counts and causes added. */
export type ProgressReport = {
  /** Every operation of every plan so far, in order. The array is built on first read. */
  readonly operations: readonly Operation[];
  /** `Running` until the verdict is given. */
  readonly outcome: Outcome;
  /** How many operations on objects have each status. */
  readonly counts: Counts;
  /** Whether the current plan is known in full, so that `counts.total` will not grow. */
  readonly planned: boolean;
  /** The first 100 failures that belong to no one operation. */
  readonly errors: readonly string[];
  /** What a reader must know beside the verdict, such as why it is Incomplete. They never change it. */
  readonly warnings?: readonly string[] | undefined;
  /** Which run this is. Live sources give it and recordings keep it; a replayed log has none. */
  readonly run?: Run | undefined;
};

/** What tells one run from others. Its title and labels are outside text, masked and at most 200 characters long. */
export type Run = {
  /** Also its name on a server or a broker. */
  readonly id: string;
  readonly title: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The commit that was being deployed. */
  readonly commit?: string | undefined;
  /** The page of its CI job. */
  readonly url?: string | undefined;
  /** RFC 3339: when the command began, which may be long before its first operation. */
  readonly startedAt: string;
  /** When the verdict was given. */
  readonly finishedAt?: string | undefined;
};

/** One node of a plan's graph. It keeps its `id` and its place for good, and its identity until it changes. */
export type Operation = {
  /** The object's API group. This and the next four are `""` where there is no object, or the input does not say. */
  readonly Group: string;
  /** The object's API version, without its group. */
  readonly Version: string;
  /** The object's kind. */
  readonly Kind: string;
  /** The object's name. */
  readonly name: string;
  /** The object's namespace. */
  readonly namespace: string;
  /** What it does. An `Apply` may turn out to be a `Create`, an `Update` or a `NoOp`. */
  readonly type: OperationType;
  /** Counts from 0, and tells apart operations that would otherwise have one id. */
  readonly iteration: number;
  /** Unique in its report, such as `apply/1/0/shop:apps:Deployment:web`. */
  readonly id: string;
  /** The family of its type. */
  readonly category: Category;
  /** How far it has come. */
  readonly status: Status;
  /** The ids of the operations that it follows, all of which are listed earlier. */
  readonly dependsOn: readonly string[];
  /** Why it has its status. Later versions may give other reasons, so any string is allowed. */
  readonly reason?: Reason | (string & {}) | undefined;
  /** The error, or the latest status. Never an object's body. */
  readonly message?: string | undefined;
  /** For `DependencyFailed`, the id of the operation at the root of the chain. */
  readonly blockedBy?: string | undefined;
  /** RFC 3339, by the input's own clock. Absent if the input has no times. */
  readonly startedAt?: string | undefined;
  /** As `startedAt`. */
  readonly finishedAt?: string | undefined;
  /** What was asked, where `type` does not say: `prune`, `scale`, `rollout undo`, `wait --for=delete`. */
  readonly verb?: string | undefined;
  /** It was only rehearsed. */
  readonly dryRun?: true | undefined;
  /** Where its command acted, if the input shows that. */
  readonly scope?: Scope | undefined;
  /** Why it is stuck or failed, by the cluster's account. */
  readonly cause?: Cause | undefined;
  /** What went out, on the wait for a workload or an owner, and on a Helm release. */
  readonly rollout?: Rollout | undefined;
  /** On a wait: its object, or the pod of its `cause`, has been deleted, so there is nothing left to look at. */
  readonly gone?: true | undefined;
  /** The id of the wait for the Kustomization, HelmRelease or Application that deploys its object. */
  readonly owner?: string | undefined;
  /** The id of the later operation that made up for this failure. Without it, a failure stands. */
  readonly clearedBy?: string | undefined;
};

/** Why an object is stuck or has failed, by the cluster's account. */
export type Cause = {
  /** Kubernetes' own word, such as `CrashLoopBackOff`. */
  readonly reason: string;
  /** One line that is enough to act on. */
  readonly message: string;
  /** Where it was found, such as `Pod shop/web-5d8d9-q9hxk`. */
  readonly object?: string | undefined;
  /** The container at fault. */
  readonly container?: string | undefined;
  /** Given if that container has ended: how often it has been restarted. */
  readonly restarts?: number | undefined;
  /** The container's last lines, if they were asked for. */
  readonly logs?: readonly string[] | undefined;
  /** RFC 3339: since when the object has been in trouble, if the cluster shows that. */
  readonly since?: string | undefined;
};

/** What a deploy changed of a workload or a release, by the cluster's account. */
export type Rollout = {
  /** The revision that went out. */
  readonly revision?: number | undefined;
  /** For an owner: the commit, chart version or digest that is going out, or else the one that is awaited. */
  readonly source?: string | undefined;
  /** The containers whose image changed. */
  readonly images?: readonly ImageChange[] | undefined;
  /** The image that the workload's spec gives each container, changed or not. */
  readonly running?: Readonly<Record<string, string>> | undefined;
  /** The revision that was live before. Absent for a first install. */
  readonly previous?: number | undefined;
  /** How many pods of `previous` are still ready. It is 0 only if no pod of any revision is. */
  readonly serving?: number | undefined;
  /** An earlier deploy had already failed to replace `previous` when this one began. For a release, `previous` has been seen to serve. */
  readonly wasStuck?: true | undefined;
  /** For a release: the `HELM_DRIVER` that was set. */
  readonly driver?: string | undefined;
  /** Going back to `previous` by hand, or reverting the commit in `source`, undoes it for good. */
  readonly undoable?: true | undefined;
};

/** A container's image, before and after. A new container has no `from`. */
export type ImageChange = { readonly container: string; readonly from?: string | undefined; readonly to: string };

/** How many `resource` and `track` operations a report has, in all and with each {@link Status}. */
export type Counts = {
  readonly total: number;
  readonly pending: number;
  readonly progressing: number;
  readonly completed: number;
  readonly failed: number;
  readonly canceled: number;
};

/** `Running` until the verdict is given. `Incomplete`: no failure stands, but success is not known. */
export type Outcome = "Running" | "Succeeded" | "Failed" | "Incomplete";

/** How far an operation has come. `Canceled`: it never ran, or newer work or a failed part of it ended it. */
export type Status = "Pending" | "Progressing" | "Completed" | "Failed" | "Canceled";

/** An end of a stage, a change to an object, a wait for one, or a change to a release or to kpt's inventory. */
export type Category = "meta" | "resource" | "track" | "release";

/** What an operation does. */
export type OperationType = (typeof TYPES)[Category][number];

/** The reasons that this version gives for an operation's status. */
export type Reason = keyof typeof REASONS | "Error";

/** A report with exactly the keys of progrep v1.31. */
export type ProgrepReport = { operations: ProgrepOperation[] };

/** An {@link Operation} with exactly the keys of progrep v1.31. */
export type ProgrepOperation = {
  Group: string;
  Version: string;
  Kind: string;
  name: string;
  namespace: string;
  type: OperationType;
  iteration: number;
  id: string;
  category: Category;
  status: Status;
  dependsOn: readonly string[];
};

/** A report in the form of progrep v1.22, with a stage report for each plan. */
export type StageReports = { StageReports: { Operations: StageOperation[] }[] };

/** A change to an object, or a wait for one, in the form of progrep v1.22. */
export type StageOperation = StageObject & {
  Type: "Create" | "Update" | "Apply" | "Recreate" | "Delete" | "TrackReadiness" | "TrackPresence" | "TrackAbsence";
  Status: "Pending" | "Progressing" | "Completed" | "Failed";
  /** The objects of its direct predecessors that are not Completed. */
  WaitingFor: StageObject[] | null;
};

/** An object as progrep v1.22 names it. */
export type StageObject = { Group: string; Version: string; Kind: string; Name: string; Namespace: string };

const count = z.int().nonnegative();
const time = z.iso.datetime({ offset: true });

// Capitalised as in Go, where GroupVersionKind has no JSON tags.
const groupVersionKind = { Group: z.string(), Version: z.string(), Kind: z.string() };
const objectRef = z.object({ ...groupVersionKind, name: z.string(), namespace: z.string() });

const progrepOperation = z.object({
  ...objectRef.shape,
  type: z.enum([...TYPES.meta, ...TYPES.resource, ...TYPES.track, ...TYPES.release]),
  iteration: count,
  id: z.string(),
  category: z.enum(["meta", "resource", "track", "release"]),
  status: z.enum(["Pending", "Progressing", "Completed", "Failed", "Canceled"]),
  dependsOn: z.array(z.string()).readonly(),
});

const text = z.string().optional();
const texts = z.record(z.string(), z.string()).readonly();

export const scopeSchema = z.object({
  kubeconfig: text,
  context: text,
  namespace: text,
  package: text,
  release: text,
  server: text,
});

export const causeSchema = z.object({
  reason: z.string(),
  message: z.string(),
  object: text,
  container: text,
  restarts: count.optional(),
  logs: z.array(z.string()).readonly().optional(),
  since: time.optional(),
});

const imageChangeSchema = z.object({ container: z.string(), from: text, to: z.string() });
const rolloutSchema = z.object({
  revision: count.optional(),
  source: text,
  images: z.array(imageChangeSchema.readonly()).readonly().optional(),
  running: texts.optional(),
  previous: count.optional(),
  serving: count.optional(),
  wasStuck: z.literal(true).optional(),
  driver: text,
  undoable: z.literal(true).optional(),
});

export const operationSchema = z.object({
  ...progrepOperation.shape,
  reason: z.string().optional(),
  message: z.string().optional(),
  blockedBy: z.string().optional(),
  startedAt: time.optional(),
  finishedAt: time.optional(),
  verb: text,
  dryRun: z.literal(true).optional(),
  scope: scopeSchema.readonly().optional(),
  cause: causeSchema.readonly().optional(),
  rollout: rolloutSchema.readonly().optional(),
  gone: z.literal(true).optional(),
  owner: text,
  clearedBy: text,
});

const runSchema = z.object({
  id: z.string(),
  title: z.string(),
  labels: texts,
  commit: text,
  url: text,
  startedAt: time,
  finishedAt: time.optional(),
});

/** Checks a {@link ProgressReport} that arrived as JSON. */
export const progressReportSchema = z.object({
  operations: z.array(operationSchema.readonly()).readonly(),
  outcome: z.enum(OUTCOMES),
  counts: z
    .object({ total: count, pending: count, progressing: count, completed: count, failed: count, canceled: count })
    .readonly(),
  planned: z.boolean(),
  errors: z.array(z.string()).readonly(),
  warnings: z.array(z.string()).readonly().optional(),
  run: runSchema.readonly().optional(),
});

/** Checks a {@link ProgrepReport}. */
export const progrepReportSchema = z.object({ operations: z.array(progrepOperation) });

const stageObject = z.object({ ...groupVersionKind, Name: z.string(), Namespace: z.string() });
const stageOperation = stageObject.extend({
  Type: z.enum(["Create", "Update", "Apply", "Recreate", "Delete", ...TYPES.track]),
  Status: z.enum(["Pending", "Progressing", "Completed", "Failed"]),
  WaitingFor: z.array(stageObject).nullable(),
});

/** Checks {@link StageReports}. */
export const stageReportsSchema = z.object({
  StageReports: z.array(z.object({ Operations: z.array(stageOperation) })),
});

true satisfies SameType<ProgressReport, z.infer<typeof progressReportSchema>>;
true satisfies SameType<ProgrepReport, z.infer<typeof progrepReportSchema>>;
true satisfies SameType<StageReports, z.infer<typeof stageReportsSchema>>;

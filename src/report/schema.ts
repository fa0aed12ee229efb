import * as z from "zod";
import { OUTCOMES, TYPES } from "./vocabulary.js";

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

export const scopeSchema = z.object({
  kubeconfig: text,
  context: text,
  namespace: text,
  package: text,
  release: text,
  server: text,
});

export const causeSchema = z.object({
  /** Kubernetes' own word, such as `CrashLoopBackOff`. */
  reason: z.string(),
  /** One line that is enough to act on. */
  message: z.string(),
  /** Where it was found, such as `Pod shop/web-5d8d9-q9hxk`. */
  object: text,
  container: text,
  /** The container's last lines, if they were asked for. */
  logs: z.array(z.string()).readonly().optional(),
});

export const operationSchema = z.object({
  ...progrepOperation.shape,
  reason: z.string().optional(),
  message: z.string().optional(),
  blockedBy: z.string().optional(),
  startedAt: time.optional(),
  finishedAt: time.optional(),
  /** What was asked, where `type` does not say: `prune`, `scale`, `rollout undo`, `wait --for=delete`. */
  verb: text,
  /** It was only rehearsed. */
  dryRun: z.literal(true).optional(),
  /** Where its command acted, if the input shows that. */
  scope: scopeSchema.readonly().optional(),
  /** Why it is stuck or failed, by the cluster's account. */
  cause: causeSchema.readonly().optional(),
  /** The id of the later operation that made up for this failure. Without it, a failure stands. */
  clearedBy: text,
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
  /** What a reader must know beside the verdict. They never change it. */
  warnings: z.array(z.string()).readonly().optional(),
});

/** Checks a {@link ProgrepReport}. */
export const progrepReportSchema = z.object({ operations: z.array(progrepOperation) });

const stageObjectRef = z.object({ ...groupVersionKind, Name: z.string(), Namespace: z.string() });

/** Checks {@link StageReports}. */
export const stageReportsSchema = z.object({
  StageReports: z.array(
    z.object({
      Operations: z.array(
        z.object({
          ...stageObjectRef.shape,
          Type: z.enum(["Create", "Update", "Apply", "Recreate", "Delete", ...TYPES.track]),
          Status: z.enum(["Pending", "Progressing", "Completed", "Failed"]),
          WaitingFor: z.array(stageObjectRef).nullable(),
        }),
      ),
    }),
  ),
});

/** An immutable snapshot of a rollout: nelm's progrep v1.31 report, with a verdict, counts and causes added. */
export type ProgressReport = Readonly<z.infer<typeof progressReportSchema>>;
/** One node of a plan's graph. It keeps its `id` and its place for good, and its identity until it changes. */
export type Operation = Readonly<z.infer<typeof operationSchema>>;
/** A report with exactly the keys of progrep v1.31. */
export type ProgrepReport = z.infer<typeof progrepReportSchema>;
/** A report in the form of progrep v1.22. */
export type StageReports = z.infer<typeof stageReportsSchema>;
/** `Running` until the verdict is given. */
export type Outcome = ProgressReport["outcome"];

export type Cause = Readonly<z.infer<typeof causeSchema>>;
export type OperationType = Operation["type"];
export type Status = Operation["status"];
export type Counts = ProgressReport["counts"];

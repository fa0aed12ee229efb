import * as z from "zod";

const TYPES = {
  meta: ["StageStart", "StageEnd"],
  resource: ["Create", "Update", "Apply", "Recreate", "Delete", "NoOp"],
  track: ["TrackReadiness", "TrackPresence", "TrackAbsence"],
  release: ["CreateRelease", "UpdateRelease", "DeleteRelease"],
} as const;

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

export const operationSchema = z.object({
  ...progrepOperation.shape,
  reason: z.string().optional(),
  message: z.string().optional(),
  blockedBy: z.string().optional(),
  startedAt: time.optional(),
  finishedAt: time.optional(),
});

/** Checks a {@link ProgressReport} that arrived as JSON. */
export const progressReportSchema = z.object({
  operations: z.array(operationSchema.readonly()).readonly(),
  outcome: z.enum(["Running", "Succeeded", "Failed", "Incomplete"]),
  counts: z
    .object({ total: count, pending: count, progressing: count, completed: count, failed: count, canceled: count })
    .readonly(),
  planned: z.boolean(),
  errors: z.array(z.string()).readonly(),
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

export type ObjectRef = Readonly<z.infer<typeof objectRef>>;
export type OperationType = Operation["type"];
export type Status = Operation["status"];
export type Counts = ProgressReport["counts"];

export const CATEGORY_OF = Object.fromEntries(
  Object.entries(TYPES).flatMap(([category, types]) => types.map((type) => [type, category])),
) as Record<OperationType, Operation["category"]>;

import * as z from "zod";
import { type Operation, operationSchema, progressReportSchema } from "./schema.js";

export const FORMAT = "kube-progress-recording";
/** Raise this only for a change that an older reader would misread. Added fields need no new version. */
export const VERSION = 1;

export const headerSchema = z.object({
  format: z.literal(FORMAT),
  version: z.int().positive(),
  /** Its operations carry `clearedBy` and `dryRun`. */
  marksCleared: z.boolean().optional(),
});

const { outcome, planned, errors, warnings, run } = progressReportSchema.shape;

export const frameSchema = z.object({
  time: z.iso.datetime({ offset: true }),
  /** The plan under way is known to be a dry run. */
  dryRun: z.boolean().optional(),
  /** The operations so far are dropped, and this frame lists them anew. */
  reset: z.boolean().optional(),
  /** Those that are new or have changed. A new id goes at the end. */
  operations: z.array(operationSchema),
  /** The next line is part of the same report. */
  more: z.boolean().optional(),
  outcome,
  planned,
  errors,
  warnings,
  /** Given in the first frame, and when it changes. */
  run,
});

/** Any line of a recording. */
export const recordingLineSchema = z.union([headerSchema, frameSchema, z.object({ end: z.literal(true) })]);

export type Frame = Omit<z.infer<typeof frameSchema>, "operations"> & { operations: Operation[] };

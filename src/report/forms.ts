import { toProgrep, toStageReports } from "./progrep.js";
import type { ProgressReport } from "./schema.js";

/** The forms in which a report can be given out. */
export const SCHEMAS = {
  full: (report) => report,
  progrep: toProgrep,
  stages: toStageReports,
} satisfies Record<string, (report: ProgressReport) => object>;

export type SchemaName = keyof typeof SCHEMAS;

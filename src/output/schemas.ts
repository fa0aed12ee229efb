import { toProgrep, toStageReports } from "../report/progrep.js";
import type { ProgressReport } from "../report/schema.js";

/** The forms in which a report can be given out. */
export const SCHEMAS = {
  full: (report) => report,
  progrep: toProgrep,
  stages: toStageReports,
} satisfies Record<string, (report: ProgressReport) => object>;

export type SchemaName = keyof typeof SCHEMAS;

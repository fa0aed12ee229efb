export { type DecodeOptions, decodeApplierLog } from "./applier/decode.js";
export { type ApplierEvent, applierEventSchema } from "./applier/event.js";
export type { Plan } from "./applier/forecast/plan.js";
export {
  type FromApplierOptions,
  fromApplier,
  type ProgressOptions,
  toProgressReports,
} from "./applier/to-progress-reports.js";
export { InputError } from "./core/limits.js";
export type { Warning } from "./core/warning.js";
export { toRecording } from "./recording/write.js";
export { type ReplayOptions, replayLog } from "./replay/replay-log.js";
export { diffReports } from "./report/diff.js";
export { toProgrep, toStageReports } from "./report/progrep.js";
export {
  type Operation,
  type Outcome,
  type ProgrepReport,
  type ProgressReport,
  progrepReportSchema,
  progressReportSchema,
  type StageReports,
  stageReportsSchema,
} from "./report/schema.js";
export { type ReportStream, shareReports } from "./report/stream.js";

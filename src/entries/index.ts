export { InputError } from "../core/limits.js";
export type { Warning } from "../core/warning.js";
export { type HealthOptions, healthOf } from "../kube/health/health-of.js";
export { compileHealthRules, type HealthRule } from "../kube/health/rules.js";
export type { Health, HealthRules } from "../kube/kinds/kind.js";
export { type ApplierEvent, applierEventSchema } from "../mapping/event.js";
export { toMarkdown } from "../outputs/files/markdown.js";
export { toRecording } from "../outputs/recording/write.js";
export { diffReports } from "../report/diff.js";
export { toProgrep, toStageReports } from "../report/progrep.js";
export {
  type ImageChange,
  type Operation,
  type Outcome,
  type ProgrepReport,
  type ProgressReport,
  progrepReportSchema,
  progressReportSchema,
  type Rollout,
  type StageReports,
  stageReportsSchema,
} from "../report/schema.js";
export { type ReportStream, shareReports } from "../report/stream.js";
export { type ObjectSummary, type RootCause, type Summary, summarize } from "../report/summary.js";
export type { Plan } from "../sources/channel/given-plan.js";
export {
  type FromApplierOptions,
  fromApplier,
  type ProgressOptions,
  toProgressReports,
} from "../sources/channel/to-progress-reports.js";
export { type DecodeOptions, decodeApplierLog } from "../sources/log/decode.js";
export { type ReplayOptions, replayLog } from "../sources/replay/replay-log.js";

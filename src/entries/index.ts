export { InputError, type Limits } from "../core/limits.js";
export type { DesiredObject } from "../engine/model/state.js";
export { type HealthOptions, healthOf } from "../kube/health/health-of.js";
export { compileHealthRules, type HealthRule } from "../kube/health/rules.js";
export type { Identifier } from "../kube/identity.js";
export type { Health, HealthRules } from "../kube/kinds/kind.js";
export {
  type Action,
  type ActionGroup,
  type ActionResult,
  type AdapterEvent,
  type ApplierEvent,
  applierEventSchema,
} from "../mapping/event.js";
export { toHtml } from "../outputs/files/html.js";
export { toJUnit } from "../outputs/files/junit.js";
export { toMarkdown } from "../outputs/files/markdown.js";
export { toRecording } from "../outputs/recording/write.js";
export { diffReports } from "../report/diff.js";
export { toProgrep, toStageReports } from "../report/forms.js";
export type { RootCause } from "../report/root-cause.js";
export {
  type ProgrepOperation,
  type ProgrepReport,
  progrepReportSchema,
  progressReportSchema,
  type StageObject,
  type StageOperation,
  type StageReports,
  stageReportsSchema,
} from "../report/schema.js";
export { shareReports } from "../report/stream.js";
export { type ObjectSummary, type Summary, summarize } from "../report/summary.js";
export type { Timed } from "../report/times.js";
export type { ObjectState } from "../report/words.js";
export type { Plan } from "../sources/channel/given-forecast.js";
export {
  type FromApplierOptions,
  fromApplier,
  type ProgressOptions,
  toProgressReports,
} from "../sources/channel/to-progress-reports.js";
export { decodeApplierLog } from "../sources/log/decode.js";
export type { DecodeOptions } from "../sources/log/options.js";
export { type ReplayOptions, replayLog } from "../sources/replay/replay-log.js";
export type { DialectName } from "../tools/contract/tool.js";
export * from "./common-types.js";

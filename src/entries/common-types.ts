/** The types that every entry exports, so that a program can name a report and its parts from the one that it uses. */
export type { Warning } from "../core/warning.js";
export type { Scope } from "../kube/identity.js";
export type {
  Category,
  Cause,
  Counts,
  ImageChange,
  Operation,
  OperationType,
  Outcome,
  ProgressReport,
  Reason,
  Rollout,
  Run,
  Status,
} from "../report/schema.js";
export type { ReportStream } from "../report/stream.js";

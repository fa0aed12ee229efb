export type { Annotated, RunInfo } from "../report/run.js";
export type { RunSummary } from "../report/run-summary.js";
export { createReportServer, type ReportServer, type ReportServerOptions } from "../transport/server/server.js";
export * from "./common-types.js";

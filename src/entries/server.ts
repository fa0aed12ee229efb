export type { Annotated, RunInfo, RunSummary } from "../report/run.js";
export { createReportServer, type ReportServer, type ReportServerOptions } from "../transport/server/server.js";
export * from "./common-types.js";

export type { RunInfo, RunSummary } from "../report/run.js";
export { createReportServer, type ReportServer, type ReportServerOptions } from "../transport/server/server.js";

export type { Exit } from "../io/child.js";
export { type RecordOptions, recordTo } from "../outputs/recording/record-to.js";
export { type RunOptions, runApplier } from "../sources/command/run.js";
export { type ReplayFilesOptions, readPlan, replayFiles } from "../sources/replay/files.js";
export { checkStatus } from "../sources/status/check.js";
export type { StatusOptions } from "../sources/status/options.js";

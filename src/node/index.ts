export type { Exit } from "../process/child.js";
export { type ReplayFilesOptions, readPlan, replayFiles } from "./files.js";
export { type RecordOptions, recordTo } from "./record.js";
export { type RunOptions, runApplier } from "./run.js";

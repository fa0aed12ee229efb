export { type ReplayFilesOptions, readPlan, replayFiles } from "./files.js";

export type { ClusterOptions } from "./access.js";

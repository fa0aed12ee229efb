export type { MaestroMessage } from "../sources/maestro/message.js";
export {
  type MessageMeta,
  messageMetaSchema,
  type ReconcileStatus,
  type ResourceMessage,
  reconcileStatusSchema,
  resourceMessageSchema,
  type StatusMessage,
  statusMessageSchema,
} from "../sources/maestro/resource-protocol.js";
export type { MaestroOptions } from "../sources/maestro/to-steps.js";
export { toMaestroReports, type WatchMaestroOptions, watchMaestro } from "../sources/maestro/watch.js";
export * from "./common-types.js";

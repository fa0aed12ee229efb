export type { MaestroMessage } from "./message.js";
export {
  type MessageMeta,
  messageMetaSchema,
  type ReconcileStatus,
  type ResourceMessage,
  reconcileStatusSchema,
  resourceMessageSchema,
  type StatusMessage,
  statusMessageSchema,
} from "./schema.js";
export type { MaestroOptions } from "./to-steps.js";
export { toMaestroReports, type WatchMaestroOptions, watchMaestro } from "./watch.js";

import * as z from "zod";
import { conditionSchema, loose, looseTime } from "../../kube/api.js";

/** The fields of every message. `resourceGenerationID` is a string by contract and an integer in practice: both become a string. */
export const messageMetaSchema = z.object({
  sentTimestamp: z.number().catch(0),
  resourceGenerationID: z.union([z.string(), z.number()]).transform(String),
});

export const manifestSchema = z.looseObject({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: z.string().min(1),
    namespace: z.string().nullish(),
    deletionTimestamp: z.string().nullish(),
  }),
});

/** What the server publishes on `v1/CONSUMER/UID/content`. */
export const resourceMessageSchema = messageMetaSchema.extend({ content: manifestSchema });

/** What the agent says of its own work on an object. */
export const reconcileStatusSchema = z.object({
  observedGeneration: loose(z.int()),
  creationTimestamp: looseTime,
  conditions: z.array(conditionSchema).nullish(),
});

/** What the agent publishes on `v1/CONSUMER/UID/status`. */
export const statusMessageSchema = messageMetaSchema.extend({
  reconcileStatus: reconcileStatusSchema,
  contentStatus: z.unknown().optional(),
});

/** See {@link messageMetaSchema}. */
export type MessageMeta = z.infer<typeof messageMetaSchema>;
/** See {@link resourceMessageSchema}. */
export type ResourceMessage = z.infer<typeof resourceMessageSchema>;
/** See {@link reconcileStatusSchema}. */
export type ReconcileStatus = z.infer<typeof reconcileStatusSchema>;
/** See {@link statusMessageSchema}. */
export type StatusMessage = z.infer<typeof statusMessageSchema>;

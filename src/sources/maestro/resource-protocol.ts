/** The protocol of 2023, which has a pair of topics for each object. Its readers throw a ZodError on a malformed payload. */
import * as z from "zod";
import { fingerprint } from "../../core/text.js";
import { conditionOf, conditionSchema, explain, loose, looseTime } from "../../kube/api.js";
import { type Answer, accepted, failed, judged, manifestSchema, type Request, targetOf } from "./signal.js";

/** The fields of every message. `resourceGenerationID` is a string by contract and an integer in practice: both become a string. */
export const messageMetaSchema = z.object({
  sentTimestamp: z.number().catch(0),
  resourceGenerationID: z.union([z.string(), z.number()]).transform(String),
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

/** Prefixes vary, so only the last three segments count. */
export const RESOURCE_TOPIC = /(?:^|\/)([^/]{1,256})\/([^/]{0,256})\/(content|status)$/;

export function readContent(consumer: string, id: string, payload: unknown): Request {
  const { content, ...meta } = resourceMessageSchema.parse(payload);
  const deletion = Boolean(content.metadata.deletionTimestamp);
  // Content is compared by its fingerprint, so that it need not be kept.
  const digest = deletion ? undefined : fingerprint(JSON.stringify(content));
  return { kind: "request", consumer, id, ...readMeta(meta), deletion, targets: [targetOf(content)], digest };
}

export function readStatus(consumer: string, id: string, payload: unknown): Answer {
  const { reconcileStatus, contentStatus, ...meta } = statusMessageSchema.parse(payload);
  const { conditions, observedGeneration, creationTimestamp: createdAt } = reconcileStatus;
  const deleted = conditionOf(conditions, "Deleted");
  const reconciled = conditionOf(conditions, "Reconciled");
  const deletion = deleted !== undefined && (deleted.status === "True" || !reconciled);
  const findingFor: Answer["findingFor"] = (target) => {
    if (deletion) return deleted.status === "True" ? accepted("Completed") : accepted("Progressing", explain(deleted));
    if (reconciled?.status === "False") return failed("Error", explain(reconciled));
    return reconciled?.status === "True" ? judged(target, contentStatus, observedGeneration) : undefined;
  };
  const { generation, time } = readMeta(meta);
  const order = time ? BigInt(Math.trunc(meta.sentTimestamp)) : undefined;
  return { kind: "answer", consumer, id, generation, time, deletion, order, createdAt, findingFor };
}

/** The time is in seconds, and the server always sends 0. */
function readMeta({ resourceGenerationID, sentTimestamp: seconds }: MessageMeta): Pick<Request, "generation" | "time"> {
  const time = seconds > 0 && seconds < 1e11 ? new Date(seconds * 1000).toISOString() : undefined;
  return { generation: resourceGenerationID, time };
}

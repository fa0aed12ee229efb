/** The protocol of 2023, which has a pair of topics for each object. Its readers throw a ZodError on a malformed payload. */
import { fingerprint } from "../../core/text.js";
import { conditionOf, explain } from "../../kube/api.js";
import { type MessageMeta, resourceMessageSchema, statusMessageSchema } from "./schema.js";
import { type Answer, accepted, failed, judged, type Request, targetOf } from "./signal.js";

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

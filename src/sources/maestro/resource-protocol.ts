import { fingerprint } from "../../core/text.js";
import { conditionOf, explain } from "../../kube/api.js";
import { readinessOf } from "./readiness.js";
import { resourceMessageSchema, statusMessageSchema } from "./schema.js";
import { done, refused, type Signal, targetOf } from "./signal.js";

/** Prefixes vary, so only the last three segments count. */
export const RESOURCE_TOPIC = /(?:^|\/)([^/]{1,256})\/([^/]{0,256})\/(content|status)$/;

/** Reads the protocol of 2023: one object a topic. Throws a ZodError if the payload is malformed. */
export function readResourceMessage(consumer: string, id: string, leaf: string, payload: unknown): Signal | undefined {
  if (leaf === "content") {
    const { resourceGenerationID: generation, sentTimestamp, content } = resourceMessageSchema.parse(payload);
    const deletion = Boolean(content.metadata.deletionTimestamp);
    // Content is compared by its fingerprint, so that it need not be kept.
    const digest = deletion ? 0 : fingerprint(JSON.stringify(content));
    return {
      kind: "request",
      consumer,
      id,
      generation,
      deletion,
      time: timeOf(sentTimestamp),
      targets: [targetOf(content)],
      digest,
    };
  }

  const {
    resourceGenerationID: generation,
    sentTimestamp,
    reconcileStatus,
    contentStatus,
  } = statusMessageSchema.parse(payload);
  const { conditions, observedGeneration, creationTimestamp: createdAt } = reconcileStatus;
  const deleted = conditionOf(conditions, "Deleted");
  const reconciled = conditionOf(conditions, "Reconciled");
  const deletion = deleted !== undefined && (deleted.status === "True" || !reconciled);
  const time = timeOf(sentTimestamp);
  return {
    kind: "answer",
    consumer,
    id,
    generation,
    deletion,
    time,
    order: time ? BigInt(Math.trunc(sentTimestamp)) : undefined,
    createdAt,
    findingFor({ ref, spec }) {
      if (deletion)
        return done(
          deleted.status === "True"
            ? { status: "Completed", message: "" }
            : { status: "Progressing", message: explain(deleted) },
        );
      if (reconciled?.status === "False") return refused(explain(reconciled));
      if (reconciled?.status !== "True") return undefined;
      return done(readinessOf({ ref, spec }, contentStatus, observedGeneration));
    },
  };
}

/** The server always sends 0. */
function timeOf(seconds: number): string | undefined {
  return seconds > 0 && seconds < 1e11 ? new Date(seconds * 1000).toISOString() : undefined;
}

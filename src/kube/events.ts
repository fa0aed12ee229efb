/** Kubernetes' Events, in one form whichever component wrote them. */

import * as z from "zod";
import { looseTime } from "./api.js";
import { metadataSchema, number, record, text } from "./object-schema.js";
import { millisOf } from "./objects.js";

const writtenSchema = z.object({
  metadata: metadataSchema.pick({ name: true, namespace: true, uid: true, creationTimestamp: true }),
  type: text,
  involvedObject: z.object({ kind: text, name: text, uid: text, fieldPath: text }).catch({}),
  reason: z.string().catch(""),
  message: z.string().catch(""),
  // The kubelet's Events have the first four of these, and the scheduler's the others.
  source: record({ component: text }),
  count: number,
  firstTimestamp: looseTime,
  lastTimestamp: looseTime,
  reportingComponent: text,
  eventTime: looseTime,
  series: record({ count: number, lastObservedTime: looseTime }),
});

const eventSchema = writtenSchema.transform(({ metadata, involvedObject, reason, series, ...it }) => ({
  metadata,
  involvedObject,
  /** The two keys of its object: the UID, and the kind with the name. */
  about: [involvedObject.uid ?? "", `${involvedObject.kind} ${metadata.namespace}/${involvedObject.name}`],
  reason,
  warning: it.type === "Warning",
  message: it.message.replace(/^\(combined from similar events\): /, ""),
  /** Who wrote it. */
  component: it.source?.component || it.reportingComponent || "",
  count: series?.count ?? it.count ?? 1,
  /** When it last happened, in milliseconds. */
  time: millisOf(series?.lastObservedTime ?? it.lastTimestamp ?? it.eventTime ?? metadata.creationTimestamp),
  /** When it first did. */
  since: millisOf(it.firstTimestamp ?? it.eventTime ?? metadata.creationTimestamp),
}));
export type KubeEvent = z.infer<typeof eventSchema>;

/** The few Normal Events that explain something. Most only record the steps of a healthy pod. */
const TELLING =
  /^(?:NotTriggerScaleUp|TriggeredScaleUp|FailedBinding|ExternalProvisioning|WaitForFirstConsumer|Completed|NodeNotReady)$/;

/** Undefined for one that explains nothing. */
export function readEvent(object: unknown): KubeEvent | undefined {
  const { type, reason } = Object(object);
  return type === "Warning" || TELLING.test(reason) ? eventSchema.safeParse(object).data : undefined;
}

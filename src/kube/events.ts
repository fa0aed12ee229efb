/** Kubernetes' Events, in one form whichever component wrote them. */

import * as z from "zod";
import { loose, looseTime } from "./api.js";
import { millisOf } from "./objects.js";

const text = loose(z.string());
const number = loose(z.number());

const eventSchema = z.object({
  metadata: z.object({
    name: z.string().catch(""),
    namespace: text,
    uid: z.string().catch(""),
    creationTimestamp: looseTime,
  }),
  involvedObject: z.object({ kind: text, name: text, uid: text, fieldPath: text }).catch({}),
  reason: z.string().catch(""),
  message: z.string().catch(""),
  // The kubelet's Events have the first four of these, and the scheduler's the others.
  source: loose(z.object({ component: text })),
  count: number,
  firstTimestamp: looseTime,
  lastTimestamp: looseTime,
  reportingComponent: text,
  eventTime: looseTime,
  series: loose(z.object({ count: number, lastObservedTime: looseTime })),
});

export interface KubeEvent
  extends Pick<z.infer<typeof eventSchema>, "metadata" | "involvedObject" | "reason" | "message"> {
  warning: boolean;
  /** Who wrote it. */
  component: string;
  count: number;
  /** When it last happened, in milliseconds. */
  time: number;
  /** When it first did. */
  since: number;
}

/** The few Normal Events that explain something. Most only record the steps of a healthy pod. */
const TELLING =
  /^(?:NotTriggerScaleUp|TriggeredScaleUp|FailedBinding|ExternalProvisioning|WaitForFirstConsumer|Completed|NodeNotReady)$/;

/** Undefined for one that explains nothing. */
export function readEvent(object: unknown): KubeEvent | undefined {
  const warning = Object(object).type === "Warning";
  const it = warning || TELLING.test(Object(object).reason) ? eventSchema.safeParse(object).data : undefined;
  if (!it) return undefined;
  const { metadata, involvedObject, reason, series } = it;
  return {
    ...{ metadata, involvedObject, reason, warning },
    message: it.message.replace(/^\(combined from similar events\): /, ""),
    component: it.source?.component || it.reportingComponent || "",
    count: series?.count ?? it.count ?? 1,
    time: millisOf(series?.lastObservedTime ?? it.lastTimestamp ?? it.eventTime ?? metadata.creationTimestamp),
    since: millisOf(it.firstTimestamp ?? it.eventTime ?? metadata.creationTimestamp),
  };
}

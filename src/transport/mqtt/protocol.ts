import * as z from "zod";
import { InputError } from "../../core/limits.js";
import type { BrokerOptions } from "../../io/broker.js";
import { progressReportSchema } from "../../report/schema.js";

export interface TopicOptions extends BrokerOptions {
  /** The topic under which runs are published. Default: `kube-progress`. */
  topic?: string;
}

/** The retained payload of `TOPIC/ID/report`. */
export const envelopeSchema = z.object({
  version: z.literal(1),
  title: z.string(),
  startedAt: z.iso.datetime({ offset: true }),
  /** Whether this is the run's final report. */
  ended: z.boolean(),
  /** The report's operations carry `clearedBy`. Without this, a reader derives it. */
  marksCleared: z.boolean().optional(),
  report: progressReportSchema,
});
export type Envelope = z.infer<typeof envelopeSchema>;

/** The retained payloads of `TOPIC/ID/publisher`: a heartbeat, and the last will. */
export const ALIVE = "alive";
export const LOST = "lost";
export const HEARTBEAT_MS = 30_000;

export function rootTopic({ topic = "kube-progress" }: TopicOptions): string {
  if (!/^\w[\w./-]*$/.test(topic)) throw new InputError('a topic may hold only letters, digits, ".", "_", "-" and "/"');
  return topic.replace(/\/+$/, "");
}

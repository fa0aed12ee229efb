import * as z from "zod";
import { InputError } from "../../core/limits.js";
import type { BrokerOptions, Message } from "../../io/broker.js";
import { progressReportSchema } from "../../report/schema.js";
import { isDryRun } from "../../report/standing.js";

export interface TopicOptions extends BrokerOptions {
  /** The topic under which runs are published. Default: `kube-progress`. */
  topic?: string;
}

const texts = z.array(z.string()).optional();

/**
 * The retained payload of `TOPIC/ID/report`, which all attempts under an id share. An attempt is known by its
 * `startedAt`, and leaves a short copy at `TOPIC/ID/attempts/TIME`, where no other can overwrite it.
 */
export const envelopeSchema = z.object({
  version: z.literal(1),
  title: z.string(),
  startedAt: z.iso.datetime({ offset: true }),
  /** Whether this is the run's final report. */
  ended: z.boolean(),
  /** The report's operations carry `clearedBy`. */
  marksCleared: z.boolean().optional(),
  report: progressReportSchema,
  /** With a shortened report: what a list says of the whole one. */
  facts: z.object({ dryRun: z.literal(true).optional(), contexts: texts, images: texts, stuckOn: texts }).optional(),
  /** With the final report: the closing notes that its terminal printed. */
  notes: z.array(z.string()).readonly().optional(),
});
export type Envelope = z.infer<typeof envelopeSchema>;

/** A dry run never replaces a real attempt, and one that has done nothing so far may yet turn out to be either. */
export function kindOf({ facts, report, ended }: Envelope): "real" | "dry" | "undecided" {
  if (facts ? facts.dryRun : isDryRun(report)) return "dry";
  return ended || report.counts.total > 0 ? "real" : "undecided";
}

/** The retained payloads of `TOPIC/ID/attempts/TIME/publisher`: a heartbeat, and the will. */
export const ALIVE = "alive";
export const LOST = "lost";
export const HEARTBEAT_MS = 30_000;

/** A message with its user properties: the attempt that it is from, and the expiry interval that it was sent with. */
export type RunMessage = Message & Record<"startedAt" | "expirySeconds", string>;

/** By the broker's own clock, which counts a message's expiry interval down. Undefined if it has none. */
export function ageMsOf({ retained, secondsLeft, expirySeconds }: RunMessage): number | undefined {
  if (!retained) return 0;
  return secondsLeft === undefined ? undefined : Math.max(0, Number(expirySeconds) - secondsLeft) * 1000;
}

export function rootTopic({ topic = "kube-progress" }: TopicOptions): string {
  if (!/^\w[\w./-]*$/.test(topic)) throw new InputError('a topic may hold only letters, digits, ".", "_", "-" and "/"');
  return topic.replace(/\/+$/, "");
}

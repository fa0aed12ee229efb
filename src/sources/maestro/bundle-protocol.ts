import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { type Condition, conditionOf, conditionSchema, explain, goSlice, loose, looseTime } from "../../kube/api.js";
import type { ObjectRef } from "../../kube/identity.js";
import { type Answer, accepted, failed, judged, manifestSchema, type Signal, type Target, targetOf } from "./signal.js";

const TYPE = /\.manifestbundles\.(spec|status)\.(\w+)$/;
export const BUNDLE_TOPIC = /\/(?:source|agent)events$/;

/** Binary mode has strings only, and the structured form has numbers. */
const counter = z
  .union([z.string().regex(/^\d{1,32}$/), z.number().nonnegative().refine(Number.isInteger)])
  .transform(BigInt);
const attributesSchema = z.object({
  resourceid: z.string(),
  resourceversion: counter,
  clustername: z.string(),
  sequenceid: counter.optional(),
  deletiontimestamp: loose(z.string()),
  time: looseTime,
});

const text = z.string().default("");
const resourceIdentifier = z.object({ group: text, resource: z.string(), name: text, namespace: text });
const feedbackRule = z.object({ jsonPaths: goSlice(z.object({ name: z.string(), path: z.string() })) });
const bundleSchema = z.object({
  manifests: goSlice(manifestSchema),
  manifestConfigs: goSlice(z.object({ resourceIdentifier, feedbackRules: goSlice(feedbackRule) })),
});

const feedbackValue = z.object({ name: z.string(), fieldValue: z.object({ jsonRaw: loose(z.string()) }) });
const manifestStatus = z.object({
  resourceMeta: z.object({ ordinal: z.int().default(0) }),
  conditions: goSlice(conditionSchema),
  statusFeedback: z.object({ values: goSlice(feedbackValue) }).nullish(),
});
const statusSchema = z.object({ conditions: goSlice(conditionSchema), resourceStatus: goSlice(manifestStatus) });

export function isBundleEvent(type: unknown): boolean {
  return typeof type === "string" && TYPE.test(type.slice(-200));
}

/** Reads a CloudEvent that carries a ManifestBundle or its status. Throws a ZodError if it is malformed. */
export function readBundleEvent(attributes: Record<string, unknown>, data: unknown): Signal | undefined {
  const [, side, action] = TYPE.exec(String(attributes.type).slice(-200)) ?? [];
  if (!side || action === "resync_request") return undefined;
  const event = attributesSchema.parse(attributes);
  const version = event.resourceversion;
  const about = { consumer: event.clustername, id: event.resourceid, generation: String(version), time: event.time };
  if (side === "status") return { kind: "answer", ...about, order: event.sequenceid, ...readStatus(data, version) };

  const deletion = Boolean(event.deletiontimestamp) || action === "delete_request";
  const creation = action === "create_request" || (action === "resync_response" && version === 1n);
  const release = deletion ? "DeleteRelease" : creation ? "CreateRelease" : "UpdateRelease";
  return { kind: "request", ...about, deletion, release, targets: targetsOf(deletion ? (data ?? {}) : data) };
}

function targetsOf(data: unknown): Target[] {
  const { manifests, manifestConfigs } = bundleSchema.parse(data);
  const feedbacks = manifestConfigs.flatMap(({ resourceIdentifier, feedbackRules }) => {
    const whole = feedbackRules.flatMap(({ jsonPaths }) => jsonPaths).find(({ path }) => path === ".status");
    return whole ? [{ ...resourceIdentifier, feedback: whole.name }] : [];
  });
  return manifests.map(targetOf).map((target) => {
    const feedback = feedbacks.find((it) => names(it, target.ref))?.feedback;
    return { ...target, hasStatus: feedback !== undefined, feedback };
  });
}

/** A feedback rule names the object's resource, which is the plural of its kind. */
function names({ group, resource, name, namespace }: z.infer<typeof resourceIdentifier>, ref: ObjectRef): boolean {
  const stem = ref.Kind.toLowerCase().slice(0, -1);
  const isPlural = resource.startsWith(stem) && resource.length <= stem.length + 3;
  return isPlural && group === ref.Group && name === ref.name && namespace === ref.namespace;
}

function readStatus(data: unknown, version: bigint): Pick<Answer, "deletion" | "findingFor"> {
  const { conditions, resourceStatus } = statusSchema.parse(data);
  const has = (type: string): boolean => conditionOf(conditions, type)?.status === "True";
  if (has("Deleted")) return { deletion: true, findingFor: () => accepted("Completed") };
  if (has("Deleting")) return { deletion: true, findingFor: () => accepted("Progressing", "Deleting") };

  // A status carries the agent's current version even if its conditions are about an older one.
  const isStale = (condition: Condition | undefined): boolean => (condition?.observedGeneration || version) < version;
  const byOrdinal = new Map(resourceStatus.map((it) => [it.resourceMeta.ordinal, it]));
  const overall = conditionOf(conditions, "Applied");

  const findingFor: Answer["findingFor"] = (target, ordinal) => {
    const own = byOrdinal.get(ordinal);
    const applied = conditionOf(own?.conditions, "Applied") ?? overall;
    if (isStale(overall) || isStale(applied)) return undefined;
    if (applied?.status !== "True") return applied?.status === "False" ? failed("Error", explain(applied)) : undefined;

    const available = conditionOf(own?.conditions ?? conditions, "Available");
    if (available?.status === "False") return accepted("Progressing", explain(available));
    if (available?.status !== "True" || isStale(available) || isStale(conditionOf(conditions, "Available")))
      return accepted("Progressing", "Not yet seen in the cluster");
    if (!target.feedback) return accepted("Completed");

    const raw = own?.statusFeedback?.values.find(({ name }) => name === target.feedback)?.fieldValue.jsonRaw;
    if (raw !== undefined) return judged(target, parseJson(raw) ?? "unreadable");
    const synced = conditionOf(own?.conditions, "StatusFeedbackSynced");
    if (synced?.status === "True") return judged(target, {});
    return accepted("Progressing", synced ? explain(synced) : "No status feedback yet");
  };
  return { deletion: false, findingFor };
}

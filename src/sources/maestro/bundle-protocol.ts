import * as z from "zod";
import { parseJson } from "../../core/text.js";
import { type Condition, conditionOf, conditionSchema, explain, goSlice, loose, looseTime } from "../../kube/api.js";
import { readinessOf } from "./readiness.js";
import { manifestSchema } from "./schema.js";
import { type Answer, done, type Finding, refused, type Signal, type Target, targetOf } from "./signal.js";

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

const identity = { group: z.string().default(""), name: z.string().default(""), namespace: z.string().default("") };
const bundleSchema = z.object({
  manifests: goSlice(manifestSchema),
  manifestConfigs: goSlice(
    z.object({
      resourceIdentifier: z.object({ ...identity, resource: z.string() }),
      feedbackRules: goSlice(z.object({ jsonPaths: goSlice(z.object({ name: z.string(), path: z.string() })) })),
    }),
  ),
});
const statusSchema = z.object({
  conditions: goSlice(conditionSchema),
  resourceStatus: goSlice(
    z.object({
      resourceMeta: z.object({ ordinal: z.int().default(0) }),
      conditions: goSlice(conditionSchema),
      statusFeedback: z
        .object({
          values: goSlice(z.object({ name: z.string(), fieldValue: z.object({ jsonRaw: loose(z.string()) }) })),
        })
        .nullish(),
    }),
  ),
});

export function isBundleEvent(type: unknown): boolean {
  return typeof type === "string" && TYPE.test(type.slice(-200));
}

/** Reads a CloudEvent that carries a ManifestBundle or its status. Throws a ZodError if it is malformed. */
export function readBundleEvent(attributes: Record<string, unknown>, data: unknown): Signal | undefined {
  const [, side, action] = TYPE.exec(String(attributes.type).slice(-200)) ?? [];
  if (!side || action === "resync_request") return undefined;
  const {
    resourceid: id,
    resourceversion,
    clustername: consumer,
    sequenceid: order,
    deletiontimestamp,
    time,
  } = attributesSchema.parse(attributes);
  const about = { consumer, id, generation: String(resourceversion), time };
  if (side === "status")
    return { kind: "answer", ...about, order, ...readStatus(statusSchema.parse(data), Number(resourceversion)) };

  const deletion = Boolean(deletiontimestamp) || action === "delete_request";
  const creation = action === "create_request" || (action === "resync_response" && resourceversion === 1n);
  const release = deletion ? "DeleteRelease" : creation ? "CreateRelease" : "UpdateRelease";
  return {
    kind: "request",
    ...about,
    deletion,
    digest: 0,
    release,
    targets: targetsOf(bundleSchema.parse(deletion ? (data ?? {}) : data)),
  };
}

function targetsOf({ manifests, manifestConfigs }: z.infer<typeof bundleSchema>): Target[] {
  const feedbacks = manifestConfigs.flatMap(({ resourceIdentifier, feedbackRules }) => {
    const whole = feedbackRules.flatMap(({ jsonPaths }) => jsonPaths).find(({ path }) => path === ".status");
    return whole ? [{ ...resourceIdentifier, feedback: whole.name }] : [];
  });
  return manifests.map(targetOf).map((target) => {
    const { Group, Kind, name, namespace } = target.ref;
    // A rule names the resource, which is the kind's plural.
    const stem = Kind.toLowerCase().slice(0, -1);
    const feedback = feedbacks.find(
      (it) =>
        it.name === name &&
        it.namespace === namespace &&
        it.group === Group &&
        it.resource.startsWith(stem) &&
        it.resource.length <= stem.length + 3,
    )?.feedback;
    return { ...target, hasStatus: feedback !== undefined, feedback };
  });
}

function readStatus(
  { conditions, resourceStatus }: z.infer<typeof statusSchema>,
  version: number,
): Pick<Answer, "deletion" | "findingFor"> {
  const deleted = conditionOf(conditions, "Deleted")?.status === "True";
  if (deleted || conditionOf(conditions, "Deleting")?.status === "True") {
    return {
      deletion: true,
      findingFor: () =>
        done(deleted ? { status: "Completed", message: "" } : { status: "Progressing", message: "Deleting" }),
    };
  }

  // A status carries the agent's current version even if its conditions are about an older one.
  const isStale = (condition: Condition | undefined): boolean => (condition?.observedGeneration || version) < version;
  const byOrdinal = new Map(resourceStatus.map((it) => [it.resourceMeta.ordinal, it]));
  const overall = conditionOf(conditions, "Applied");

  const findingFor = ({ ref, spec, feedback }: Target, ordinal: number): Finding | undefined => {
    const own = byOrdinal.get(ordinal);
    const applied = conditionOf(own?.conditions, "Applied") ?? overall;
    if (isStale(overall) || isStale(applied)) return undefined;
    if (applied?.status !== "True") return applied?.status === "False" ? refused(explain(applied)) : undefined;

    const available = conditionOf(own?.conditions ?? conditions, "Available");
    if (available?.status !== "True" || isStale(available) || isStale(conditionOf(conditions, "Available"))) {
      return done({
        status: "Progressing",
        message: available?.status === "False" ? explain(available) : "Not yet seen in the cluster",
      });
    }
    if (!feedback) return done({ status: "Completed", message: "" });
    const raw = own?.statusFeedback?.values.find(({ name }) => name === feedback)?.fieldValue.jsonRaw;
    const synced = conditionOf(own?.conditions, "StatusFeedbackSynced");
    if (raw === undefined && synced?.status !== "True") {
      return done({ status: "Progressing", message: synced ? explain(synced) : "No status feedback yet" });
    }
    return done(readinessOf({ ref, spec }, raw === undefined ? {} : (parseJson(raw) ?? "unreadable")));
  };
  return { deletion: false, findingFor };
}

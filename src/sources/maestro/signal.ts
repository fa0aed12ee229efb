import * as z from "zod";
import type { Progress } from "../../engine/model/change.js";
import { parseApiVersion } from "../../kube/api.js";
import { type ObjectRef, refOf } from "../../kube/identity.js";
import { standingOf } from "../../kube/kinds/index.js";
import { objectSchema, type Spec } from "../../kube/object-schema.js";
import { readObject } from "../../kube/objects.js";
import { NOTHING_SEEN } from "../../kube/surroundings.js";

/** One object that the server wants applied or deleted. Nothing else of its manifest is kept. */
export interface Target {
  ref: ObjectRef;
  spec: Spec;
  /** Whether its live status will be reported. If not, only its presence can be tracked. */
  hasStatus: boolean;
  /** In a bundle, the name under which that status comes. */
  feedback?: string;
}

interface About {
  consumer: string;
  /** The UID of a resource, or the id of a bundle. */
  id: string;
  generation: string;
  deletion: boolean;
  time: string | undefined;
}

/** The server asks for something. */
export interface Request extends About {
  kind: "request";
  /** None if a bundle's deletion does not repeat them. */
  targets: Target[];
  /** Tells different content under one generation apart. */
  digest?: number;
  /** For a bundle, whose generations count up. */
  release?: "CreateRelease" | "UpdateRelease" | "DeleteRelease";
}

/** The agent answers. */
export interface Answer extends About {
  kind: "answer";
  /** Higher is newer. */
  order: bigint | undefined;
  /** When the live object was made. */
  createdAt?: string;
  /** Nothing if it says nothing of this target. */
  findingFor(target: Target, ordinal: number): Finding | undefined;
}

/** What both of Maestro's protocols come down to. */
export type Signal = Request | Answer;

export const manifestSchema = z.looseObject({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: z.string().min(1),
    namespace: z.string().nullish(),
    deletionTimestamp: z.string().nullish(),
  }),
});

export function targetOf({ apiVersion, kind, metadata, spec }: z.infer<typeof manifestSchema>): Target {
  const ref = refOf({ ...parseApiVersion(apiVersion), kind, name: metadata.name, namespace: metadata.namespace ?? "" });
  return { ref, spec: objectSchema.shape.spec.parse(spec), hasStatus: true };
}

export function isOlder(order: Answer["order"], than: Answer["order"]): boolean {
  return order !== undefined && than !== undefined && order < than;
}

/** How far one object has got: its apply or deletion, and the wait after that. */
export interface Finding {
  action: Progress;
  wait: Progress;
}

/** The agent has applied the object, or has had its deletion accepted. The arguments are those of the wait. */
export function accepted(status: "Progressing" | "Completed" | "Failed", message = ""): Finding {
  const reason = status === "Failed" ? "Error" : undefined;
  return { action: { status: "Completed", message: "" }, wait: { status, message, reason } };
}

export function failed(reason: "Error" | "Timeout", message: string): Finding {
  return {
    action: { status: "Failed", reason, message },
    wait: { status: "Canceled", reason: "Skipped", message: "" },
  };
}

const STATUS_OF = { Ready: "Completed", Unknown: "Completed", Progressing: "Progressing", Failed: "Failed" } as const;

/** Judges an applied object, which is put together from its manifest and from the status that its agent reports. */
export function judged({ ref, spec }: Target, status: unknown, generation?: number): Finding {
  if (typeof (status ?? {}) !== "object" || Array.isArray(status) || !Array.isArray(Object(status).conditions ?? []))
    return accepted("Progressing", "Its status cannot be read");
  const object = readObject({ metadata: { generation }, status }, { group: ref.Group, kind: ref.Kind });
  const { state, message } = standingOf({ ...object, spec }, NOTHING_SEEN);
  return accepted(STATUS_OF[state], message);
}

import type { ObjectRef } from "../../kube/identity.js";
import { standingOf } from "../../kube/kinds/index.js";
import type { Spec } from "../../kube/object-schema.js";
import { readObject } from "../../kube/objects.js";
import { NOTHING_SEEN } from "../../kube/surroundings.js";

export interface Readiness {
  status: "Progressing" | "Completed" | "Failed";
  message: string;
}

const STATUS_OF = { Ready: "Completed", Unknown: "Completed", Progressing: "Progressing", Failed: "Failed" } as const;

/** Judges an object that is put together from its manifest and from what its agent says of it. */
export function readinessOf(
  { ref, spec }: { ref: ObjectRef; spec: Spec },
  status: unknown,
  generation?: number,
): Readiness {
  if (typeof (status ?? {}) !== "object" || Array.isArray(status) || !Array.isArray(Object(status).conditions ?? []))
    return { status: "Progressing", message: "Its status cannot be read" };
  const object = readObject({ metadata: { generation }, status }, { group: ref.Group, kind: ref.Kind });
  const { state, message } = standingOf({ ...object, spec }, NOTHING_SEEN);
  return { status: STATUS_OF[state], message };
}

import type { Progress } from "../../engine/model/change.js";
import type { ObjectRef } from "../../kube/identity.js";
import { standingOf } from "../../kube/kinds/index.js";
import type { Spec } from "../../kube/object-schema.js";
import { readObject } from "../../kube/objects.js";
import { NOTHING_SEEN } from "../../kube/surroundings.js";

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
export function judged({ ref, spec }: { ref: ObjectRef; spec: Spec }, status: unknown, generation?: number): Finding {
  if (typeof (status ?? {}) !== "object" || Array.isArray(status) || !Array.isArray(Object(status).conditions ?? []))
    return accepted("Progressing", "Its status cannot be read");
  const object = readObject({ metadata: { generation }, status }, { group: ref.Group, kind: ref.Kind });
  const { state, message } = standingOf({ ...object, spec }, NOTHING_SEEN);
  return accepted(STATUS_OF[state], message);
}

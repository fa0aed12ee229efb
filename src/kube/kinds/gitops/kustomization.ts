import { causeAt } from "../../finding.js";
import type { KubeObject } from "../../objects.js";
import type { Surroundings } from "../../surroundings.js";
import type { LooseCondition } from "../conventions/conditions.js";
import { dig, listAt, textAt } from "../conventions/fields.js";
import { unseenGeneration } from "../kind.js";
import { type Delivery, INVALID, MAY_PASS, type Owner, unfetched } from "./delivery.js";
import {
  currentCondition,
  dependencyWait,
  destinationOf,
  faultOf,
  inventoryOf,
  type Source,
  sourceAt,
  suspension,
  unsettled,
} from "./flux.js";
import { brief, type Feed, match, type Sought } from "./revision.js";

export const KUSTOMIZATION = { group: "kustomize.toolkit.fluxcd.io", kind: "Kustomization" };

export const kustomization: Owner = { feedsOf: (object, around) => [sourceOf(object, around)], deliveryOf };

/** Its source, with the revision whose objects it has written last in place of the one that was fetched last. */
export function writtenFeedOf(object: KubeObject, around: Surroundings): Feed {
  return feedAt(writtenRevisionOf(object), object, sourceOf(object, around));
}

function deliveryOf(object: KubeObject, around: Surroundings, sought: Sought | undefined): Delivery {
  const source = sourceOf(object, around);
  const ready = currentCondition(object, "Ready");
  const [attempted, applied] = [statusAt(object, "lastAttemptedRevision"), statusAt(object, "lastAppliedRevision")];
  const fetched = source.revision || attempted;
  const counted = (name: string): Delivery["revision"] => {
    if (!sought) return name && name === fetched ? { name } : undefined;
    const found = match([feedAt(name, object, source)], sought, around);
    return found.is === "reached" ? { ...found, name } : undefined;
  };
  const inventory = { objects: inventoryOf(object), destination: destinationOf(object) };
  const written = { ...inventory, are: "written" } as const;

  const lastWritten = writtenRevisionOf(object);
  const live = counted(lastWritten);
  if (object.spec.suspend)
    return live || !sought
      ? { revision: live ?? (applied ? { name: applied } : undefined), parts: written }
      : { hitch: suspension(object, "apply") };
  const sourceHitch = sought ? undefined : unsettled(source, "fetch");
  if (sourceHitch) return { hitch: sourceHitch };

  // A later commit that cannot be built or applied has changed nothing, so its failure is not the sought one's.
  const isRefused = ready?.status === "false" && ready.reason !== "HealthCheckFailed";
  if (live && isRefused && lastWritten === applied && fetched !== applied)
    return { revision: live, parts: written, caveat: `has not applied the later ${brief(fetched)}: ${ready.message}` };
  if (live && !isRefused && (lastWritten === attempted || !counted(attempted))) {
    if (lastWritten === applied && ready?.status === "true") return { revision: live, parts: written };
    const finding = ready?.status === "false" ? causeAt(object, ready) : undefined;
    return { revision: live, parts: written, hitch: { step: "health", message: ready?.message ?? "", finding } };
  }

  const revision = counted(attempted) ?? counted(fetched);
  if (sought && !revision) {
    const hitch = unfetched(source.label, fetched, sought, match([feedAt(fetched, object, source)], sought, around));
    const finding =
      faultOf(source) ?? (ready?.reason === "ArtifactFailed" && !fetched ? causeAt(object, ready) : undefined);
    return { hitch: suspension(source.object, "fetch") ?? { ...hitch, finding } };
  }
  const dependency = dependencyWait(object);
  if (dependency) return { revision, ...dependency };

  // A missing path is found before the revision is recorded as attempted.
  const isOurs = ready?.reason === "ArtifactFailed" ? (ready.time ?? 0) >= source.storedAt : !!counted(attempted);
  if (ready?.status === "false" && (isOurs || !attempted)) {
    const finding = causeAt(object, ready, needsNewCommit(ready), sought ? 0 : around.since);
    const step = ready.reason === "ReconciliationFailed" ? "apply" : "build";
    return { revision, hitch: { step, message: ready.message, finding } };
  }
  if (!ready) return { revision, hitch: { step: "build", message: "" } };
  if (!isOurs)
    return { revision, hitch: { step: "build", message: `it is still at ${brief(attempted) || "no revision"}` } };
  const parts = { ...inventory, are: "being-written", since: ready.time ?? around.since } as const;
  return { revision, parts, hitch: { step: "apply", message: ready.message } };
}

/** `lastAppliedRevision` is set only once the health checks have passed, and the objects are written before those. */
function writtenRevisionOf(object: KubeObject): string {
  const attempted = statusAt(object, "lastAttemptedRevision");
  const [healthy, [latest]] = [currentCondition(object, "Healthy"), listAt(object.whole, "status", "history")];
  const isChecking = healthy?.status === "unknown" && healthy.message.includes(attempted);
  const hasFailedCheck =
    currentCondition(object, "Ready")?.reason === "HealthCheckFailed" ||
    (healthy?.status === "false" && textAt(latest, "metadata", "revision") === attempted);
  if (isChecking || hasFailedCheck) return attempted;
  return unseenGeneration(object) && !object.spec.suspend ? "" : statusAt(object, "lastAppliedRevision");
}

function needsNewCommit({ reason, message }: LooseCondition): boolean {
  if (reason === "ArtifactFailed") return message.includes("path not found");
  return reason === "BuildFailed" ? !MAY_PASS.test(message) : INVALID.test(message);
}

function sourceOf(object: KubeObject, around: Surroundings): Source {
  return sourceAt(dig(object.whole, "spec", "sourceRef"), object, around);
}

/** An OCI artifact's digest also goes by the commit that it was made from, where that is still known. */
function feedAt(name: string, object: KubeObject, source: Source): Feed {
  const origin = name === statusAt(object, "lastAppliedRevision") ? statusAt(object, "lastAppliedOriginRevision") : "";
  return { ...source, names: name === source.revision ? source.names : [name, origin] };
}

function statusAt(object: KubeObject, field: string): string {
  return textAt(object.whole, "status", field);
}

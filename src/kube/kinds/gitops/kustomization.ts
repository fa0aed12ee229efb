import { causeAt } from "../../finding.js";
import { type KubeObject, unseenGeneration } from "../../objects.js";
import type { Surroundings } from "../../surroundings.js";
import { dig, type LooseCondition, listAt, statusAt, textAt } from "../conventions/fields.js";
import { awaitingFetch, type Delivery, INVALID, MAY_PASS, type Owner } from "./delivery.js";
import * as flux from "./flux.js";
import { brief, match, type Outgoing, type Sought, type Upstream } from "./revision.js";

export const KUSTOMIZATION = { group: "kustomize.toolkit.fluxcd.io", kind: "Kustomization" };

export const kustomization: Owner = { upstreamsOf: (object, around) => [sourceOf(object, around)], deliveryOf };

/** Its source, with the revision whose objects it has written last in place of the one that was fetched last. */
export function writtenUpstreamOf(object: KubeObject, around: Surroundings): Upstream {
  return upstreamAt(writtenRevisionOf(object), object, sourceOf(object, around));
}

function deliveryOf(object: KubeObject, around: Surroundings, sought: Sought | undefined): Delivery {
  const source = sourceOf(object, around);
  const ready = flux.currentCondition(object, "Ready");
  const [attempted, applied] = [statusAt(object, "lastAttemptedRevision"), statusAt(object, "lastAppliedRevision")];
  const fetched = source.revision || attempted;
  /** The revision of this name, if it is the one to wait for: the sought one, or with none sought the latest. */
  const ifWanted = (name: string): Outgoing | undefined => {
    if (!sought) return name && name === fetched ? { name } : undefined;
    const { reached } = match([upstreamAt(name, object, source)], sought, around);
    return reached && { ...reached, name };
  };
  const written = flux.inventoryOf(object);

  const lastWritten = writtenRevisionOf(object);
  const live = ifWanted(lastWritten);
  if (object.spec.suspend)
    return live || !sought
      ? { revision: live ?? (applied ? { name: applied } : undefined), parts: written }
      : { blocker: flux.suspension(object, "apply") };
  const ofSource = sought ? undefined : flux.sourceBlocker(source, "fetch");
  if (ofSource) return { blocker: ofSource };

  // A later commit that cannot be built or applied has changed nothing, so its failure is not the sought one's.
  const isRefused = ready?.status === "false" && ready.reason !== "HealthCheckFailed";
  if (live && isRefused && lastWritten === applied && fetched !== applied)
    return { revision: live, parts: written, caveat: `has not applied the later ${brief(fetched)}: ${ready.message}` };
  if (live && !isRefused && (lastWritten === attempted || !ifWanted(attempted))) {
    if (lastWritten === applied && ready?.status === "true") return { revision: live, parts: written };
    const finding = ready?.status === "false" ? causeAt(object, ready) : undefined;
    return { revision: live, parts: written, blocker: { step: "health", message: ready?.message ?? "", finding } };
  }

  // The wanted revision has not been written yet, so the rest finds the step at which it stands.
  const revision = ifWanted(attempted) ?? ifWanted(fetched);
  if (sought && !revision) {
    const { doubt } = match([upstreamAt(fetched, object, source)], sought, around);
    const blocker = awaitingFetch(source.label, fetched, sought, doubt);
    const finding =
      flux.faultOf(source) ?? (ready?.reason === "ArtifactFailed" && !fetched ? causeAt(object, ready) : undefined);
    return { blocker: flux.suspension(source.object, "fetch") ?? { ...blocker, finding } };
  }
  const dependency = flux.dependencyWait(object);
  if (dependency) return { revision, ...dependency };

  // A missing path is found before the revision is recorded as attempted.
  const isAboutWanted =
    ready?.reason === "ArtifactFailed" ? (ready.time ?? 0) >= source.storedAt : !!ifWanted(attempted);
  if (ready?.status === "false" && (isAboutWanted || !attempted)) {
    const finding = causeAt(object, ready, needsNewCommit(ready), sought ? 0 : around.since);
    const step = ready.reason === "ReconciliationFailed" ? "apply" : "build";
    return { revision, blocker: { step, message: ready.message, finding } };
  }
  if (!ready) return { revision, blocker: { step: "build", message: "" } };
  if (!isAboutWanted)
    return { revision, blocker: { step: "build", message: `it is still at ${brief(attempted) || "no revision"}` } };
  const parts = { ...written, writingSince: ready.time ?? around.since };
  return { revision, parts, blocker: { step: "apply", message: ready.message } };
}

/** `lastAppliedRevision` is set only once the health checks have passed, and the objects are written before those. */
function writtenRevisionOf(object: KubeObject): string {
  const attempted = statusAt(object, "lastAttemptedRevision");
  const [healthy, [latest]] = [flux.currentCondition(object, "Healthy"), listAt(object.whole, "status", "history")];
  const isChecking = healthy?.status === "unknown" && healthy.message.includes(attempted);
  const hasFailedCheck =
    flux.currentCondition(object, "Ready")?.reason === "HealthCheckFailed" ||
    (healthy?.status === "false" && textAt(latest, "metadata", "revision") === attempted);
  if (isChecking || hasFailedCheck) return attempted;
  return unseenGeneration(object) && !object.spec.suspend ? "" : statusAt(object, "lastAppliedRevision");
}

function needsNewCommit({ reason, message }: LooseCondition): boolean {
  if (reason === "ArtifactFailed") return message.includes("path not found");
  return reason === "BuildFailed" ? !MAY_PASS.test(message) : INVALID.test(message);
}

function sourceOf(object: KubeObject, around: Surroundings): flux.Source {
  return flux.sourceAt(dig(object.whole, "spec", "sourceRef"), object, around);
}

/** An OCI artifact's digest also goes by the commit that it was made from, where that is still known. */
function upstreamAt(name: string, object: KubeObject, source: flux.Source): Upstream {
  const origin = name === statusAt(object, "lastAppliedRevision") ? statusAt(object, "lastAppliedOriginRevision") : "";
  return { ...source, names: name === source.revision ? source.names : [name, origin] };
}

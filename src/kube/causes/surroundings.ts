import { groupBy } from "../../core/groups.js";
import type { KubeEvent, KubeObject } from "../objects.js";
import type { Surroundings } from "./finding.js";

/** Indexes the ReplicaSets, pods and Warning Events of one namespace. */
export function indexSurroundings(
  objects: Iterable<KubeObject>,
  events: Iterable<KubeEvent>,
): Pick<Surroundings, "ownedBy" | "eventsOf" | "eventsOfClaim"> {
  const owned = groupBy(objects, ({ kind, metadata }) => metadata.ownerReferences.map(({ uid }) => `${kind} ${uid}`));
  const about = groupBy(
    [...events].sort((a, b) => a.time - b.time),
    ({ involvedObject: { uid = "", kind, name } }) =>
      kind === "PersistentVolumeClaim" ? [uid, `claim ${name}`] : [uid],
  );
  return {
    ownedBy: (owner, kind) => owned.get(`${kind} ${owner.metadata.uid}`) ?? [],
    eventsOf: (object) => about.get(object.metadata.uid) ?? [],
    eventsOfClaim: (name) => about.get(`claim ${name}`) ?? [],
  };
}

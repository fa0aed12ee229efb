import type { ApiResource } from "../../io/kubernetes/discovery.js";
import { labelOf, namespaceOf, type ScopedRef } from "../../kube/identity.js";
import { changedAt, type KubeObject } from "../../kube/objects.js";
import type { Operation } from "../../report/schema.js";
import { secondOf } from "./cluster.js";
import type { Look } from "./look.js";
import { describePlace, type Place, type Site } from "./place.js";

/** `guess` is a warning that says where it was looked for. */
export interface Location {
  namespace: string;
  guess?: string;
}

/**
 * Where an operation's object is, or why that is not known. Text seldom says, so it may have to be searched for; docs/scripts.md has the rules.
 * `final`: the command has ended, so all that it wrote can be seen.
 */
export function locate(
  operation: ScopedRef & Pick<Operation, "type">,
  place: Place<Site> & { access: Site },
  resource: ApiResource,
  look: Look,
  final: boolean,
): Location | { unknown: string } {
  const { name, type, Version } = operation;
  const usual = place.access.namespace;
  // An operation with a `Version` was read from a manifest. If that named no namespace, the object went to the usual
  // one.
  const known = resource.namespaced
    ? namespaceOf(operation) || (place.namespaceKnown || Version ? usual : undefined)
    : "";
  if (known !== undefined && (place.clusterKnown || Version || !final)) return { namespace: known };

  const wasWritten = (it: KubeObject | undefined): boolean =>
    !!it && changedAt(it) >= secondOf(look.cluster, place.began);
  const namesakes =
    known === undefined ? look.objects(resource, "")?.all.filter((it) => it.metadata.name === name) : undefined;
  const likely = namesakes?.length === 1 ? namesakes : namesakes?.filter(wasWritten);
  const deleted = type === "Delete" || type === "TrackAbsence";
  if (deleted && namesakes?.length === 0) return { namespace: usual };
  // With no right to search, the usual namespace will do only if the object there has just been written.
  const namespace = known ?? (likely ? likely.length === 1 && likely[0]?.metadata.namespace : usual);
  const label = labelOf(operation);
  const unplaced = {
    unknown: `the output does not say which namespace ${label} is in, and the cluster does not show it: give --namespace`,
  };
  if (typeof namespace !== "string") return unplaced;

  const where = describePlace(place, namespace);
  const store = look.objects(resource, namespace);
  // The list was refused or failed. The wait asks for it too, and reports why.
  if (!store) return { namespace };
  const written = wasWritten(store.get(namespace, name));
  if (!written && (type === "Create" || type === "Update"))
    return {
      unknown: `${label} was written, but not in ${where}, where it was looked for: give ${known === undefined ? "--namespace or " : ""}--context`,
    };
  if (!written && known === undefined && !likely) return unplaced;
  return { namespace, guess: `the output does not say where its objects went, so they were looked for in ${where}` };
}

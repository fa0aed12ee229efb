import { podCause } from "../../kube/causes/pod.js";
import { entryOf, revisionsOf } from "../../kube/kinds/index.js";
import type { TemplateRevision } from "../../kube/kinds/kind.js";
import { changedAt, createdAt, type KubeObject } from "../../kube/objects.js";
import type { Surroundings } from "../../kube/surroundings.js";
import type { Rollout } from "../../report/schema.js";

/**
 * What is going out of a workload, if its template has changed since the deploy began or is not yet everywhere.
 * `replaced` is the revision that an earlier look took for the previous one.
 */
export function rolloutOf(
  object: KubeObject,
  around: Surroundings,
  isReady: boolean,
  replaced?: number,
): Rollout | undefined {
  const history = revisionsOf(object, around);
  const [present, ...older] = history;
  if (!present?.number) return undefined;
  const isNew = (it: TemplateRevision): boolean => createdAt(it.record) >= around.since;
  // After a failed deploy, the revision before this one is not the one that works.
  const [serving] = older.filter((it) => it.readyPods > 0).sort((a, b) => b.readyPods - a.readyPods);
  const known = serving ?? older.find((it) => it.number === replaced);
  // A script may make several revisions, as with an apply and then a restart.
  const original = known && !isNew(known) ? known : (older.find((it) => !isNew(it)) ?? known ?? older[0]);
  const previous = serving ?? original;
  const hasChanged = isNew(present) || known || (original && changedAt(original.record) >= around.since);
  if (!hasChanged) return undefined;

  const isStuckFromBefore = (it: TemplateRevision): boolean =>
    !isNew(it) && (it !== present || changedAt(it.record) < around.since);
  const before = imagesOf(original?.record);
  const images = [...imagesOf(present.record)].flatMap(([container, to]) => {
    const from = before.get(container);
    return from === to ? [] : { container, ...(from && { from }), to };
  });
  // With no probe, a pod is called ready for a moment between two crashes.
  const pods = entryOf(object)?.podsOf?.(object, around) ?? [];
  const crashes = pods.length > 0 && pods.every((it) => podCause(it, around)?.crashes);
  const isDown = object.spec.replicas !== 0 && (present.readyPods === 0 || (crashes && !isReady));
  return {
    revision: present.number,
    ...(images.length > 0 && { images }),
    ...(previous && { previous: previous.number }),
    ...(previous && (previous.readyPods > 0 || isDown) && { serving: previous.readyPods }),
    ...(serving && history.some((it) => it.number > serving.number && isStuckFromBefore(it)) && { wasStuck: true }),
    ...(previous && !isManaged(object) && !object.spec.paused && { undoable: true }),
  };
}

/** The image of each container that an object's spec asks for. Undefined if it has none. */
export function runningOf(object: KubeObject, around: Surroundings): Record<string, string> | undefined {
  const images = imagesOf(entryOf(object)?.templateOwnerOf?.(object, around) ?? object);
  return images.size > 0 ? Object.fromEntries(images) : undefined;
}

function imagesOf(object: KubeObject | undefined): Map<string, string> {
  const { containers = [], initContainers = [] } = object?.spec.template?.spec ?? object?.spec ?? {};
  return new Map([...containers, ...initContainers].map(({ name, image = "" }) => [name, image]));
}

/** Helm, kpt, Argo CD, Flux or an operator keeps its own record of it, which a change by hand would go behind. */
function isManaged({ metadata: { annotations = {}, labels = {}, ownerReferences } }: KubeObject): boolean {
  return (
    ownerReferences.length > 0 ||
    !!annotations["meta.helm.sh/release-name"] ||
    !!annotations["config.k8s.io/owning-inventory"] ||
    !!annotations["argocd.argoproj.io/tracking-id"] ||
    !!labels["kustomize.toolkit.fluxcd.io/name"]
  );
}

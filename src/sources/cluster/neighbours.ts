/** Warns of trouble beside a deploy that is otherwise live. It may be a colleague's, so it changes no outcome. */

import { groupBy } from "../../core/groups.js";
import { causeOf } from "../../kube/causes/cause.js";
import { toCause } from "../../kube/finding.js";
import { ObjectIndex, refOf, type ScopedRef } from "../../kube/identity.js";
import { entryOf, KINDS, miswiringOf, standingOf } from "../../kube/kinds/index.js";
import { SERVICE, selectorOf } from "../../kube/kinds/infrastructure.js";
import { POD } from "../../kube/kinds/kind.js";
import { describeObject, hasEnded, type KubeObject, specWriteOf } from "../../kube/objects.js";
import type { LookAt } from "./clusters.js";
import type { Look } from "./look.js";
import { namespaceAt } from "./place.js";
import { staleSettings } from "./stale-settings.js";
import type { WaitedFor } from "./wait.js";

const WORKLOADS = KINDS.filter((it) => it.served && it.owns && !it.kind.startsWith("Replica"));

/**
 * `deployed` are the objects that the run wrote, and `touched` all that it named in any way. `ended` is when its command
 * did, by the scheduler's clock. Call it again while a look is pending.
 */
export function neighbourWarnings(
  deployed: readonly WaitedFor[],
  touched: readonly ScopedRef[],
  ended: number,
  lookAt: LookAt,
): string[] {
  const namespaceFor = ({ operation, place }: WaitedFor): string => namespaceAt(operation, place);
  const byNamespace = groupBy(deployed, (it) =>
    it.absence || it.place.access instanceof Error || !namespaceFor(it)
      ? []
      : [`${namespaceFor(it)} ${it.place.access.key}`],
  );
  const known = new ObjectIndex<ScopedRef>(touched);
  return [...byNamespace.values()].flatMap((own) => {
    const first = own[0] as WaitedFor;
    const [namespace, look] = [namespaceFor(first), lookAt(first.place)];
    const scope = first.operation.scope && { server: first.operation.scope.server };
    const isIn = (index: ObjectIndex<ScopedRef>, { group, kind, metadata: { name } }: KubeObject): boolean =>
      !!index.find({ ...refOf({ group, kind, name, namespace }), scope });
    const operations = own.map(({ operation }) => operation);
    const written = new ObjectIndex<ScopedRef>(operations);
    const workloads = WORKLOADS.flatMap((kind) => look.objects(kind, namespace)?.all ?? []);
    const unaccounted = workloads.filter((it) => !isIn(known, it) && it.metadata.ownerReferences.length === 0);
    const changed = workloads.filter((it) => isIn(written, it));
    const hasService = operations.some(({ Kind }) => Kind === SERVICE.kind);
    const services = changed.length > 0 || hasService ? (look.objects(SERVICE, namespace)?.all ?? []) : [];
    return [
      ...unaccounted.flatMap((it) => stuckWarning(it, look.cluster.timeOf(ended), look)),
      ...services.flatMap((it) => podlessWarning(it, isIn(written, it), changed, workloads, look)),
      ...staleSettings(operations, namespace, look),
    ];
  });
}

function stuckWarning(workload: KubeObject, ended: number, look: Look): string[] {
  const { time, manager } = specWriteOf(workload);
  const isSuspect = time >= look.since && time <= ended && standingOf(workload, look).state !== "Ready";
  const finding = isSuspect ? causeOf(workload, look) : undefined;
  if (!finding || finding.benign) return [];
  const { reason, message } = toCause(finding);
  const writer = manager ? ` by ${manager}` : "";
  return [
    `${describeObject(workload)} was written${writer} while the command ran, and is stuck: ${reason}: ${message}`,
  ];
}

/** A Service that the run changed, or whose workload it changed, and that is left with no pod which is meant to run. */
function podlessWarning(
  service: KubeObject,
  isOwn: boolean,
  changed: readonly KubeObject[],
  workloads: readonly KubeObject[],
  look: Look,
): string[] {
  const selector = selectorOf(service);
  if (!selector) return [];
  const selectsTemplate = ({ spec }: KubeObject): boolean => selector.selects(spec.template?.metadata?.labels);
  const withRecords = (workload: KubeObject): KubeObject[] => [
    workload,
    ...(entryOf(workload)?.historyOf?.(workload, look) ?? []).map(({ record }) => record),
  ];
  if (!isOwn && !changed.some((it) => selectsTemplate(it) || withRecords(it).some(selectsTemplate))) return [];
  if (workloads.some((it) => it.spec.replicas !== 0 && selectsTemplate(it))) return [];
  // The pods of a ReplicaSet that has been scaled to nothing linger for a moment.
  const ofWorkload = new Set(workloads.flatMap(withRecords).map(({ metadata }) => metadata.uid));
  const isWanted = (pod: KubeObject): boolean =>
    !hasEnded(pod) &&
    !pod.metadata.deletionTimestamp &&
    !pod.metadata.ownerReferences.some(({ uid }) => ofWorkload.has(uid));
  const pods = look.objects(POD, service.metadata.namespace ?? "")?.all;
  if (!pods || pods.some((it) => selector.selects(it.metadata.labels) && isWanted(it))) return [];
  // The Service's own wait has said so, if nothing at all has these labels.
  if (isOwn && miswiringOf(service, look).length > 0) return [];
  return [
    `${describeObject(service)} selects no pod: no workload with the labels ${selector.text} is meant to have one`,
  ];
}

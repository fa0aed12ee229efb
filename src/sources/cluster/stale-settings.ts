/** Warns of pods that still run on settings which the deploy has changed. Kubernetes restarts nothing for that. */
import { groupBy } from "../../core/groups.js";
import { POD } from "../../kube/kinds/kind.js";
import { REPLICA_SET } from "../../kube/kinds/workloads.js";
import type { Container } from "../../kube/object-schema.js";
import {
  containerStatusesOf,
  createdAt,
  describeObject,
  type KubeObject,
  millisOf,
  specWriteOf,
} from "../../kube/objects.js";
import type { Operation } from "../../report/schema.js";
import { someOf } from "../../report/words.js";
import type { Look } from "./look.js";

type Written = Pick<Operation, "Group" | "Kind" | "name" | "type">;

/** `written` is what the deploy wrote in the namespace. Of a ConfigMap or a Secret, only the metadata is read. */
export function staleSettings(written: readonly Written[], namespace: string, look: Look): string[] {
  const changed = written.filter((it) => it.type !== "NoOp" && !it.Group && /^(?:ConfigMap|Secret)$/.test(it.Kind));
  if (changed.length === 0) return [];
  const pods = (look.objects(POD, namespace)?.all ?? []).filter(
    ({ metadata, spec, status }) =>
      status.phase === "Running" && !metadata.deletionTimestamp && (spec.restartPolicy ?? "Always") === "Always",
  );
  const readings = groupBy(pods.flatMap(readingsOf), ({ source }) => [source]);
  return changed.flatMap(({ Kind: kind, name }) => {
    const readers = readings.get(`${kind}/${name}`);
    const settings = readers && look.objects({ group: "", kind }, namespace)?.get(namespace, name);
    // A tool's word is not enough, since it calls an object configured although nothing in it has changed.
    const writtenAt = settings ? specWriteOf(settings).time : 0;
    if (!settings || writtenAt < look.since) return [];
    const owners = new Set(readers.filter(({ at }) => at < writtenAt).map(({ pod }) => ownerOf(pod, look)));
    if (owners.size === 0) return [];
    return `${describeObject(settings)} has changed, but the pods that read it at their start were not replaced: restart ${someOf([...owners])}`;
  });
}

/** What each of a pod's containers has read, as `KIND/NAME`, and when. */
function readingsOf(pod: KubeObject): { pod: KubeObject; source: string; at: number }[] {
  const { containers = [], initContainers = [] } = pod.spec;
  return [...containers, ...initContainers].flatMap((container) => {
    const { waiting, running, terminated } =
      containerStatusesOf(pod).find(({ name }) => name === container.name)?.state ?? {};
    // A container that is waiting reads its settings anew when it starts.
    if (waiting) return [];
    const at = millisOf(running?.startedAt ?? terminated?.finishedAt) || createdAt(pod);
    return sourcesOf(container, pod).map((source) => ({ pod, source, at }));
  });
}

/** The kubelet keeps a mounted volume up to date, but neither a variable nor a file that is mounted by `subPath`. */
function sourcesOf({ env = [], envFrom = [], volumeMounts = [] }: Container, { spec }: KubeObject): string[] {
  const volumes = spec.volumes?.filter(({ name }) => volumeMounts.some((it) => it.subPath && it.name === name)) ?? [];
  const mounted = volumes.flatMap((it) => [it, ...(it.projected?.sources ?? [])]);
  return [
    ...env.map(({ valueFrom: it }) => [it?.configMapKeyRef, it?.secretKeyRef]),
    ...envFrom.map((it) => [it.configMapRef, it.secretRef]),
    ...mounted.map((it) => [it.configMap, it.secret]),
  ].flatMap(([configMap, secret]) => (configMap ? `ConfigMap/${configMap}` : secret ? `Secret/${secret}` : []));
}

/** What to restart, such as `Deployment web`. */
function ownerOf({ kind, metadata }: KubeObject, look: Look): string {
  const { name, namespace = "", ownerReferences } = metadata;
  const [owner = { kind, name }] = ownerReferences;
  const set =
    owner.kind === REPLICA_SET.kind ? look.objects(REPLICA_SET, namespace)?.get(namespace, `${owner.name}`) : undefined;
  const top = set?.metadata.ownerReferences[0] ?? owner;
  return `${top.kind} ${top.name}`;
}

/** What Flux's Kustomizations and HelmReleases have in common: sources, conditions, inventories and dependencies. */

import { causeAt, type Finding } from "../../finding.js";
import { parseObjMetadata } from "../../identity.js";
import { describeObject, type KubeObject, millisOf, unseenGeneration } from "../../objects.js";
import type { Surroundings } from "../../surroundings.js";
import { conditionsOf, dig, type LooseCondition, listAt, statusOf, textAt } from "../conventions/fields.js";
import type { Blocker, Delivery, Parts } from "./delivery.js";
import { branchOf, type Upstream } from "./revision.js";

/** A source as an object refers to it. The source itself is undefined if it cannot be seen. */
export interface Source extends Upstream {
  label: string;
  object: KubeObject | undefined;
  /** The revision of its artifact, and when that was stored. */
  revision: string;
  storedAt: number;
}

/** `reference` has a kind, a name and perhaps a namespace, as a `sourceRef` or a `chartRef` does. */
export function sourceAt(reference: unknown, { metadata }: KubeObject, around: Surroundings): Source {
  const [kind, name] = [textAt(reference, "kind"), textAt(reference, "name")];
  const namespace = textAt(reference, "namespace") || metadata.namespace;
  const sources = kind && name ? around.objects({ group: "source.toolkit.fluxcd.io", kind }, namespace) : undefined;
  const object = sources?.get(namespace, name);
  const [spec, artifact] = [object?.whole?.spec, dig(object?.whole, "status", "artifact")];
  const [label, url, revision] = [`${kind} ${namespace}/${name}`, textAt(spec, "url"), textAt(artifact, "revision")];
  const ref = ["commit", "digest", "name", "semver", "tag", "branch"].map((it) => textAt(spec, "ref", it));
  return {
    ...{ label, object, revision, storedAt: millisOf(textAt(artifact, "lastUpdateTime")) },
    branch: url ? branchOf(url, ref.find(Boolean) ?? "") : label,
    // A repository of charts has no commits.
    unseen: name && !sources && kind !== "HelmRepository" ? label : undefined,
    names: [revision, textAt(artifact, "metadata", "org.opencontainers.image.revision")],
  };
}

/** Its condition of this type, unless that is about an earlier spec. */
export function currentCondition(object: KubeObject, type: string): LooseCondition | undefined {
  const found = conditionsOf(statusOf(object)).find((it) => it.type === type);
  return (found?.generation ?? Infinity) >= (object.metadata.generation ?? 0) ? found : undefined;
}

/** What is wrong with a source. The repository that it reads can mend any such fault, so none is hopeless. */
export function faultOf({ object }: Source): Finding | undefined {
  const ready = object && currentCondition(object, "Ready");
  return object && ready?.status === "false" ? causeAt(object, ready) : undefined;
}

/** Why a source's artifact may be about to change, if it may. A repository of OCI charts never gets a status. */
export function sourceBlocker(source: Source, step: Blocker["step"]): Blocker | undefined {
  const { object, label } = source;
  if (!object || object.spec.suspend || object.spec.type === "oci") return undefined;
  const ready = currentCondition(object, "Ready");
  // Flux writes the condition a moment before the artifact that the condition names.
  const [, stored = source.revision] = /(?:revision|version|digest) '([^']+)'/.exec(ready?.message ?? "") ?? [];
  if (ready?.status === "true" && !unseenGeneration(object) && stored === source.revision) return undefined;
  return { step, message: `${label} is not ready`, finding: faultOf(source) };
}

export function suspension(object: KubeObject | undefined, step: Blocker["step"]): Blocker | undefined {
  return object?.spec.suspend ? { step, message: `${describeObject(object)} is suspended`, end: "Held" } : undefined;
}

/** With a `kubeConfig` the objects go to another cluster. Only a Secret says which, and that is never read. */
export function inventoryOf(object: KubeObject): Parts {
  const objects = listAt(object.whole, "status", "inventory", "entries").flatMap((entry) => {
    const id = parseObjMetadata(textAt(entry, "id"));
    return id ? { ...id, version: textAt(entry, "v") } : [];
  });
  return { objects, destination: dig(object.whole, "spec", "kubeConfig") ? {} : undefined };
}

/** How it stands while it waits for its `dependsOn`. That is a step of a good deploy, and no cause. */
export function dependencyWait(object: KubeObject): Delivery | undefined {
  const ready = currentCondition(object, "Ready");
  if (ready?.reason !== "DependencyNotReady") return undefined;
  const { group, kind, metadata } = object;
  const objects = listAt(object.whole, "spec", "dependsOn").map((it) => ({
    ...{ group, kind, name: textAt(it, "name") },
    namespace: textAt(it, "namespace") || metadata.namespace,
  }));
  return { blocker: { step: "dependency", message: ready.message }, parts: { areAwaited: true, objects } };
}

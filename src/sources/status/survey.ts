/** Chooses the objects that `status` judges. */

import { InputError } from "../../core/limits.js";
import { causeOf } from "../../kube/causes/cause.js";
import type { Identifier } from "../../kube/identity.js";
import { entryOf, KINDS, miswiringOf, standingOf } from "../../kube/kinds/index.js";
import { POD } from "../../kube/kinds/kind.js";
import { JOB } from "../../kube/kinds/workloads.js";
import { type GroupKind, isBuiltIn, type Operand, pluralOf } from "../../kube/names.js";
import { createdAt, hasEnded, identify, type KubeObject } from "../../kube/objects.js";
import { someOf } from "../../report/words.js";
import type { Look } from "../cluster/look.js";

export interface Query {
  operands: readonly Operand[];
  /** `""` for all. */
  namespace: string;
  /** Whether an object that was not named is wanted. */
  matches(object: KubeObject): boolean;
}

export interface Survey {
  objects: Identifier[];
  /** Of Services, Ingresses and autoscalers, which are not judged. */
  warnings: string[];
  /** Says which kinds could not be seen, if objects that matter may be missing for that. */
  unseen?: string;
  /** What went wrong with the first kind that could not be seen. */
  why?: string;
}

/** Call it again while the look is pending. Throws an {@link InputError} for a kind that the cluster does not have. */
export function survey(query: Query, look: Look): Survey {
  const missed: GroupKind[] = [];
  let why: string | undefined;
  const miss = (kind: GroupKind): void => {
    missed.push(kind);
    why ??= look.troubles.at(-1);
  };
  const list = (kind: GroupKind): readonly KubeObject[] => {
    const troubles = look.troubles.length;
    const all = look.objects(kind, query.namespace)?.all ?? [];
    if (look.troubles.length > troubles) miss(kind);
    return query.namespace
      ? all.filter(({ metadata }) => metadata.namespace === query.namespace || !metadata.namespace)
      : all;
  };

  const { operands, namespace, matches } = query;
  const named = ([spelling, name]: Operand): Identifier[] => {
    const resource = look.optional(look.cluster.spelt(spelling), spelling);
    if (resource === null) throw new InputError(`there is no kind "${spelling}" here${adviceOn(spelling, look)}`);
    if (!resource) miss({ group: "", kind: spelling });
    if (!resource) return [];
    const { group, kind, namespaced } = resource;
    const asked = name ? [{ group, kind, name, namespace: namespaced ? namespace : "" }] : [];
    if (name && namespace) return asked;
    const found = list(resource).filter((it) => (name ? it.metadata.name === name : matches(it)));
    return found.length > 0 ? found.map(identify) : asked;
  };

  // A CronJob is ready as soon as it exists, and only its newest Job shows whether it works.
  const withNewestJob = (it: Identifier): Identifier[] => {
    const isItsJob = (job: KubeObject): boolean =>
      cronJobOf(job)?.name === it.name && job.metadata.namespace === it.namespace;
    return it.group === JOB.group && it.kind === "CronJob"
      ? [it, ...newestJobs(list(JOB).filter(isItsJob), look).map(identify)]
      : [it];
  };
  const all = (): KubeObject[] => {
    const kinds = listedKinds(query, look);
    const listed = kinds.flatMap(list);
    const others = otherKinds(kinds, look).flatMap(list);
    return outermost([...listed, ...others.filter((it) => showsFailure(it, look))], matches, look);
  };

  const objects = operands.length > 0 ? operands.flatMap(named).flatMap(withNewestJob) : all().map(identify);
  const doubted = operands.length > 0 ? missed.length > 0 : mayHideTrouble(missed);
  const unseen = doubted ? `${someOf(missed.map(({ kind }) => pluralOf(kind)))} could not be seen` : undefined;
  const wired = KINDS.filter((it) => it.miswiring && operands.length === 0 && look.cluster.showsWiring).flatMap(list);
  const warnings = look.quietly(() => wired.filter(matches).flatMap((it) => miswiringOf(it, look)));
  return { objects, warnings, unseen, why };
}

function adviceOn(spelling: string, { cluster }: Look): string {
  const known = KINDS.find(({ kind }) =>
    [kind, pluralOf(kind)].some((it) => it.toLowerCase() === spelling.toLowerCase()),
  );
  return known && !cluster.isDump
    ? `: the controller for ${known.group} is not installed`
    : "; name an object as KIND/NAME, such as deployment/web";
}

/** The kinds that have a health of their own, and that this cluster may have. In a namespace, only those that live in one. */
function listedKinds({ namespace }: Query, look: Look): GroupKind[] {
  const groups = look.optional(look.cluster.groups(), "API groups");
  const own = look.ruledKinds().filter((it) => !entryOf(it)?.isListed);
  const kinds = [...KINDS.filter((it) => it.isListed), ...own];
  return kinds
    .filter((it) => entryOf(it)?.served || groups?.includes(it.group))
    .filter((it) => !namespace || look.cluster.resource(it).value?.namespaced !== false);
}

/** The custom kinds of a dump that are not listed. A cluster has too many to ask for, but a dump is at hand. */
function otherKinds(listed: readonly GroupKind[], { cluster }: Look): GroupKind[] {
  const groups = new Set(cluster.isDump ? cluster.groups().value : []);
  return [...groups]
    .flatMap((group) => cluster.kindsIn(group).value ?? [])
    .filter(
      ({ group, kind }) => !isBuiltIn(group, kind) && !listed.some((it) => it.group === group && it.kind === kind),
    );
}

function showsFailure(object: KubeObject, look: Look): boolean {
  const { state, trouble } = standingOf(object, look);
  return state === "Failed" || (state === "Progressing" && !!trouble);
}

function cronJobOf({ kind, metadata }: KubeObject): { uid: string; name?: string } | undefined {
  return kind === JOB.kind ? metadata.ownerReferences.find((it) => it.kind === "CronJob") : undefined;
}

/** The newest Job of each CronJob. One that is merely running is left out, since a busy schedule always has one. */
function newestJobs(objects: readonly KubeObject[], look: Look): KubeObject[] {
  const jobs = objects.filter(cronJobOf).sort((a, b) => createdAt(a) - createdAt(b));
  const newest = new Map(jobs.map((it) => [cronJobOf(it)?.uid, it]));
  return [...newest.values()].filter((job) => {
    if (standingOf(job, look).state !== "Progressing") return true;
    const cause = causeOf(job, look);
    return cause && !cause.benign;
  });
}

/**
 * Each match, or its outermost owner among these: a pod is judged as a part of its Deployment. What belongs to an owner
 * that was not seen stands for itself, unless it is only a leftover.
 */
function outermost(objects: readonly KubeObject[], matches: Query["matches"], look: Look): KubeObject[] {
  const byUid = new Map(objects.map((it) => [it.metadata.uid, it]));
  const topOf = (object: KubeObject): KubeObject => {
    const chain = new Set([object]);
    for (const { metadata } of chain) {
      const owner = metadata.ownerReferences.map(({ uid }) => byUid.get(uid)).find(Boolean);
      if (owner) chain.add(owner);
    }
    return [...chain].at(-1) ?? object;
  };
  const tops = new Set(objects.filter(matches).map(topOf));
  const newest = new Set(newestJobs(objects, look));
  const isListed = (it: KubeObject): boolean =>
    cronJobOf(it) ? newest.has(it) : (entryOf(it)?.isListed?.(it) ?? true);
  return objects.filter((it) => tops.has(it) && isListed(it) && !isLeftover(it));
}

function isLeftover(object: KubeObject): boolean {
  const { metadata, spec } = object;
  const replaced = hasEnded(object) || metadata.deletionTimestamp || spec.replicas === 0;
  return metadata.ownerReferences.length > 0 && !!replaced;
}

/** Most trouble shows both in a workload and in its pods, so one of the two is enough. A Deployment may have no pods at all. */
function mayHideTrouble(unseen: readonly GroupKind[]): boolean {
  const lacks = (kind: string): boolean => unseen.some((it) => it.kind === kind);
  return lacks("Deployment") || (lacks(POD.kind) && ["StatefulSet", "DaemonSet", "Job"].some(lacks));
}

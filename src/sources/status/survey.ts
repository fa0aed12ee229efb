/** Chooses the objects that `status` judges among those that a cluster shows. */

import { InputError } from "../../core/limits.js";
import type { PlanChange } from "../../engine/model/change.js";
import { isSpelt } from "../../io/kubernetes/discovery.js";
import { causeOf } from "../../kube/causes/cause.js";
import type { Identifier } from "../../kube/identity.js";
import { entryOf, KINDS, miswiringOf, OWNERS, standingOf } from "../../kube/kinds/index.js";
import { POD } from "../../kube/kinds/kind.js";
import { JOB } from "../../kube/kinds/workloads.js";
import { type GroupKind, isBuiltIn, kindKey, type Operand, parseOperands, pluralOf } from "../../kube/names.js";
import { createdAt, hasEnded, identify, type KubeObject } from "../../kube/objects.js";
import { parseSelector } from "../../kube/selector.js";
import { lookUp } from "../../kube/surroundings.js";
import { someOf } from "../../report/words.js";
import type { Look } from "../cluster/look.js";
import type { StatusOptions } from "./options.js";
import type { Origin } from "./origin.js";

/** What is to be judged, and what the report must say of how it was chosen. */
export interface Choice {
  objects: Identifier[];
  remarks: PlanChange[];
}

const NO_PODS = "the dump has no pods, which hold most causes: save it with kubectl get all,pvc,events -o yaml";

export const warning = (message: string): PlanChange => ({ kind: "warning", message });
export const doubt = (message: string): PlanChange => ({ kind: "doubt", message });

/** One look at what there is. Take another while the look is pending. */
export class Survey {
  /** The kinds that could not be seen, each with what went wrong. */
  readonly #missed: { kind: string; why: string | undefined }[] = [];
  /** Whether an object that was not named is wanted. */
  readonly #matches: (object: KubeObject) => boolean;

  constructor(
    private readonly options: StatusOptions,
    private readonly origin: Origin,
    private readonly look: Look,
  ) {
    const { selector = "", release } = options;
    const selects = parseSelector(selector);
    this.#matches = ({ metadata }) =>
      selects(metadata.labels) && (!release || metadata.annotations?.["meta.helm.sh/release-name"] === release);
  }

  /** What the options name or select. Throws an {@link InputError} for a kind that the cluster does not have. */
  meant(...remarks: PlanChange[]): Choice {
    const { look, origin } = this;
    const words = wordsOf(this.options);
    const isAll = words.length === 0;
    const named = parseOperands(words).flatMap((it) => this.#named(it));
    const objects = isAll ? this.#all().map(identify) : named.flatMap((it) => this.#withNewestJob(it));
    const missed = this.#missed.map(({ kind }) => kind);
    const unseen =
      (isAll ? mayHideTrouble(missed) : missed.length > 0) && `${someOf(missed.map(pluralOf))} could not be seen`;
    // When the cluster is out of reach, every kind has the same trouble.
    if (unseen && objects.length === 0)
      return { objects, remarks: [doubt(`${unseen} in ${origin.where}: ${this.#missed[0]?.why}`)] };

    // Services, Ingresses and autoscalers are not judged, and only warned of.
    const wired = isAll && look.cluster.showsWiring ? this.#list(...KINDS.filter((it) => it.miswiring)) : [];
    const warnings = look.quietly(() => wired.filter(this.#matches).flatMap((it) => miswiringOf(it, look)));
    if (look.cluster.isDump && lacksPods(objects, look)) warnings.push(NO_PODS);
    const lack =
      unseen || (objects.length === 0 && `nothing to check was found in ${origin.where}: no ${describe(this.options)}`);
    return {
      objects,
      remarks: [...(lack ? [doubt(lack)] : []), ...remarks, ...[...warnings, ...look.troubles].map(warning)],
    };
  }

  /** The owners that deploy from a repository. */
  deployingFrom(repository: string | Error): Choice {
    if (repository instanceof Error) throw repository;
    const { look, origin } = this;
    const groups = look.optional(look.cluster.groups(), "API groups");
    const kinds = OWNERS.filter(({ group }) => groups?.includes(group));
    const upstreamsOf = (it: KubeObject) => entryOf(it)?.owner?.upstreamsOf(it, look) ?? [];
    const owners = this.#list(...kinds).filter(this.#matches);
    const found = owners.filter((it) => upstreamsOf(it).some(({ branch }) => branch.startsWith(`${repository}#`)));
    const nothing =
      groups && kinds.length === 0
        ? `neither Flux nor Argo CD is installed for ${origin.where}`
        : `no Kustomization, HelmRelease or Application in ${origin.where} deploys from ${repository}`;
    // What could not be listed may deploy from there too.
    const doubts = look.troubles.length > 0 || found.length > 0 ? look.troubles : [nothing];
    return { objects: found.map(identify), remarks: doubts.map(doubt) };
  }

  #list(...kinds: GroupKind[]): KubeObject[] {
    const [{ look }, { namespace }] = [this, this.origin];
    return kinds.flatMap((kind) => {
      const troubles = look.troubles.length;
      const all = look.objects(kind, namespace)?.all ?? [];
      if (look.troubles.length > troubles) this.#missed.push({ kind: kind.kind, why: look.troubles.at(-1) });
      return all.filter(({ metadata }) => !namespace || !metadata.namespace || metadata.namespace === namespace);
    });
  }

  #named([spelling, name]: Operand): Identifier[] {
    const [{ look }, { namespace }] = [this, this.origin];
    const resource = look.optional(look.cluster.spelt(spelling), spelling);
    if (resource === null) throw new InputError(`there is no kind "${spelling}" here${adviceOn(spelling, look)}`);
    if (!resource) this.#missed.push({ kind: spelling, why: look.troubles.at(-1) });
    if (!resource) return [];
    const { group, kind, namespaced } = resource;
    const asked = name ? [{ group, kind, name, namespace: namespaced ? namespace : "" }] : [];
    if (name && namespace) return asked;
    const found = this.#list(resource).filter((it) => (name ? it.metadata.name === name : this.#matches(it)));
    return found.length > 0 ? found.map(identify) : asked;
  }

  /** A CronJob is ready as soon as it exists, and only its newest Job shows whether it works. */
  #withNewestJob(object: Identifier): Identifier[] {
    const { group, kind, name, namespace } = object;
    if (group !== JOB.group || kind !== "CronJob") return [object];
    const jobs = this.#list(JOB).filter((it) => cronJobOf(it)?.name === name && it.metadata.namespace === namespace);
    return [object, ...newestJobs(jobs, this.look).map(identify)];
  }

  #all(): KubeObject[] {
    const kinds = listedKinds(this.origin.namespace, this.look);
    const listed = this.#list(...kinds);
    const others = this.#list(...otherKinds(kinds, this.look)).filter((it) => showsFailure(it, this.look));
    return outermost([...listed, ...others], this.#matches, this.look);
  }
}

/** kubectl's `all` is no kind, and means about what no name at all does here. */
export function wordsOf({ objects = [] }: StatusOptions): readonly string[] {
  return objects.join() === "all" ? [] : objects;
}

function describe(options: StatusOptions): string {
  const { selector, release } = options;
  const kinds = wordsOf(options).join(" ") || "workload, pod, claim or load balancer";
  return `${kinds}${selector ? ` with the labels ${selector}` : ""}${release ? ` of release ${release}` : ""}`;
}

function adviceOn(spelling: string, { cluster }: Look): string {
  const known = !cluster.isDump && KINDS.find((it) => isSpelt(spelling, it));
  if (known) return `: the controller for ${known.group} is not installed`;
  return "; name an object as KIND/NAME, such as deployment/web";
}

/** The kinds that have a health of their own, and that this cluster may have. In a namespace, only those that live in one. */
function listedKinds(namespace: string, look: Look): GroupKind[] {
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
    .filter((it) => !isBuiltIn(it.group, it.kind) && !listed.map(kindKey).includes(kindKey(it)));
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
function outermost(objects: readonly KubeObject[], matches: (it: KubeObject) => boolean, look: Look): KubeObject[] {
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
function mayHideTrouble(unseen: readonly string[]): boolean {
  const lacks = (kind: string): boolean => unseen.includes(kind);
  return lacks("Deployment") || (lacks(POD.kind) && ["StatefulSet", "DaemonSet", "Job"].some(lacks));
}

/** Whether a workload is not ready, and there is not one pod to say why. */
function lacksPods(objects: readonly Identifier[], look: Look): boolean {
  return objects.some((it) => {
    const object = entryOf(it)?.podsOf && lookUp(it, look);
    if (!object || look.objects(POD, it.namespace ?? "")?.all.length) return false;
    return standingOf(object, look).state !== "Ready" && !causeOf(object, look);
  });
}

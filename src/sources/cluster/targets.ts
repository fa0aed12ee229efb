/** Asks the cluster what a deploy that has ended must be waited for. Its output alone does not always say. */
import type { PlanChange } from "../../engine/model/change.js";
import { hasCode } from "../../io/kubernetes/connection.js";
import { kindOf, ObjectIndex, type Scope } from "../../kube/identity.js";
import { isWrittenSince } from "../../kube/judgement/evidence.js";
import { dig, textAt } from "../../kube/kinds/conventions/fields.js";
import { entryOf, isAlwaysReady, KINDS } from "../../kube/kinds/index.js";
import { ROLLING_WORKLOADS } from "../../kube/kinds/kind.js";
import { pluralOf, ROLLOUT } from "../../kube/names.js";
import { createdAt, hasEnded, identify, type KubeObject, specWriteOf } from "../../kube/objects.js";
import { HOOK } from "../../report/standing.js";
import { secondOf } from "./cluster.js";
import type { LookAt } from "./clusters.js";
import type { Look } from "./look.js";
import { describePlace, namespaceAt, type Place, type Site } from "./place.js";
import { type WaitedFor, waitedFor } from "./wait.js";

/** A program whose work is not seen, such as Terraform or a plugin. It ran from its place's `began` until `ended`. */
export interface UnseenWork {
  place: Place<Site>;
  scope: Scope | undefined;
  ended: number;
  /** Whether the user named the namespace, so that finding nothing there means that nothing changed. */
  named: boolean;
}

/** A write may be dated a moment after its program has ended. */
const LATE_WRITE_MS = 1000;

/** `told` are the objects that the deploy named. Call it again while a look is pending. */
export function findTargets(
  told: readonly WaitedFor[],
  unseen: readonly UnseenWork[],
  lookAt: LookAt,
  sawWork: boolean,
): { objects: WaitedFor[]; remarks: PlanChange[] } {
  const searches = unseen.map((work) => ({ work, ...writtenBy(work, lookAt(work.place)) }));
  const found = searches.flatMap((it) => it.objects);
  // A plugin that ran after an apply may have changed its image.
  const rewritten = new ObjectIndex(found.map(({ operation }) => operation));
  const named = told.map((it) => (rewritten.find(it.operation) ? { ...it, claim: undefined } : it));
  const all = [...named, ...found].flatMap((it) => judgedThrough(it, lookAt(it.place)));
  const [own, known] = [new Set(named), new ObjectIndex(named.map(({ operation }) => operation))];
  const objects = all.filter((it) => {
    if (own.has(it)) return true;
    const isNew = !known.find(it.operation);
    known.add(it.operation);
    return isNew;
  });

  const remarks = searches.flatMap(({ work, unlisted }): PlanChange[] => {
    const where = describePlace(work.place);
    if (unlisted) return [{ kind: "doubt", message: `what the command wrote in ${where} is not known: ${unlisted}` }];
    if (sawWork || objects.length > 0) return [];
    if (work.named) return [{ kind: "warning", message: `nothing changed in ${where}` }];
    const message = `the command made no call that is known, and wrote no workload in ${where}: if it deploys elsewhere, give --namespace`;
    return [{ kind: "doubt", message }];
  });
  return { objects, remarks: [...remarks, ...unprovenPlan(objects, lookAt)] };
}

/** The objects by which one that was deployed, or deleted, is to be judged. */
function judgedThrough(awaited: WaitedFor, look: Look): WaitedFor[] {
  const { operation, place, absence, writtenAt } = awaited;
  const { Group: group, Kind: kind, name, verb, scope } = operation;
  const namespace = namespaceAt(operation, place);
  const inItsPlace = (object: KubeObject): WaitedFor => ({ ...foundAt(place, scope, object), writtenAt });
  if (verb === HOOK) {
    // Helm waits for a hook that runs to an end, and may have deleted any other.
    if (isAlwaysReady({ group, kind }) || entryOf({ group, kind })?.runsToEnd) return [];
    const hook = objectOf(awaited, namespace, look);
    return hook && !hook.metadata.deletionTimestamp ? [awaited] : [];
  }
  if (!namespace) return [awaited];
  if (absence && kind === "Pod") return [awaited, ...replacersOf(name, namespace, place, look).map(inItsPlace)];
  if (absence || kind !== "Deployment") return [awaited];

  const installed = look.optional(look.cluster.groups(), "API groups")?.includes(ROLLOUT.group);
  const isItsRollout = ({ whole }: KubeObject): boolean =>
    textAt(whole, "spec", "workloadRef", "name") === name && dig(whole, "spec", "workloadRef", "kind") === kind;
  const rollouts = installed ? (look.objects(ROLLOUT, namespace)?.all.filter(isItsRollout) ?? []) : [];
  return rollouts.length > 0 ? rollouts.map(inItsPlace) : [awaited];
}

/** A deleted pod is gone, so its owner is known by its name. One that needed no replacing, as after an eviction, has none. */
function replacersOf(pod: string, namespace: string, { began }: Place<Site>, look: Look): KubeObject[] {
  const isItsMaker = (it: KubeObject): boolean => {
    const entry = entryOf(it);
    const makers = it.kind === "Deployment" ? entry?.historyOf?.(it, look).map(({ record }) => record) : [it];
    // The server cuts the start of a generated name to 58 characters.
    const isNamedAfter = ({ metadata: { name } }: KubeObject): boolean =>
      it.kind === "StatefulSet" ? pod.replace(/-\d+$/, "") === name : pod.slice(0, -5) === `${name}-`.slice(0, 58);
    if (!makers?.some(isNamedAfter)) return false;
    const pods = entry?.podsOf?.(it, look).filter((it) => !hasEnded(it) && !it.metadata.deletionTimestamp) ?? [];
    const wanted = it.spec.replicas ?? it.status.desiredNumberScheduled ?? 0;
    return pods.length < wanted || pods.some((it) => createdAt(it) >= secondOf(look.cluster, began));
  };
  return ROLLING_WORKLOADS.flatMap((kind) => look.objects(kind, namespace)?.all.filter(isItsMaker) ?? []);
}

/** The objects that have a health of their own, and whose spec was written while the program ran. It takes one list for each kind. */
function writtenBy({ place, scope, ended }: UnseenWork, look: Look): { objects: WaitedFor[]; unlisted?: string } {
  if (place.access instanceof Error) return { objects: [], unlisted: place.access.message };
  const { namespace } = place.access;
  const groups = look.optional(look.cluster.groups(), "API groups") ?? [];
  const workloads = KINDS.filter((it) => it.served && it.isListed && it.podsOf);
  const custom = [...KINDS.filter((it) => it.isListed && !it.served), ...look.ruledKinds()];
  const stores = workloads.map((kind) => look.objects(kind, namespace));
  for (const kind of custom.filter(({ group }) => groups.includes(group))) {
    const resource = look.optional(look.cluster.resource(kind), pluralOf(kind.kind));
    const answer = resource?.namespaced && look.cluster.objects(resource, namespace);
    // A user may have no right to an operator's kinds, and then cannot have written them either.
    if (answer && !hasCode(answer.error, 403)) stores.push(look.optional(answer, pluralOf(kind.kind)));
  }
  const [unlisted] = look.troubles;

  const [from, until] = [secondOf(look.cluster, place.began), look.cluster.timeOf(ended) + LATE_WRITE_MS];
  const written = [...new Set(stores.flatMap((it) => it?.all ?? []))].filter((it) => {
    const { time } = specWriteOf(it);
    return time >= from && time <= until && !it.metadata.deletionTimestamp;
  });
  // What a controller made is judged as a part of its owner, unless that is an operator's resource which is not judged.
  const uids = new Set(written.map(({ metadata }) => metadata.uid));
  const isMade = ({ kind, metadata }: KubeObject): boolean =>
    metadata.ownerReferences.some((it) => uids.has(it.uid) || it.kind === "CronJob" || /^(?:Pod|Replica)/.test(kind));
  const objects = written.filter((it) => !isMade(it)).map((it) => ({ ...foundAt(place, scope, it), writtenAt: ended }));
  return { objects, unlisted };
}

/** Only a pod template can be compared with its manifest. So a plan that has other objects must show some write. */
function unprovenPlan(objects: readonly WaitedFor[], lookAt: LookAt): PlanChange[] {
  const trusted = objects.filter((it) => it.onTrust);
  const isWritten = (awaited: WaitedFor): boolean => {
    const { operation, place } = awaited;
    const look = lookAt(place);
    const object = objectOf(awaited, namespaceAt(operation, { ...place, namespaceKnown: true }), look);
    // One that cannot be seen gets a verdict of its own.
    return !object || isWrittenSince(object, look.cluster.timeOf(place.began));
  };
  if (trusted.every((it) => it.claim?.given) || trusted.map(isWritten).includes(true)) return [];
  return [{ kind: "doubt", message: "no object of the plan has been written since the command began" }];
}

/** A custom kind may turn out to have no namespace. */
function objectOf({ operation }: WaitedFor, namespace: string, look: Look): KubeObject | undefined {
  const store = look.objects(kindOf(operation), namespace);
  return store?.get(namespace, operation.name) ?? store?.get("", operation.name);
}

function foundAt(place: Place<Site>, scope: Scope | undefined, object: KubeObject): WaitedFor {
  return waitedFor(identify(object), scope, { ...place, clusterKnown: true });
}

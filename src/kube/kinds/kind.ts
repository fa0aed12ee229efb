import { type GroupKind, pluralOf } from "../names.js";
import type { KubeObject } from "../objects.js";
import type { Surroundings } from "../surroundings.js";
import type { Owner } from "./gitops/delivery.js";

/** How an object stands, by its own account. */
export interface Health {
  /** `Failed` means that its controller has given up. */
  state: "Ready" | "Progressing" | "Failed" | "Unknown";
  /** In a word, mostly Kubernetes' or its controller's own. */
  reason: string;
  /** In a sentence. Mostly empty when it is ready. */
  message: string;
}

export interface Standing extends Health {
  /** What a reader should know although it is ready, in words that follow its name. */
  caveat?: string;
  /** Given if the reason is something wrong, and not just work still to do. `since` is in milliseconds. */
  trouble?: { since?: number };
  /** It will not go on until a person acts, so a run that waits for it is Incomplete. The message says what is awaited. */
  held?: boolean;
}

/** A user's own rules, from `compileHealthRules`. */
export interface HealthRules {
  /** The kinds that they name. */
  kinds: readonly { group: string; kind: string }[];
  /** The groups that have a rule for all their kinds. */
  groups: readonly string[];
  /** Whether there is a rule for this kind. The core group is `""`. */
  covers(kind: { group: string; kind: string }): boolean;
  /** What that rule alone says of an object. `healthOf` also looks at its generation, and cleans the message. */
  judge(kind: { group: string; kind: string }, object: object): Health;
}

/** All that is known of one kind. A built-in kind that has no entry is ready as soon as it exists. */
export interface Kind extends GroupKind {
  /** Its version and resource, such as `v1/deployments`, if every cluster has it. */
  served?: string;
  /** Why its status is not about its present spec, if it is not. Default: `unseenGeneration`. */
  stale?(object: KubeObject, around: Surroundings): string | undefined;
  /** What its status says. Giving nothing means ready. While the status is stale the object is Progressing, whatever this says. */
  health?(object: KubeObject, around: Surroundings): Standing | undefined;
  /** The kinds that it makes, directly or not. They are watched with it. */
  owns?: readonly GroupKind[];
  /** What makes its present pods, if not itself. */
  makerOf?(object: KubeObject, around: Surroundings): KubeObject | undefined;
  /** The pods that it should be judged by. */
  podsOf?(object: KubeObject, around: Surroundings): readonly KubeObject[];
  /** The record of its present template. A rollback makes an old record the present one. */
  revisionOf?(object: KubeObject, around: Surroundings): KubeObject | undefined;
  /** The templates that it has had, in any order. */
  historyOf?(object: KubeObject, around: Surroundings): TemplateRevision[];
  /** The object that holds its template, if not itself. */
  templateOwnerOf?(object: KubeObject, around: Surroundings): KubeObject | undefined;
  /** The Jobs that test its present template. Their causes explain its own, but it decides how many may fail. */
  checksOf?(object: KubeObject, around: Surroundings): readonly KubeObject[];
  /** What it points at that is not there, in words that follow its name. It is ready all the same. */
  miswiring?(object: KubeObject, around: Surroundings): string | undefined;
  /** Given if it stands for the objects that it deploys. */
  owner?: Owner;
  /** It is meant to end, and may then be deleted. */
  runsToEnd?: true;
  /** Which of its objects `status` takes when it is given no names. Default: none. */
  isListed?(object: KubeObject): boolean;
}

/** One of a workload's templates. */
export interface TemplateRevision {
  number: number;
  /** The ReplicaSet or ControllerRevision that holds it. */
  record: KubeObject;
  readyPods: number;
}

/** The start of the entry for a kind that every cluster has. */
export function served(group: string, kind: string, version = "v1"): Kind {
  return { group, kind, served: `${version}/${pluralOf(kind.toLowerCase())}` };
}

export const POD: GroupKind = { group: "", kind: "Pod" };
export const CLAIM = served("", "PersistentVolumeClaim");
export const NODE = served("", "Node");
/** The workloads that replace their pods when their template changes. */
export const ROLLING_WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet"].map((kind) => served("apps", kind));

export const READY: Health = { state: "Ready", reason: "Ready", message: "" };
export const always = (): boolean => true;

function inState(state: Health["state"]): (message: string, reason?: string) => Health {
  return (message, reason = state) => ({ state, reason, message });
}
export const [waiting, failed, unknown] = [inState("Progressing"), inState("Failed"), inState("Unknown")];

/** Something is wrong, but its controller goes on trying. */
export function troubled(message: string, reason: string): Standing {
  return { ...waiting(message || reason, reason), trouble: {} };
}

/** The first of some counts that falls short. */
export function shortOf(want: number, counts: Record<string, number>): Health | undefined {
  const [label, count] = Object.entries(counts).find(([, count]) => count < want) ?? [];
  return label ? waiting(`${label}: ${count}/${want}`) : undefined;
}

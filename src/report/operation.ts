import type { ObjectRef } from "../kube/identity.js";
import type { Counts, Operation, OperationType, ProgrepOperation, Status } from "./schema.js";
import { TYPES } from "./vocabulary.js";

export const NO_OBJECT: ObjectRef = { Group: "", Version: "", Kind: "", name: "", namespace: "" };
export const NO_COUNTS: Counts = { total: 0, pending: 0, progressing: 0, completed: 0, failed: 0, canceled: 0 };

export const CATEGORY_OF = Object.fromEntries(
  Object.entries(TYPES).flatMap(([category, types]) => types.map((type) => [type, category])),
) as Record<OperationType, Operation["category"]>;

/** The keys that an operation has beyond progrep's, in the schema's order. */
const OPTIONAL_KEYS = Object.keys({
  ...{ reason: 0, message: 0, blockedBy: 0, startedAt: 0, finishedAt: 0 },
  ...{ verb: 0, dryRun: 0, scope: 0, cause: 0, rollout: 0, gone: 0, owner: 0, clearedBy: 0 },
} satisfies Record<Exclude<keyof Operation, keyof ProgrepOperation>, 0>) as (keyof Operation)[];

const ALL_TYPES = Object.keys(CATEGORY_OF) as OperationType[];
const SLUGS = new Map(
  ALL_TYPES.map((type) => [type, type === "NoOp" ? "noop" : type.replace(/\B[A-Z]/g, "-$&").toLowerCase()]),
);

/** An id in nelm's form, without its plan's prefix. The subject is an object or, for a release, a name. */
export function operationId(type: OperationType, iteration: number, subject: ObjectRef | string): string {
  const head = `${SLUGS.get(type)}/1/${iteration}/`;
  if (typeof subject === "string") return head + subject;
  const { namespace, Group, Kind, name } = subject;
  // Joining gives one flat string, where a template would keep all of its parts alive.
  return [head + unambiguous(namespace), unambiguous(Group), unambiguous(Kind), name].join(":");
}

/** Only a name can hold a colon in Kubernetes. Elsewhere in a log, one must not make two objects' ids alike. */
function unambiguous(part: string): string {
  return part.includes(":") || part.includes("%") ? part.replaceAll("%", "%25").replaceAll(":", "%3A") : part;
}

export function stageId(stage: string, edge: "start" | "end"): string {
  return `noop/1/0/stage/${stage}/${edge}`;
}

/** The stage that a meta operation's id names. */
export function stageNameOf(id: string): string | undefined {
  return /^(?:\d+\/)?noop\/1\/0\/stage\/(.*)\/(?:start|end)$/s.exec(id)?.[1];
}

/** The ordinal of the plan that an id belongs to, from 1. */
export function planOf(id: string): number {
  return Number.parseInt(id, 10) || 1;
}

export function inPlan(plan: number, id: string): string {
  return plan > 1 ? `${plan}/${id}` : id;
}

export function withoutPlan(id: string): string {
  return planOf(id) > 1 ? id.slice(id.indexOf("/") + 1) : id;
}

/** The type that an operation had before its result was known. */
export function plannedTypeOf({ id, type }: Operation): OperationType {
  const local = withoutPlan(id);
  return ALL_TYPES.find((candidate) => local.startsWith(`${SLUGS.get(candidate)}/`)) ?? type;
}

/** Resource and track operations: those that `counts` covers. */
export function isOnObject({ category }: Operation): boolean {
  return category === "resource" || category === "track";
}

/** Whether it is the work on a Helm release. An inventory's update has no verb. */
export function isOnRelease({ category, verb }: Operation): boolean {
  return category === "release" && verb !== undefined;
}

/** All that a rollout is waiting for. A release stands for its objects while none of them is known to be under way. */
export function awaitedIn(operations: readonly Operation[]): Operation[] {
  const objects = operations.filter(isAwaited);
  return objects.length > 0 ? objects : operations.filter((it) => it.status === "Progressing" && isOnRelease(it));
}

/** Whether it is what a rollout is waiting for: under way, or held up for a reason. */
export function isAwaited(operation: Operation): boolean {
  const { status, reason } = operation;
  return isOnObject(operation) && (status === "Progressing" || (status === "Pending" && !!reason));
}

/** The kubeconfig contexts in which the operations acted, as far as they are known. */
export function contextsOf(operations: readonly Operation[]): string[] {
  return [...new Set(operations.map(({ scope }) => scope?.context).filter((it) => it !== undefined))];
}

export function isFinished(status: Status): boolean {
  return status !== "Pending" && status !== "Progressing";
}

/** Counts after one operation was added, replaced or removed. */
export function recount(counts: Counts, before: Operation | undefined, after: Operation | undefined): Counts {
  const from = before && isOnObject(before) ? before.status : undefined;
  const to = after && isOnObject(after) ? after.status : undefined;
  if (from === to) return counts;
  const shift = (status: Status): number => (to === status ? 1 : 0) - (from === status ? 1 : 0);
  return {
    total: counts.total + (to ? 1 : 0) - (from ? 1 : 0),
    pending: counts.pending + shift("Pending"),
    progressing: counts.progressing + shift("Progressing"),
    completed: counts.completed + shift("Completed"),
    failed: counts.failed + shift("Failed"),
    canceled: counts.canceled + shift("Canceled"),
  };
}

export function countsOf(operations: readonly Operation[]): Counts {
  return operations.reduce((counts, operation) => recount(counts, undefined, operation), NO_COUNTS);
}

/** What becomes of an operation when its plan ends: Canceled if it never started, Interrupted if it was running. */
export function cutOff(operation: Operation, time?: string): Operation {
  if (operation.status === "Pending") return { ...operation, status: "Canceled" };
  if (operation.status !== "Progressing") return operation;
  return withFields(operation, { status: "Failed", reason: "Interrupted", finishedAt: time });
}

/** A changed copy, with its keys in the schema's order so that it prints alike however it came about. */
export function withFields(operation: Operation, fields: Partial<Operation>): Operation {
  const merged = { ...operation, ...fields };
  const changed: Record<string, unknown> = progrepPartOf(merged);
  for (const key of OPTIONAL_KEYS) if (merged[key] !== undefined) changed[key] = merged[key];
  return changed as Operation;
}

export function progrepPartOf(operation: Operation): ProgrepOperation {
  const { Group, Version, Kind, name, namespace, type, iteration, id, category, status, dependsOn } = operation;
  return { Group, Version, Kind, name, namespace, type, iteration, id, category, status, dependsOn };
}

/** Whether its cluster and namespace are known, so that its iteration cannot be what tells its object from another. */
export function isPlaced({ scope, namespace }: Operation): boolean {
  return !!scope?.server && namespace !== "";
}

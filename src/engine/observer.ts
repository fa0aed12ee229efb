/**
 * What the observer of a cluster adds to the plans that an applier's events have made: causes for their waits, and waits
 * of its own. It does not have those plans' keys, so it names operations by their objects or ids.
 */
import { maybeSame, ObjectIndex, type ScopedRef } from "../kube/identity.js";
import { isOnObject, NO_OBJECT, operationId, planOf, stageId } from "../report/operation.js";
import type { Operation } from "../report/schema.js";
import { flawOf } from "../report/standing.js";
import { addOperation } from "./graph.js";
import type { Add, Key, ObserverChange } from "./model/change.js";
import { amend, planEntries, positionOf, type State } from "./model/state.js";
import { advance, finishStage, startStage } from "./progress.js";

type Change<Kind> = Extract<ObserverChange, { kind: Kind }>;
type Listed = ScopedRef & { position: number };

const STAGE = "cluster-0";

/** The report's waits, and how many operations have been read for them. A plan's `positions` are new whenever these are stale. */
const caches = new WeakMap<object, { byObject: ObjectIndex<Listed>; byId: Map<string, number>; read: number }>();

function waitsIn(state: State): { byObject: ObjectIndex<Listed>; byId: ReadonlyMap<string, number> } {
  const { positions, ordinal } = state.plan;
  const cache = caches.get(positions) ?? { byObject: new ObjectIndex<Listed>(), byId: new Map(), read: 0 };
  caches.set(positions, cache);
  for (; cache.read < state.operations.size; cache.read++) {
    const operation = state.operations.get(cache.read) as Operation;
    if (operation.category !== "track") continue;
    cache.byId.set(operation.id, cache.read);
    if (planOf(operation.id) === ordinal) cache.byObject.add({ ...operation, position: cache.read });
  }
  return cache;
}

/** The position of the open plan's latest wait for an object. */
function findWait(state: State, object: Change<"observe">["object"], absence?: boolean): number | undefined {
  const find = (isWanted: (wait: Operation) => boolean): number | undefined =>
    waitsIn(state).byObject.find(object, ({ position }) => {
      const it = state.operations.get(position);
      const sameWait = absence === undefined || (it?.type === "TrackAbsence") === absence;
      return !!it && sameWait && isWanted(it) && maybeSame(it, object);
    })?.position;
  // A wait has a later iteration if its namesake in another cluster was listed first.
  const { iteration, scope } = object;
  const isInItsCluster = (it: Operation): boolean => !!scope?.server && it.scope?.server === scope.server;
  return find((it) => it.iteration === iteration) ?? find((it) => it.iteration > iteration && isInItsCluster(it));
}

/** A wait whose plan has closed keeps its status, since the verdict has counted that. */
export function explain(state: State, { id, progress }: Change<"explain">, time: string | undefined): void {
  const { cause, rollout, running, gone } = progress;
  const open = [...state.plans.values()].some(({ open, ordinal }) => open && ordinal === planOf(id));
  advance(state, waitsIn(state).byId.get(id) ?? -1, open ? progress : { cause, rollout, running, gone }, time);
}

export function observe(state: State, change: Change<"observe">, time: string | undefined): void {
  const position = findWait(state, change.object, change.absence) ?? addWait(state, change, time);
  advance(state, position, change.progress, time);
  const owner = change.owner && state.operations.get(findWait(state, change.owner, false) ?? -1)?.id;
  if (owner && owner !== state.operations.get(position)?.owner) amend(state, position, { owner });
}

/** Lists a wait in the observer's own stage, and returns its position. */
function addWait(state: State, { object, absence }: Change<"observe">, time: string | undefined): number {
  if (!state.hold?.stage) {
    const stage = add(state, { id: stageId(STAGE, "start"), type: "StageStart" });
    state.hold = { ...state.hold, stage };
    startStage(state, stage, false, time);
  }
  const type = absence ? "TrackAbsence" : "TrackReadiness";
  // The plan may have a wait for a namesake in another scope, and ids leave scopes out.
  let { iteration } = object;
  while (findWait(state, { ...object, scope: undefined, iteration }, absence) !== undefined) iteration++;
  const id = operationId(type, iteration, object);
  const key = add(state, { id, type, iteration, object, stage: state.hold.stage });
  amend(state, positionOf(state, key), { dryRun: undefined, scope: object.scope });
  return positionOf(state, key);
}

/** The plan's own source has ended, so the keys after its last are free. */
function add(state: State, operation: Pick<Add, "id" | "type"> & Partial<Add>): Key {
  const key = Math.max(1, state.plan.positions.length);
  const defaults = { iteration: 0, object: NO_OBJECT, stage: undefined, after: undefined, verb: undefined };
  addOperation(state, { kind: "add", key, ...defaults, ...operation });
  return key;
}

/** Ends the stage that the observer's waits were listed in. */
export function sealObserved(state: State, time: string | undefined): void {
  const stage = state.hold?.stage;
  if (!stage) return;
  blameParts(state, time);
  // A report that has reached its limit must still get a verdict.
  if (state.operations.size >= state.settings.maxOperations) return;
  finishStage(state, add(state, { id: stageId(STAGE, "end"), type: "StageEnd", stage }), time);
}

/** When a part fails, such as a Kustomization's Deployment, its owners were only held up, and count as no failures. */
function blameParts(state: State, time: string | undefined): void {
  const { byId } = waitsIn(state);
  const ownerOf = (it: Operation | undefined): number | undefined => byId.get(it?.owner ?? "");
  const failed = planEntries(state).flatMap(([, it]) => (it.owner && flawOf(it) === "Failed" ? it : []));
  const above = (part: Operation): number[] => {
    const chain = new Set([ownerOf(part)]);
    for (const position of chain) chain.add(ownerOf(state.operations.get(position ?? -1)));
    return [...chain].filter((it) => it !== undefined);
  };
  const owners = new Set(failed.flatMap(above).map((it) => state.operations.get(it)?.id));
  for (const part of failed.filter(({ id }) => !owners.has(id)).reverse())
    for (const position of above(part)) {
      const { startedAt, finishedAt = startedAt && time } = state.operations.get(position) ?? {};
      amend(state, position, {
        ...{ status: "Canceled", reason: "DependencyFailed", blockedBy: part.id },
        ...{ message: undefined, cause: undefined, finishedAt },
      });
    }
}

export function giveUp(state: State, { message, culprits }: Change<"give-up">, time: string | undefined): void {
  // The main source's plans are held, and a side's are not. There, one call is given up on, and the script may try again.
  const { hold } = state;
  if (hold) hold.gaveUp ??= message;
  else state.plan.gaveUp = true;
  state.plan.serial = undefined;
  const operations = hold ? [...state.operations.toArray().entries()] : planEntries(state);
  const running = operations.flatMap(([i, it]) => (isOnObject(it) && it.status === "Progressing" ? i : []));
  const failed =
    culprits?.flatMap((it) => (typeof it === "string" ? waitsIn(state).byId.get(it) : findWait(state, it)) ?? []) ??
    running;
  for (const position of failed)
    advance(state, position, { status: "Failed", reason: culprits ? "Error" : "Timeout" }, time);

  const blockedBy = state.operations.get(failed[0] ?? -1)?.id;
  for (const [i, { category, status }] of blockedBy ? operations : []) {
    if (status !== "Pending") continue;
    if (category === "resource") amend(state, i, { status: "Canceled", reason: "DependencyFailed", blockedBy });
    if (category === "track") amend(state, i, { status: "Canceled", reason: "Skipped" });
  }
}

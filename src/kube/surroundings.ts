import type { KubeEvent } from "./events.js";
import type { Identifier } from "./identity.js";
import { type GroupKind, kindKey } from "./names.js";
import type { KubeObject } from "./objects.js";
import { eventStore, objectStore, type Store, storesByKind } from "./store.js";

/** The objects that have been seen, and the time. Health and causes are functions of this alone. */
export interface Surroundings {
  /** Those of a kind in a namespace, and perhaps in others too; with `""`, in all. Undefined if they cannot be seen. */
  objects(kind: GroupKind, namespace: string): Store<KubeObject> | undefined;
  events(namespace: string): Store<KubeEvent> | undefined;
  /** Whether a moment has come, by the server's clock. Asking about one that has not says when to judge again. */
  hasPassed(time: number): boolean;
  /** When the deploy began, by the server's clock and to the second, as its objects' times are. */
  readonly since: number;
  /** How a commit stands to the one that is sought. Undefined if none is, or until git has answered. */
  kinshipOf?(commit: string): Kinship | undefined;
}

/** `later`: it contains the other commit. `unknown` says why git cannot tell, in words that follow "as". */
export type Kinship = "later" | "other" | { unknown: string };

/** Surroundings that will not change. With no `now`, no moment has come. */
export function surroundingsOf(
  objects: readonly KubeObject[],
  events: readonly KubeEvent[],
  { now = Number.NaN, since = 0 } = {},
): Surroundings {
  const [stores, nothing, eventsSeen] = [storesByKind(objects), objectStore(), eventStore(events)];
  return {
    objects: (kind) => stores.get(kindKey(kind)) ?? nothing,
    events: () => eventsSeen,
    hasPassed: (time) => now >= time,
    since,
  };
}

export const NOTHING_SEEN: Surroundings = {
  objects: () => undefined,
  events: () => undefined,
  hasPassed: () => false,
  since: 0,
};

/** Undefined if the object does not exist, or cannot be seen. */
export function lookUp(object: Identifier, around: Surroundings): KubeObject | undefined {
  return around.objects(object, object.namespace ?? "")?.get(object.namespace ?? "", object.name);
}

export function ownedBy({ metadata }: KubeObject, kind: GroupKind, around: Surroundings): readonly KubeObject[] {
  return around.objects(kind, metadata.namespace ?? "")?.under(metadata.uid) ?? [];
}

/** Oldest first. Events outlive an object and names repeat, so they are matched by UID. */
export function eventsOf({ metadata }: KubeObject, around: Surroundings): KubeEvent[] {
  // The Events of what has no namespace are in this one.
  return inOrder(around.events(metadata.namespace ?? "default")?.under(metadata.uid));
}

/** For an object whose UID is not known. */
export function eventsByName(kind: string, namespace: string, name: string, around: Surroundings): KubeEvent[] {
  return inOrder(around.events(namespace)?.under(`${kind} ${namespace}/${name}`));
}

function inOrder(events: readonly KubeEvent[] = []): KubeEvent[] {
  return events.toSorted((a, b) => a.time - b.time);
}

import { groupBy } from "../core/groups.js";
import type { KubeEvent } from "./events.js";
import type { Identifier } from "./identity.js";
import { type GroupKind, kindKey } from "./names.js";
import type { KubeObject } from "./objects.js";

type Seen = KubeObject | KubeEvent;

const keyOf = ({ metadata }: Seen): string => `${metadata.namespace}/${metadata.name}`;
const parentsOf = (item: Seen): string[] =>
  "about" in item ? item.about : item.metadata.ownerReferences.map(({ uid }) => uid);

/** The objects of one kind that have been seen. It lists them by name, in whatever order they arrived. */
export class Store<Item extends Seen> {
  readonly #items = new Map<string, Item>();
  readonly #gone = new Map<string, Item>();
  #sorted: Item[] | undefined;
  #index: Map<string, Item[]> | undefined;

  constructor(items: Iterable<Item> = []) {
    for (const item of items) this.put(item);
  }

  get(namespace: string, name: string): Item | undefined {
    return this.#items.get(`${namespace}/${name}`);
  }

  /** The last that was seen of one that has since been deleted. */
  getGone(namespace: string, name: string): Item | undefined {
    return this.#gone.get(`${namespace}/${name}`);
  }

  get all(): readonly Item[] {
    this.#sorted ??= [...this.#items.keys()].sort().map((key) => this.#items.get(key) as Item);
    return this.#sorted;
  }

  goneUnder(key: string): readonly Item[] {
    return [...this.#gone.values()].filter((it) => parentsOf(it).includes(key));
  }

  /** The objects that have an owner with this UID, or the Events about the object with this UID or name. */
  under(key: string): readonly Item[] {
    this.#index ??= groupBy(this.all, parentsOf);
    return this.#index.get(key) ?? [];
  }

  put(item: Item): void {
    this.#items.set(keyOf(item), item);
    this.#sorted = this.#index = undefined;
  }

  remove(item: Item): void {
    this.#items.delete(keyOf(item));
    this.#gone.set(keyOf(item), item);
    this.#sorted = this.#index = undefined;
  }

  /** Takes a fresh list: what is not on it has gone. */
  replace(items: readonly Item[]): void {
    const listed = new Set(items.map(keyOf));
    for (const [key, item] of this.#items) if (!listed.has(key)) this.remove(item);
    for (const item of items) this.put(item);
  }
}

/** A store for each kind, by its {@link kindKey}. */
export function storesByKind(objects: readonly KubeObject[]): Map<string, Store<KubeObject>> {
  const byKind = groupBy(objects, (it) => [kindKey(it)]);
  return new Map([...byKind].map(([key, alike]) => [key, new Store(alike)]));
}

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
  const [stores, eventsSeen] = [storesByKind(objects), new Store(events)];
  return {
    objects: (kind) => stores.get(kindKey(kind)) ?? new Store(),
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
  return around.objects(kind, metadata.namespace)?.under(metadata.uid) ?? [];
}

/** Oldest first. Events outlive an object and names repeat, so they are matched by UID, if that is known. */
export function eventsOf(object: KubeObject | Identifier, around: Surroundings): KubeEvent[] {
  const { namespace, name } = "metadata" in object ? object.metadata : object;
  const key = "metadata" in object ? object.metadata.uid : `${object.kind} ${namespace}/${name}`;
  // The Events of what has no namespace are in this one.
  return (around.events(namespace || "default")?.under(key) ?? []).toSorted((a, b) => a.time - b.time);
}

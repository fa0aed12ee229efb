import { groupBy } from "../core/groups.js";
import type { KubeEvent } from "./events.js";
import { kindKey } from "./names.js";
import type { KubeObject } from "./objects.js";

interface Named {
  metadata: { name: string; namespace?: string; uid: string };
}

const keyOf = ({ metadata }: Named): string => `${metadata.namespace ?? ""}/${metadata.name}`;

/** The objects of one kind that have been seen. It lists them by name, in whatever order they arrived. */
export class Store<Item extends Named> {
  readonly #items = new Map<string, Item>();
  readonly #gone = new Map<string, Item>();
  #sorted: Item[] | undefined;
  #index: Map<string, Item[]> | undefined;

  /** `keysOf` gives the keys under which an item is found, such as its owners' UIDs. */
  constructor(
    private readonly keysOf: (item: Item) => string[],
    items: Iterable<Item> = [],
  ) {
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

  get gone(): readonly Item[] {
    return [...this.#gone.values()];
  }

  under(key: string): readonly Item[] {
    this.#index ??= groupBy(this.all, this.keysOf);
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

export function objectStore(objects?: Iterable<KubeObject>): Store<KubeObject> {
  return new Store(({ metadata }) => metadata.ownerReferences.map(({ uid }) => uid), objects);
}

/** A store for each kind, by its {@link kindKey}. */
export function storesByKind(objects: readonly KubeObject[]): Map<string, Store<KubeObject>> {
  const byKind = groupBy(objects, (it) => [kindKey(it)]);
  return new Map([...byKind].map(([key, alike]) => [key, objectStore(alike)]));
}

export function eventStore(events?: Iterable<KubeEvent>): Store<KubeEvent> {
  return new Store(
    ({ metadata, involvedObject: { uid = "", kind, name } }) => [uid, `${kind} ${metadata.namespace ?? ""}/${name}`],
    events,
  );
}

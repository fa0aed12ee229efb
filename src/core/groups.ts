/** Adds the item to the group under its key, and returns that group. */
export function addToGroup<Key, Item>(groups: Map<Key, Item[]>, key: Key, item: Item): Item[] {
  const group = groups.get(key);
  if (group) {
    group.push(item);
    return group;
  }
  const fresh = [item];
  groups.set(key, fresh);
  return fresh;
}

/** Puts each item in the group of each of its keys, in order. */
export function groupBy<Key, Item>(items: Iterable<Item>, keysOf: (item: Item) => Key[]): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) for (const key of keysOf(item)) addToGroup(groups, key, item);
  return groups;
}

import { groupBy } from "../core/groups.js";
import type { Operation } from "./schema.js";

/** Puts each item after that of its owner, if that is among them, and gives it a `depth`. */
export function underOwners<Item extends object>(
  items: Item[],
  operationsOf: (item: Item, position: number) => readonly Operation[],
): (Item & { depth?: number })[] {
  const operations = items.map(operationsOf);
  if (!operations.some((its) => its.some(({ owner }) => owner))) return items;
  const positions = new Map(operations.flatMap((its, i) => its.map(({ id }) => [id, i])));
  const ownerOf = (i: number): number => positions.get(operations[i]?.findLast((it) => it.owner)?.owner ?? "") ?? -1;
  const parts = groupBy([...items.keys()], (i) => [ownerOf(i)]);
  const placed = new Map<number, Item>();
  const place = (i: number, depth: number): void => {
    if (placed.has(i)) return;
    placed.set(i, { ...(items[i] as Item), ...(depth > 0 && { depth }) });
    for (const part of parts.get(i) ?? []) place(part, depth + 1);
  };
  // The second round takes owners that name each other.
  for (const i of [...(parts.get(-1) ?? []), ...items.keys()]) place(i, 0);
  return [...placed.values()];
}

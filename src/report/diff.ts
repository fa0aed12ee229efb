import type { Operation, ProgressReport } from "./schema.js";
import { type Header, vectorOf } from "./snapshot.js";

export interface Difference {
  /** Operations that are new or different, in the newer report's order, each with what it was. */
  changed: { before: Operation | undefined; after: Operation; position: number }[];
  removed: Operation[];
  /** Whether any operation has left its position. */
  hasMoved: boolean;
}

/**
 * The operations of `newer` that `older` lacks or has in another state, in order. Between any two reports of one
 * stream it takes time in proportion to the change; reports that came as JSON are compared in full. With no `older`,
 * every operation is new.
 */
export function diffReports(older: ProgressReport | undefined, newer: ProgressReport): Operation[] {
  return differenceOf(older, newer).changed.map(({ after }) => after);
}

export function differenceOf(older: ProgressReport | undefined, newer: ProgressReport): Difference {
  if (!older) {
    const changed = newer.operations.map((after, position) => ({ before: undefined, after, position }));
    return { changed, removed: [], hasMoved: false };
  }
  const pairs: Difference["changed"] = [];
  // Operations move only when earlier ones are dropped or untouched ones put first. Then ids pair them.
  let moved: Map<string, Operation> | undefined;
  vectorOf(older).compare(vectorOf(newer), (position, before, after) => {
    const inPlace = before?.id === after?.id;
    if (before && !inPlace) moved = (moved ?? new Map()).set(before.id, before);
    if (after && !(inPlace && before && sameOperation(before, after)))
      pairs.push({ before: inPlace ? before : undefined, after, position });
  });
  if (!moved) return { changed: pairs, removed: [], hasMoved: false };
  for (const pair of pairs) {
    pair.before ??= moved.get(pair.after.id);
    moved.delete(pair.after.id);
  }
  const changed = pairs.filter(({ before, after }) => !before || !sameOperation(before, after));
  return { changed, removed: [...moved.values()], hasMoved: true };
}

export function sameOperation(a: Operation, b: Operation): boolean {
  // Most changes are to one of these two, which are much quicker to compare.
  return a.status === b.status && a.message === b.message && sameData(a, b);
}

/** Whether two reports that have the same operations, and so the same counts, are the same. */
export function sameHeader(a: Header, b: Header): boolean {
  if (a.outcome !== b.outcome || a.planned !== b.planned) return false;
  return sameData(a.errors, b.errors) && sameData(a.run, b.run) && sameData(a.warnings ?? [], b.warnings ?? []);
}

/** For small lists and records. Keys may come in any order, and one that is undefined counts as absent. */
export function sameData(a: unknown, b: unknown): boolean {
  if (a === b || !isRecord(a) || !isRecord(b)) return a === b;
  for (const key in a) if (a[key] !== b[key] && !sameData(a[key], b[key])) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

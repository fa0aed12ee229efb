/** Reading JSON of no known shape. */

import { wordsOf } from "./words.js";

export type Fields = Readonly<Record<string, unknown>>;

const MAX_DEPTH = 3;
/** What is told of the past, or of what is wanted, says nothing of the present. */
const NOT_PRESENT = /\b(?:history|last|previous|old|desired|target|spec|template|events|at provider|conditions)\b/;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value at a path, if there is one. */
export function dig(value: unknown, ...path: readonly string[]): unknown {
  return path.reduce((it, key) => (isFields(it) ? it[key] : undefined), value);
}

/** The text at a path, or `""`. */
export function textAt(value: unknown, ...path: readonly string[]): string {
  const found = dig(value, ...path);
  return typeof found === "string" ? found : "";
}

/** The objects in the list at a path. */
export function listAt(value: unknown, ...path: readonly string[]): Fields[] {
  const found = dig(value, ...path);
  return Array.isArray(found) ? found.filter(isFields) : [];
}

/** Its entries whose keys match, as words. */
export function entriesLike(fields: Fields, words: RegExp): [key: string, value: unknown][] {
  return Object.entries(fields).filter(([key]) => words.test(wordsOf(key)));
}

/** The objects within a status, such as a route's parents or a database's members. */
export function partsOf(fields: Fields, depth = MAX_DEPTH): Fields[] {
  if (depth === 0) return [];
  return Object.entries(fields)
    .flatMap(([key, value]) => (typeof value === "object" && !NOT_PRESENT.test(wordsOf(key)) ? value : []))
    .filter(isFields)
    .flatMap((part) => [part, ...partsOf(part, depth - 1)]);
}

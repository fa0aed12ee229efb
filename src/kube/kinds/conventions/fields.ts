/** Reading JSON of no known shape, such as the status of a custom resource. */

import { type KubeObject, millisOf } from "../../objects.js";
import { toneOf } from "./words.js";

export type Fields = Readonly<Record<string, unknown>>;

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

/** Its status as it was written. Of a built-in kind, only the conditions. */
export function statusOf({ whole, status: { conditions } }: KubeObject): Fields {
  if (!whole) return conditions ? { conditions } : {};
  if (typeof whole.status === "string") return { status: whole.status };
  return isFields(whole.status) ? whole.status : {};
}

/** The text at a path in a custom resource's status, or `""`. */
export function statusAt({ whole }: KubeObject, ...path: readonly string[]): string {
  return textAt(whole, "status", ...path);
}

/** A condition, with room for the ways in which operators stray from Kubernetes' form. */
export interface LooseCondition {
  type: string;
  /** In lower case. Mostly `true`, `false` or `unknown`; `""` if it has none. */
  status: string;
  reason: string;
  message: string;
  /** The generation that it is about. */
  generation: number | undefined;
  time: number | undefined;
}

/** As a list or by type. Some operators append for ever, so the last of each type is taken. */
export function conditionsOf({ conditions }: Fields): LooseCondition[] {
  const entries = typeof conditions === "object" && conditions ? Object.entries(conditions) : [];
  const all = entries.flatMap(([key, it]) => (isFields(it) ? readCondition(it, key) : []));
  const oldestFirst = all.toSorted((a, b) => (a.time ?? 0) - (b.time ?? 0));
  return [...new Map(oldestFirst.map((it) => [it.type, it])).values()];
}

function readCondition(it: Fields, key: string): LooseCondition {
  const status = typeof it.status === "boolean" ? String(it.status) : textAt(it, "status");
  return {
    type: textAt(it, "type") || key,
    status: toneOf(status) === "good" ? "true" : status.toLowerCase(),
    reason: textAt(it, "reason"),
    message: textAt(it, "message"),
    // Go writes 0 for a field that the controller never sets.
    generation:
      (/^(?:number|string)$/.test(typeof it.observedGeneration) && Number(it.observedGeneration)) || undefined,
    time: millisOf(textAt(it, "lastTransitionTime")) || undefined,
  };
}

import { InputError } from "../core/limits.js";
import { goJson } from "./cli-utils/go-json.js";
import { goString } from "./cli-utils/go-string.js";
import { configSync } from "./config-sync/dialect.js";
import type { Dialect } from "./contract/dialect.js";
import { helm } from "./helm/dialect.js";
import { kptJson } from "./kpt/json.js";
import { kptTable } from "./kpt/table.js";
import { kptText } from "./kpt/text.js";
import { kubectl } from "./kubectl/dialect.js";

/** Each line goes to the first dialect here that knows it. */
export const DIALECTS = {
  // It comes first, since the manifests and values that it prints may hold any other dialect's lines.
  helm,
  "kpt-json": kptJson,
  "go-json": goJson,
  "kpt-text": kptText,
  "kpt-table": kptTable,
  kubectl,
  "config-sync": configSync,
  "go-string": goString,
} satisfies Record<string, Dialect>;

/** The name of a syntax that appliers write. */
export type DialectName = keyof typeof DIALECTS;

/** The dialect of that name, or all of them. */
export function dialectsFor(format: DialectName | undefined): Dialect[] {
  if (format && !Object.hasOwn(DIALECTS, format))
    throw new InputError(`unknown format "${format}": use one of ${Object.keys(DIALECTS).join(", ")}`);
  return format ? [DIALECTS[format]] : Object.values(DIALECTS);
}

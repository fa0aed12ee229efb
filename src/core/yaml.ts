import { CORE_SCHEMA, loadAll, Type, YAMLException } from "js-yaml";
import { InputError } from "./limits.js";

/** Aliases and merge keys may bring a text to so many values, and one more for each of its characters. */
const MAX_VALUES = 500_000;
/** A long string or key counts as a value for each so many characters. */
const VALUE_LENGTH = 100;
const MAX_DEPTH = 256;
const TOO_LARGE = `its YAML aliases expand to more than ${MAX_VALUES.toLocaleString("en-US")} values`;
const TOO_DEEP = `it is nested more than ${MAX_DEPTH} deep, or a YAML alias contains itself`;

/** As the appliers read YAML: with merge keys, with no dates, and with no regard for unknown tags. */
const schema = CORE_SCHEMA.extend({
  implicit: [new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (text) => text === "<<" })],
  explicit: (["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
});

/**
 * YAML documents, or JSON ones, that are safe to walk: it takes time linear in the text, and so does a walk of what it
 * returns. Its InputError starts with `name`, and quotes nothing, since the text may hold a Secret.
 */
export function parseYaml(text: string, name: string, { uniqueKeys = false } = {}): unknown[] {
  let left = MAX_VALUES + text.length;
  const refuse = (cause: string): never => {
    throw new InputError(`${name} is refused: ${cause}`);
  };
  // The parser shares what an alias names, so only a walk shows how large that is.
  const walk = (value: unknown, depth: number): void => {
    left -= typeof value === "string" ? 1 + value.length / VALUE_LENGTH : 1;
    if (left < 0) refuse(TOO_LARGE);
    if (typeof value !== "object" || value === null) return;
    if (depth > MAX_DEPTH) refuse(TOO_DEEP);
    if (!Array.isArray(value)) for (const key in value) left -= key.length / VALUE_LENGTH;
    for (const it of Object.values(value)) walk(it, depth + 1);
  };
  try {
    const options = { json: !uniqueKeys, schema, maxDepth: MAX_DEPTH, maxTotalMergeKeys: left };
    const documents = (uniqueKeys ? undefined : parseJsonStream(text)) ?? loadAll(text, undefined, options);
    walk(documents, 0);
    return documents;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    if (error.reason.startsWith("nesting exceeded")) refuse(TOO_DEEP);
    if (error.reason.startsWith("merge keys exceeded")) refuse(TOO_LARGE);
    const { line = 0, column = 0 } = error.mark ?? {};
    throw new InputError(`${name} is not valid YAML or JSON at line ${line + 1}, column ${column + 1}`);
  }
}

/** As {@link parseYaml}, where a document may also be a list of manifests. */
export function parseManifests(text: string, name: string): unknown[] {
  return parseYaml(text, name).flat();
}

/** JSON objects one after another, as jq prints them. Undefined for any other text. */
function parseJsonStream(text: string): unknown[] | undefined {
  if (!/^\s*\{/.test(text)) return undefined;
  try {
    // Outside a string, `}{` can only be where two of them meet.
    const separated = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|(\})\s*(?=\{)/g, (all, end) => (end ? "}," : all));
    return JSON.parse(`[${separated}]`);
  } catch {
    return undefined;
  }
}

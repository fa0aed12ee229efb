import { CORE_SCHEMA, loadAll, Type, YAMLException } from "js-yaml";
import { attempt } from "./attempt.js";
import { InputError } from "./limits.js";
import { splitObjects } from "./text.js";

/** Aliases and merge keys may bring a text to so many values, and one more for each of its characters. */
const MAX_VALUES = 500_000;
/** A long string or key counts as a value for each so many characters. */
const VALUE_LENGTH = 100;
const MAX_DEPTH = 256;
const TOO_LARGE = "its YAML aliases expand to more than 500,000 values";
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
export function parseYaml(text: string, name: string, options?: { uniqueKeys: boolean }): unknown[] {
  return yamlParser(name, options)(text);
}

/** As {@link parseYaml}, where a document may also be a list of manifests. */
export function parseManifests(text: string, name: string): unknown[] {
  return parseYaml(text, name).flat();
}

/** As {@link parseYaml}, for the parts of one file, which share its limits. `linesBefore` places a syntax error. */
export function yamlParser(
  name: string,
  { uniqueKeys = false } = {},
): (text: string, linesBefore?: number) => unknown[] {
  let left = MAX_VALUES;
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
  return (text, linesBefore) => {
    left += text.length;
    try {
      const options = { json: !uniqueKeys, schema, maxDepth: MAX_DEPTH, maxTotalMergeKeys: Math.floor(left) };
      const documents = (uniqueKeys ? undefined : parseJsonStream(text)) ?? loadAll(text, undefined, options);
      walk(documents, 0);
      return documents;
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      if (error.reason.startsWith("nesting exceeded")) refuse(TOO_DEEP);
      if (error.reason.startsWith("merge keys exceeded")) refuse(TOO_LARGE);
      const { line = 0, column = 0 } = error.mark ?? {};
      // A later part may start in the middle of a line.
      const place = linesBefore === undefined ? `${line + 1}, column ${column + 1}` : linesBefore + line + 1;
      throw new InputError(`${name} is not valid YAML or JSON at line ${place}`);
    }
  };
}

/** A JSON array, or objects one after another, as jq prints them. Undefined for any other text. */
function parseJsonStream(text: string): unknown[] | undefined {
  return /^\s*[[{]/.test(text) ? attempt(() => splitObjects(text).map((it) => JSON.parse(it))) : undefined;
}

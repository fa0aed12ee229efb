import { CORE_SCHEMA, loadAll, Type, YAMLException } from "js-yaml";
import { InputError } from "../core/limits.js";

/** As the appliers read YAML: with merge keys, with no dates, and with no regard for unknown tags. */
const schema = CORE_SCHEMA.extend({
  implicit: [new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (text) => text === "<<" })],
  explicit: (["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
});

/** YAML documents, or JSON ones. The error names the place, but quotes nothing: the text may hold a Secret. */
export function parseManifests(text: string, name: string): unknown[] {
  try {
    return parseJsonStream(text) ?? loadAll(text, undefined, { json: true, schema }).flat();
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new InputError(`${name} is not valid YAML or JSON at line ${(error.mark?.line ?? 0) + 1}`);
  }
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

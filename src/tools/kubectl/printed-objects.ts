import * as z from "zod";
import type { Entry } from "../../io/log/prefix.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { isKind, parseKind } from "../../kube/names.js";
import type { Dialect } from "../contract/dialect.js";
import { successOf } from "./syntax.js";

const objectSchema = z
  .object({
    apiVersion: z.string(),
    kind: z.string(),
    metadata: z.object({ name: z.string(), namespace: z.string().default("") }),
  })
  .transform(({ apiVersion, kind, metadata }): Identifier => ({ ...parseApiVersion(apiVersion), kind, ...metadata }));
const printedSchema = z.union([
  z.object({ items: z.array(objectSchema) }).transform(({ items }) => items),
  objectSchema.transform((it) => [it]),
]);

const NAME = /^([a-z][a-z0-9.-]{0,320})\/(.{1,512})$/;
const YAML_LINE = /^(?:$|---$|[ -] |(?!error|Error|Warning)[a-zA-Z]{1,64}:(?: |$))/;
const YAML_FIELD = /^((?:[ -] ){0,2})(\w{1,64}):(?: ["']?(.{1,512}?)["']?)?$/;

/**
 * What `kubectl apply` and its like print with `-o name`, `-o json` or `-o yaml`. `kubectl get` prints the same, so
 * this is read only where the command is known.
 */
export const printedObjects: Dialect = (output) => {
  /** The keys that lead to the latest line of YAML, and the fields of the object that is being printed, by their paths. */
  let path: string[] = [];
  let fields: Record<string, string | undefined> = {};

  const printing = () =>
    output.commands.findLast((it) => it.tool === "kubectl" && it.acts && it.args.get("-o", "--output"));
  const emit = (identifier: Identifier): void => {
    const command = printing();
    if (command) output.event(successOf(command, identifier));
  };

  const flush = (): void => {
    const { apiVersion = "", kind, "metadata.name": name, "metadata.namespace": namespace = "" } = fields;
    if (!kind || !name) return;
    fields = {};
    emit({ ...parseApiVersion(apiVersion), kind, name, namespace });
  };

  const readYaml = ({ raw, json }: Entry): boolean => {
    if (path.length > 0 ? !json && !YAML_LINE.test(raw) : !raw.startsWith("apiVersion: ")) return false;
    const [, indent = "", key, value] = YAML_FIELD.exec(raw) ?? [];
    if (!key) return true;
    path = [...path.slice(0, indent.length / 2), key];
    const field = path.join(".").replace(/^items\./, "");
    // Keys come in alphabetical order, so an object is known once its metadata has ended.
    if (!field.startsWith("metadata.")) flush();
    if (field === "apiVersion") fields = { apiVersion: value };
    else if (/^(?:kind|metadata\.name(?:space)?)$/.test(field)) fields[field] = value;
    return true;
  };

  return {
    cues: [],
    wantsAll: () => printing() !== undefined,
    flush,
    read(entry) {
      const form = printing()?.args.get("-o", "--output");
      if (form === "yaml") return readYaml(entry);
      path = [];
      const objects =
        form === "name" ? named(entry.text) : form === "json" && entry.json && printedSchema.safeParse(entry.json).data;
      for (const it of objects || []) emit(it);
      return !!objects;
    },
  };
};

function named(line: string): Identifier[] | undefined {
  const [, kind = "", name = ""] = NAME.exec(line) ?? [];
  return isKind(kind) ? [{ ...parseKind(kind), name }] : undefined;
}

import * as z from "zod";
import type { Entry } from "../../io/log/prefix.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { isKind, parseKind } from "../../kube/names.js";
import type { Invocation } from "../contract/command-line.js";
import type { Dialect } from "../contract/dialect.js";

const producer = "kubectl";

const objectSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().default("") }),
});
const listSchema = z.object({ items: z.array(objectSchema) });

const NAME = /^([a-z][a-z0-9.-]{0,320})\/(.{1,512})$/;
const YAML_LINE = /^(?:$|---$|[ -] |(?!error|Error|Warning)[a-zA-Z]{1,64}:(?: |$))/;
const YAML_FIELD = /^((?:[ -] ){0,2})(\w{1,64}):(?: ["']?(.{1,512}?)["']?)?$/;

/**
 * What `kubectl apply` and its like print with `-o name`, `-o json` or `-o yaml`. `kubectl get` prints the same, so
 * this is read only where the command is known.
 */
export const printedObjects: Dialect = (output) => {
  /** The object that YAML is spelling out: its fields so far, their indentation, and the one being read. */
  let yaml: { fields: Record<string, string>; indent: number; within: string } | undefined;

  const emit = ({ verb }: Invocation, identifier: Identifier): void => {
    if (verb === "delete") output.event({ type: "delete", producer, identifier, operation: "Deleted" });
    else if (verb === "wait") output.event({ type: "wait", producer, identifier, operation: "Successful", verb });
    else
      output.event({
        type: "apply",
        producer,
        identifier,
        operation: "Successful",
        verb: /^(?:apply|create|run|expose|auth reconcile)$/.test(verb) ? undefined : verb,
      });
  };
  const identify = ({ apiVersion, kind, metadata }: z.infer<typeof objectSchema>): Identifier => ({
    ...parseApiVersion(apiVersion),
    kind,
    ...metadata,
  });

  /** Keys come in alphabetical order, so an object is known once its metadata has ended. */
  const endMetadata = (command: Invocation | undefined): void => {
    const { apiVersion = "", kind, name, namespace = "" } = yaml?.fields ?? {};
    if (command && kind && name) emit(command, identify({ apiVersion, kind, metadata: { name, namespace } }));
    if (yaml && name) yaml.fields = {};
  };
  const readYaml = (command: Invocation, { raw, json }: Entry): boolean => {
    if (yaml ? !json && !YAML_LINE.test(raw) : !raw.startsWith("apiVersion: ")) return false;
    const [, lead, key = "", value = ""] = YAML_FIELD.exec(raw) ?? [];
    const item = lead === "- " && key === "apiVersion" && (yaml?.within === "items" || yaml?.indent === 2);
    if (yaml && lead !== undefined && lead.length <= yaml.indent && yaml.within === "metadata") endMetadata(command);
    if (item || (lead === "" && key === "apiVersion")) yaml = { fields: {}, indent: lead.length, within: key };
    if (!yaml || lead === undefined) return true;
    if (lead.length <= yaml.indent) yaml.within = key;
    const own = lead.length === yaml.indent && (key === "apiVersion" || key === "kind");
    const named = lead === " ".repeat(yaml.indent + 2) && yaml.within === "metadata" && /^name(?:space)?$/.test(key);
    if (own || named) yaml.fields[key] = value;
    return true;
  };

  const printing = (): Invocation | undefined =>
    output.commands.findLast((it) => it.tool === producer && it.acts && it.args.get("-o", "--output"));

  return {
    cues: [],
    wantsAll: () => yaml !== undefined || printing() !== undefined,
    flush: () => endMetadata(printing()),
    read(entry) {
      const command = printing();
      const form = command?.args.get("-o", "--output");
      if (form !== "yaml") yaml = undefined;
      if (!command) return false;
      if (form === "name") {
        const [, kind = "", name = ""] = NAME.exec(entry.text) ?? [];
        if (isKind(kind)) emit(command, { ...parseKind(kind), name });
        return isKind(kind);
      }
      const { json } = entry;
      const objects =
        form === "json" &&
        json &&
        (listSchema.safeParse(json).data?.items ?? objectSchema.array().safeParse([json]).data);
      for (const object of objects || []) emit(command, identify(object));
      return !!objects || (form === "yaml" && readYaml(command, entry));
    },
  };
};

import { attempt } from "../../core/attempt.js";
import { isManifest, manifestsIn } from "../../forecasts/read-manifests.js";
import type { Entry } from "../../io/log/prefix.js";
import { parseApiVersion } from "../../kube/api.js";
import type { Identifier } from "../../kube/identity.js";
import { isKind, parseKind } from "../../kube/names.js";
import { type Dialect, objectOf } from "../contract/dialect.js";
import { successOf } from "./syntax.js";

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
    output.printer.commands.findLast((it) => it.tool === "kubectl" && it.acts && it.args.get("-o", "--output"));
  const emit = (objects: Identifier[] | undefined): boolean => {
    const command = printing();
    if (command) for (const it of objects ?? []) output.event(successOf(command, it));
    return objects !== undefined;
  };

  const flush = (): void => {
    const { apiVersion = "", kind, "metadata.name": name, "metadata.namespace": namespace = "" } = fields;
    if (!kind || !name) return;
    fields = {};
    emit([{ kind, name, namespace, ...parseApiVersion(apiVersion) }]);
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
      if (form === "json") return isManifest(entry.json) && emit(attempt(() => inJson(entry.json)));
      const [, kind = "", name = ""] = (form === "name" && NAME.exec(entry.text)) || [];
      return isKind(kind) && emit([objectOf(parseKind(kind), name)]);
    },
  };
};

/** The server gives the namespace of every object that has one. */
function inJson(printed: unknown): Identifier[] {
  return manifestsIn(printed).map(({ identifier: { namespace = "", ...named } }) => ({ namespace, ...named }));
}

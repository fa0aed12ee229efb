import { defer, lastValueFrom } from "rxjs";
import { discoverSpelt } from "../../io/kubernetes/discovery.js";
import type { Identifier } from "../../kube/identity.js";
import { builtInKind, type Operand, parseOperands } from "../../kube/names.js";
import type { CommandLine } from "../contract/command-line.js";
import type { Call } from "../contract/driver.js";
import { listObjects, within } from "../contract/lookups.js";

export const LOOKUP_MS = 5000;

/** Whether a call's output may not name all that it works on, or not until it is over. */
export function omitsObjects({ verb, args }: CommandLine): boolean {
  const output = args.get("-o", "--output");
  if (args.get("--subresource") === "scale") return true;
  return (
    verb === "wait" || verb === "edit" || verb.startsWith("set ") || (!!output && !/^(?:name|json|yaml)$/.test(output))
  );
}

/**
 * The objects that a call's operands and selectors mean, if its output will not do. The cluster is asked only for a
 * custom kind or a selection. Undefined if they cannot be told.
 */
export async function namedObjects({ line, connect, namespace, signal }: Call): Promise<Identifier[] | undefined> {
  const named = omitsObjects(line) ? operandsOf(line) : undefined;
  if (!named) return undefined;
  const { args } = line;
  const query = {
    labelSelector: args.get("-l", "--selector") ?? "",
    fieldSelector: args.get("--field-selector") ?? "",
  };
  const searched = args.isOn("-A", "--all-namespaces") ? undefined : namespace;

  const resolve = async ([spelling, name]: Operand): Promise<Identifier[]> => {
    const builtIn = builtInKind(spelling);
    if (builtIn && name) return [{ ...builtIn, name }];
    if (!connect) throw new Error("the cluster is not observed");
    const connection = await connect();
    const resource = await lastValueFrom(discoverSpelt(connection, spelling));
    if (!resource) return [];
    const { group, kind, namespaced } = resource;
    if (name) return [{ group, kind, name, namespace: namespaced ? namespace : "" }];
    const selected = await lastValueFrom(listObjects(connection, { group, kind, namespace: searched }, query));
    return selected.map(({ name, namespace }) => ({ group, kind, name, namespace }));
  };
  const objects = defer(async () => (await Promise.all(named.map(resolve))).flat());
  return within(LOOKUP_MS, objects, signal).catch(() => undefined);
}

function operandsOf({ verb, operands }: CommandLine): Operand[] | undefined {
  // `expose deployment/web` names the source, and not the Service that it creates.
  if (verb === "expose" || verb === "autoscale") return undefined;
  if (verb === "run") return [["pod", operands[0] ?? ""]];
  // `create secret generic db`.
  if (verb === "create")
    return [[operands[0] ?? "", operands[/^(?:secret|service|svc)$/.test(operands[0] ?? "") ? 2 : 1] ?? ""]];

  // `key=value` sets something, and `key-` takes it away.
  const words = operands
    .slice(0, /^set (?:sa|serviceaccount)$/.test(verb) ? -1 : undefined)
    .filter((it) => !/=|-$/.test(it));
  return words.length > 0 ? parseOperands(words) : undefined;
}

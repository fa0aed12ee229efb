import { defer, lastValueFrom, takeUntil, timeout } from "rxjs";
import * as z from "zod";
import { aborted } from "../../core/channel.js";
import { list } from "../../io/kubernetes/list-watch.js";
import { discoverSpelt } from "../../io/kubernetes/spelling.js";
import type { Identifier } from "../../kube/identity.js";
import { builtInKind, type Operand, parseOperands } from "../../kube/names.js";
import type { CommandLine } from "../contract/command-line.js";
import type { Call } from "../contract/driver.js";

/** The call waits on this, so a slow cluster is given up on. */
export const LOOKUP_MS = 5000;

const listedSchema = z.object({ metadata: z.object({ name: z.string(), namespace: z.string().default("") }) });

/** Whether a call's output may not name all that it works on, or not until it is over. */
export function isReticent({ verb, args }: CommandLine): boolean {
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
  const named = isReticent(line) ? operandsOf(line) : undefined;
  if (!named) return undefined;
  const { args } = line;
  const query = {
    labelSelector: args.get("-l", "--selector") ?? "",
    fieldSelector: args.get("--field-selector") ?? "",
  };
  const within = args.isOn("-A", "--all-namespaces") ? undefined : namespace;

  const resolve = async ([spelling, name]: Operand): Promise<Identifier[]> => {
    const builtIn = builtInKind(spelling);
    if (builtIn && name) return [{ ...builtIn, name }];
    if (!connect) throw new Error("the cluster is not observed");
    const connection = await connect();
    const resource = await lastValueFrom(discoverSpelt(connection, spelling));
    if (!resource) return [];
    const { group, kind, namespaced, pathIn } = resource;
    if (name) return [{ group, kind, name, namespace: namespaced ? namespace : "" }];
    const read = (it: unknown): Identifier => ({ group, kind, ...listedSchema.parse(it).metadata });
    return (await lastValueFrom(list(connection, { path: pathIn(within), query, metadataOnly: true, read }))).items;
  };
  const objects = defer(() => Promise.all(named.map(resolve))).pipe(timeout(LOOKUP_MS), takeUntil(aborted(signal)));
  return lastValueFrom(objects).then(
    (it) => it.flat(),
    () => undefined,
  );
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

/** Adds what kubectl's lines leave unsaid: its objects' namespaces, and the objects for which it prints no line. */

import { concat, concatMap, defer, from, identity, lastValueFrom, map, mergeAll, pipe, startWith, tap } from "rxjs";
import { groupBy } from "../../core/groups.js";
import { discoverSpelt } from "../../io/kubernetes/discovery.js";
import { type Identifier, nameKey, ObjectIndex, type ObjectRef, refOf } from "../../kube/identity.js";
import { builtInKind, isBuiltIn, isClusterScoped, type Operand, parseOperands } from "../../kube/names.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { CommandLine } from "../contract/command-line.js";
import type { Call, Follower } from "../contract/driver.js";
import { listObjects, within } from "../contract/lookups.js";
import { successOf } from "./syntax.js";

const producer = "kubectl";
const LOOKUP_MS = 5000;

/** Gives each event its object's namespace: that of its manifest, or else `usual`. Namesakes come in the order given. */
export function withNamespaces(given: readonly Identifier[], usual: string | undefined): Follower {
  const namesakes = groupBy(given, (it) => [nameKey(refOf(it))]);
  const turns = new Map<string, number>();
  return map((event) => {
    if (!("identifier" in event) || !event.identifier?.name) return event;
    const { identifier } = event;
    const key = nameKey(refOf(identifier));
    const candidates = namesakes.get(key)?.filter(({ group }) => !identifier.group || group === identifier.group) ?? [];
    const turn = turns.get(`${event.type} ${key}`) ?? 0;
    turns.set(`${event.type} ${key}`, turn + 1);
    // kubectl prints its errors after all of its results, so their order cannot say which of several namesakes failed.
    if (identifier.namespace !== undefined || (candidates.length > 1 && "error" in event)) return event;
    // What is pruned is in no manifest, and may have been in any of their namespaces.
    const known = candidates[turn % candidates.length] ?? (event.type === "prune" ? undefined : identifier);
    return known ? ({ ...event, identifier: placed(known, usual) } as ApplierEvent) : event;
  });
}

/** With `--subresource=scale`, kubectl prints a Scale, which is no object. It stands for the one of its name. */
export function withScaled(given: readonly Identifier[] = []): Follower {
  const left = [...given];
  return map((event) => {
    if (event.type !== "apply" || event.identifier.kind.toLowerCase() !== "scale") return event;
    const index = left.findIndex(({ name }) => name === event.identifier.name);
    return index < 0 ? event : { ...event, identifier: left.splice(index, 1)[0] as Identifier, verb: "scale" };
  });
}

/** Puts an object that names no namespace in `usual`. Only the server knows whether a custom kind has one. */
function placed(object: Identifier, usual: string | undefined): Identifier {
  if (isClusterScoped(object.group, object.kind) || !isBuiltIn(object.group, object.kind)) return object;
  return { ...object, namespace: object.namespace ?? usual };
}

/** Whether a call's output may not name all that it works on, or not until it is over. */
function omitsObjects({ verb, args }: CommandLine): boolean {
  if (args.get("--subresource") === "scale" || /^(?:wait|edit|set .*)$/.test(verb)) return true;
  return !/^(?:name|json|yaml|)$/.test(args.get("-o", "--output") ?? "");
}

/**
 * The objects that a call's operands and selectors mean, if its output will not do. The cluster is asked only for a
 * custom kind or a selection. Undefined if they cannot be told.
 */
export async function namedObjects({ line, connect, namespace, signal }: Call): Promise<Identifier[] | undefined> {
  const named = omitsObjects(line) ? operandsOf(line) : undefined;
  if (!named) return undefined;
  const { args } = line;
  const [labelSelector = "", fieldSelector = ""] = [args.get("-l", "--selector"), args.get("--field-selector")];
  const query = { labelSelector, fieldSelector };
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
  const [first = ""] = operands;
  if (verb === "run") return [["pod", first]];
  // `create secret generic db`.
  if (verb === "create") return [[first, operands[/^(?:secret|service|svc)$/.test(first) ? 2 : 1] ?? ""]];

  const targets = /^set (?:sa|serviceaccount)$/.test(verb) ? operands.slice(0, -1) : operands;
  // `key=value` sets something, and `key-` takes it away.
  const words = targets.filter((it) => !/=|-$/.test(it));
  return words.length > 0 ? parseOperands(words) : undefined;
}

/** Puts events just before the call's exit. It puts none after a signal, which has ended all the work already. */
function beforeExit(eventsAt: (code: number | null) => Promise<ApplierEvent[]>): Follower {
  return concatMap((event) =>
    event.type === "exit" && !event.signal ? concat(from(eventsAt(event.code)).pipe(mergeAll()), [event]) : [event],
  );
}

/**
 * Reports the call's objects as `kubectl wait` starts, and at the end of a `set` that changed nothing or of a call with
 * `-o jsonpath`. Undefined `objects` are not known. The `name` of each of `generated` is its `generateName`.
 */
export function withUnprinted(call: Call, objects?: Identifier[], generated: readonly Identifier[] = []): Follower {
  const { line, namespace, waits } = call;
  if (!omitsObjects(line)) return identity;
  const printed = new ObjectIndex<ObjectRef>();
  let [printedAny, errored] = [false, false];
  const results = (operation?: "Pending" | "Skipped"): ApplierEvent[] =>
    (objects ?? [])
      .filter((it) => !printed.find(refOf(it)))
      .map((it) => ({ ...successOf(line, placed(it, namespace)), ...(operation && { operation }) }));

  return pipe(
    tap((event) => {
      if ("identifier" in event && event.identifier) printed.add(refOf(event.identifier));
      printedAny ||= "identifier" in event;
      errored ||= event.type === "error";
    }),
    beforeExit(async (code) => {
      // An error has ended the waits already.
      if (code !== 0) return line.verb === "wait" && !errored ? results("Skipped") : [];
      if (objects || printedAny || line.verb === "wait")
        return results().concat(...(await Promise.all(generated.map((it) => madeFrom(it, call)))));
      const message = `kubectl ${line.verb} printed no objects, and what it was given could not be read`;
      return [{ type: waits ? "malformed" : "warning", message }];
    }),
    line.verb === "wait" ? startWith(...results("Pending")) : identity,
  );
}

/**
 * `job=$(kubectl create -f job.yaml -o jsonpath=…)` prints no event, and with `generateName` the manifest has no name
 * either. So the cluster is asked what has been made since.
 */
async function madeFrom(manifest: Identifier, call: Call): Promise<ApplierEvent[]> {
  const { line, began, connect, waits } = call;
  if (line.dryRun || !connect) return [];
  const { group, kind, name: prefix, namespace = call.namespace } = manifest;
  const listing = connect().then(async (connection) => {
    const since = Math.floor((began + connection.skew()) / 1000) * 1000;
    const all = await within(LOOKUP_MS, listObjects(connection, { group, kind, namespace }));
    return all.filter((it) => it.generateName === prefix && Date.parse(it.creationTimestamp ?? "") >= since);
  });
  const made = (await listing.catch(() => [])).map(({ name }) => ({ group, kind, name, namespace }));
  if (made.length > 0) return made.map((identifier) => ({ type: "apply", producer, identifier, operation: "Created" }));
  const message = `kubectl did not print the name of the ${kind} that it made from ${prefix}, and the cluster does not show it`;
  return [{ type: waits ? "malformed" : "warning", message }];
}

/** What `kubectl run --attach` prints is its pod's, and so is its exit code. With `--rm`, the pod is then gone. */
export function withAttachedPod({ line: { operands, args }, namespace }: Call): Follower {
  const about = { producer, identifier: { group: "", kind: "Pod", name: operands[0] ?? "", namespace } };
  const wait = { type: "wait", ...about, verb: "run" } as const;
  const created: ApplierEvent[] = args.isOn("--rm") ? [] : [{ type: "apply", ...about, operation: "Created" }];
  return pipe(
    beforeExit(async (code) => {
      const message = code ? `kubectl run exited with code ${code}` : undefined;
      return [{ ...wait, operation: message ? "Failed" : "Successful", message }];
    }),
    startWith<ApplierEvent>(...created, { ...wait, operation: "Pending" }),
  );
}

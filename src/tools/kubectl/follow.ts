/** Adds to kubectl's events what is known from the manifests and operands that it was given. */

import { concatMap, identity, type MonoTypeOperatorFunction, map, pipe, startWith } from "rxjs";
import { groupBy } from "../../core/groups.js";
import { type Identifier, nameKey, ObjectIndex, type ObjectRef, refOf } from "../../kube/identity.js";
import { isBuiltIn, isClusterScoped } from "../../kube/names.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Call } from "../contract/driver.js";
import { isReticent } from "./operands.js";
import { CHANGING, waitVerbOf } from "./syntax.js";

const producer = "kubectl" as const;
const keyOf = (it: Identifier): string => nameKey(refOf(it));

/** Gives each event its object's namespace: that of its manifest, or else `usual`. Namesakes come in the order given. */
export function withNamespaces(
  given: readonly Identifier[],
  usual: string | undefined,
): MonoTypeOperatorFunction<ApplierEvent> {
  const namesakes = groupBy(given, (it) => [keyOf(it)]);
  const turns = new Map<string, number>();
  return map((event) => {
    if (!("identifier" in event) || !event.identifier?.name) return event;
    const { identifier } = event;
    const key = keyOf(identifier);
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
export function withScaled(given: readonly Identifier[] = []): MonoTypeOperatorFunction<ApplierEvent> {
  const left = [...given];
  return map((event) => {
    if (event.type !== "apply" || event.identifier.kind.toLowerCase() !== "scale") return event;
    const index = left.findIndex(({ name }) => name === event.identifier.name);
    return index < 0 ? event : { ...event, identifier: left.splice(index, 1)[0] as Identifier, verb: "scale" };
  });
}

/** Only the server knows whether a custom kind has a namespace. */
function placed(object: Identifier, usual: string | undefined): Identifier {
  if (isClusterScoped(object.group, object.kind) || !isBuiltIn(object.group, object.kind)) return object;
  return { ...object, namespace: object.namespace ?? usual };
}

/**
 * Tells of the objects that kubectl is silent about: as `kubectl wait` starts, and at the end of a `set` that changed
 * nothing or of a call with `-o jsonpath`. Undefined `objects` are not known.
 */
export function withUntold(
  { line, namespace, waits }: Call,
  objects: readonly Identifier[] | undefined,
): MonoTypeOperatorFunction<ApplierEvent> {
  if (!isReticent(line)) return identity;
  const { verb, args } = line;
  const told = new ObjectIndex<ObjectRef>();
  let [heard, errored] = [false, false];
  const eventFor = (object: Identifier, outcome: "Pending" | "Successful" | "Skipped"): ApplierEvent => {
    const about = { producer, identifier: placed(object, namespace) };
    if (verb === "wait") return { type: "wait", ...about, operation: outcome, verb: waitVerbOf(args) };
    if (verb === "delete") return { type: "delete", ...about, operation: "Deleted" };
    const operation = args.get("-o", "--output") || verb === "edit" ? "Successful" : "Unchanged";
    return { type: "apply", ...about, operation, ...(CHANGING.test(verb) && { verb }) };
  };

  return pipe(
    concatMap((event): ApplierEvent[] => {
      if ("identifier" in event && event.identifier) told.add(refOf(event.identifier));
      heard ||= "identifier" in event;
      errored ||= event.type === "error";
      // A signal or an error has ended the waits already.
      if (event.type !== "exit" || (event.code !== 0 && (verb !== "wait" || errored)) || event.signal) return [event];
      if (!objects && !heard && event.code === 0 && verb !== "wait") {
        const message = `kubectl ${verb} printed no objects, and what it was given could not be read`;
        return [{ type: waits ? "malformed" : "warning", message }, event];
      }
      const untold = objects?.filter((it) => !told.find(refOf(it))) ?? [];
      return [...untold.map((it) => eventFor(it, event.code === 0 ? "Successful" : "Skipped")), event];
    }),
    verb === "wait" ? startWith(...(objects ?? []).map((it) => eventFor(it, "Pending"))) : identity,
  );
}

/** What `kubectl run --attach` prints is its pod's, and so is its exit code. With `--rm`, the pod is then gone. */
export function withAttachedPod({ line: { operands, args }, namespace }: Call): MonoTypeOperatorFunction<ApplierEvent> {
  const about = { producer, identifier: { group: "", kind: "Pod", name: operands[0] ?? "", namespace } };
  const wait = { type: "wait", ...about, verb: "run" } as const;
  const created: ApplierEvent[] = args.isOn("--rm") ? [] : [{ type: "apply", ...about, operation: "Created" }];
  return pipe(
    concatMap((event): ApplierEvent[] => {
      if (event.type !== "exit" || event.signal) return [event];
      const message = event.code ? `kubectl run exited with code ${event.code}` : undefined;
      return [{ ...wait, operation: message ? "Failed" : "Successful", message }, event];
    }),
    startWith<ApplierEvent>(...created, { ...wait, operation: "Pending" }),
  );
}

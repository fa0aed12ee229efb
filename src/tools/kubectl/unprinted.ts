/** Adds the events for work that kubectl does and prints no line for. */

import { concatMap, from, identity, type MonoTypeOperatorFunction, pipe, startWith, tap } from "rxjs";
import { type Identifier, ObjectIndex, type ObjectRef, refOf } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Call } from "../contract/driver.js";
import { listObjects, within } from "../contract/lookups.js";
import { placed } from "./identities.js";
import { LOOKUP_MS, omitsObjects } from "./operands.js";
import { successOf } from "./syntax.js";

type Operator = MonoTypeOperatorFunction<ApplierEvent>;

const producer = "kubectl";

/** Puts events just before the call's exit. It puts none after a signal, which has ended all the work already. */
function beforeExit(eventsAt: (code: number | null) => ApplierEvent[] | Promise<ApplierEvent[]>): Operator {
  return concatMap((event) => {
    if (event.type !== "exit" || event.signal) return [event];
    const added = eventsAt(event.code);
    return from(Array.isArray(added) ? [added] : added).pipe(concatMap((it) => [...it, event]));
  });
}

/**
 * Reports the call's objects as `kubectl wait` starts, and at the end of a `set` that changed nothing or of a call with
 * `-o jsonpath`. Undefined `objects` are not known.
 */
export function withUnprinted({ line, namespace, waits }: Call, objects: readonly Identifier[] | undefined): Operator {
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
    beforeExit((code) => {
      // An error has ended the waits already.
      if (code !== 0) return line.verb === "wait" && !errored ? results("Skipped") : [];
      if (objects || printedAny || line.verb === "wait") return results();
      const message = `kubectl ${line.verb} printed no objects, and what it was given could not be read`;
      return [{ type: waits ? "malformed" : "warning", message }];
    }),
    line.verb === "wait" ? startWith(...results("Pending")) : identity,
  );
}

/**
 * `job=$(kubectl create -f job.yaml -o jsonpath=…)` prints no event, and with `generateName` the manifest has no name
 * either. So the cluster is asked what has been made since. The `name` of each of `generated` is its prefix.
 */
export function withGenerated(call: Call, generated: readonly Identifier[] = []): Operator {
  const { line, began, connect, waits } = call;
  if (generated.length === 0 || !omitsObjects(line) || line.dryRun || !connect) return identity;

  const madeFrom = async ({ group, kind, name: prefix, namespace = call.namespace }: Identifier) => {
    const connection = await connect();
    const since = Math.floor((began + connection.skew()) / 1000) * 1000;
    return (await within(LOOKUP_MS, listObjects(connection, { group, kind, namespace })))
      .filter((it) => it.generateName === prefix && Date.parse(it.creationTimestamp ?? "") >= since)
      .map(({ name }) => ({ group, kind, name, namespace }));
  };
  const eventsFor = async (it: Identifier): Promise<ApplierEvent[]> => {
    const made = await madeFrom(it).catch(() => []);
    if (made.length > 0)
      return made.map((identifier) => ({ type: "apply", producer, identifier, operation: "Created" }));
    const message = `kubectl did not print the name of the ${it.kind} that it made from ${it.name}, and the cluster does not show it`;
    return [{ type: waits ? "malformed" : "warning", message }];
  };
  return beforeExit(async (code) => (code === 0 ? (await Promise.all(generated.map(eventsFor))).flat() : []));
}

/** What `kubectl run --attach` prints is its pod's, and so is its exit code. With `--rm`, the pod is then gone. */
export function withAttachedPod({ line: { operands, args }, namespace }: Call): Operator {
  const about = { producer, identifier: { group: "", kind: "Pod", name: operands[0] ?? "", namespace } };
  const wait = { type: "wait", ...about, verb: "run" } as const;
  const created: ApplierEvent[] = args.isOn("--rm") ? [] : [{ type: "apply", ...about, operation: "Created" }];
  return pipe(
    beforeExit((code) => {
      const message = code ? `kubectl run exited with code ${code}` : undefined;
      return [{ ...wait, operation: message ? "Failed" : "Successful", message }];
    }),
    startWith<ApplierEvent>(...created, { ...wait, operation: "Pending" }),
  );
}

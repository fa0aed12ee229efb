/** Completes the objects that kubectl's lines name, from the manifests and operands that it was given. */

import { map } from "rxjs";
import { groupBy } from "../../core/groups.js";
import { type Identifier, nameKey, refOf } from "../../kube/identity.js";
import { isBuiltIn, isClusterScoped } from "../../kube/names.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Follower } from "../contract/driver.js";

const keyOf = (it: Identifier): string => nameKey(refOf(it));

/** Gives each event its object's namespace: that of its manifest, or else `usual`. Namesakes come in the order given. */
export function withNamespaces(given: readonly Identifier[], usual: string | undefined): Follower {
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
export function withScaled(given: readonly Identifier[] = []): Follower {
  const left = [...given];
  return map((event) => {
    if (event.type !== "apply" || event.identifier.kind.toLowerCase() !== "scale") return event;
    const index = left.findIndex(({ name }) => name === event.identifier.name);
    return index < 0 ? event : { ...event, identifier: left.splice(index, 1)[0] as Identifier, verb: "scale" };
  });
}

/** Puts an object that names no namespace in `usual`. Only the server knows whether a custom kind has one. */
export function placed(object: Identifier, usual: string | undefined): Identifier {
  if (isClusterScoped(object.group, object.kind) || !isBuiltIn(object.group, object.kind)) return object;
  return { ...object, namespace: object.namespace ?? usual };
}

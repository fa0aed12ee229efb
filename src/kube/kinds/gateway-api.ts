/** The Gateway API's kinds. Each condition says which generation it is about, and the status as a whole does not. */

import type { KubeObject } from "../objects.js";
import { conditionsOf, type Fields, listAt, statusOf, textAt } from "./conventions/fields.js";
import { byConvention } from "./conventions/index.js";
import { conditionWith, type Kind, READY, type Standing, unseenGeneration, waiting } from "./kind.js";

/** The oldest generation that a decisive condition is about. */
function generationOf(part: Fields): number {
  const decisive = conditionsOf(part).filter(({ type }) => type === "Accepted" || type === "Programmed");
  return Math.min(...decisive.map(({ generation }) => generation ?? Infinity));
}

/** What a route's status says of a Gateway that it names. Entries of parents that it once named may linger. */
function entriesOf(route: KubeObject, ref: Fields): Fields[] {
  const keyOf = (it: unknown) => `${textAt(it, "namespace") || route.metadata.namespace}/${textAt(it, "name")}`;
  return listAt(statusOf(route), "parents").filter(({ parentRef }) => keyOf(parentRef) === keyOf(ref));
}

export const route: Partial<Kind> = {
  stale(object) {
    // A controller writes all its entries for a Gateway at once, so the newest shows what it has seen.
    const seen = listAt(object.whole, "spec", "parentRefs").map((ref) => entriesOf(object, ref).map(generationOf));
    return unseenGeneration(object, Math.min(...seen.filter((it) => it.length > 0).map((it) => Math.max(...it))));
  },
  health(object) {
    const standing = byConvention(object, ["Accepted"]);
    // A parent that resolves to nothing gets no entry, and so no condition that says so.
    const missing = listAt(object.whole, "spec", "parentRefs").find((ref) => entriesOf(object, ref).length === 0);
    return standing.state === "Ready" && missing
      ? waiting(`No controller has taken up its parent ${textAt(missing, "name")}`, "ParentPending")
      : standing;
  },
};

export const gateway: Partial<Kind> = {
  stale: (object) => unseenGeneration(object, generationOf(statusOf(object))),
  health: (object) => byConvention(object, ["Accepted", "Programmed"]),
};

export const gatewayClass: Partial<Kind> = {
  ...gateway,
  health: (object): Standing =>
    conditionWith(object, "Accepted", "True") && conditionWith(object, "SupportedVersion", "False")
      ? { ...READY, caveat: "works as best it can: its controller does not support this version of the Gateway API" }
      : byConvention(object, ["Accepted"]),
};

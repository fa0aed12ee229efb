import { nameKey } from "../../kube/identity.js";
import { stageLabel, stageNameOf } from "../../report/operation.js";
import type { ObjectRow } from "../../report/rows.js";
import type { Operation } from "../../report/schema.js";
import { detailOf, nameOf, stateOf } from "../../report/words.js";
import type { Address } from "./address.js";

/** A row matches if it has every word, in its name, state, stage or message. */
export function matcherOf({ find, only }: Pick<Address, "find" | "only">): (row: ObjectRow) => boolean {
  const words = find.toLowerCase().split(/\s+/).filter(Boolean);
  return ({ current, operations }) => {
    if (only && current.status !== only) return false;
    if (words.length === 0) return true;
    const stages = operations.map(({ dependsOn: [id = ""] }) => (stageNameOf(id) ? stageLabel(id) : ""));
    const text = [nameOf(current), stateOf(current), current.status, current.message, detailOf(current), ...stages]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word) || isSpelling(word, current));
  };
}

/** As kubectl and kpt spell an object: `deployment.apps/web`, `deployments/web`, `deploy/web`. */
function isSpelling(word: string, { Kind, Group, name }: Operation): boolean {
  const [, kind, group = "", start = ""] = /^([^./]+)(?:\.([^/]*))?\/(.*)$/.exec(word) ?? [];
  if (!kind || !Group.startsWith(group) || !name.toLowerCase().startsWith(start)) return false;
  return Kind.toLowerCase().startsWith(kind) || nameKey({ Kind: kind, name }) === nameKey({ Kind, name });
}

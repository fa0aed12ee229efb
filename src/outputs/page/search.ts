import { labelOf, nameKey } from "../../kube/identity.js";
import { stageNameOf } from "../../report/operation.js";
import type { ObjectRow } from "../../report/rows.js";
import type { Operation } from "../../report/schema.js";
import type { Summary } from "../../report/summary.js";
import { nameOf, stateOf, taskOf, withNames } from "../../report/words.js";
import type { Address } from "./address.js";
import type { StageLabeller } from "./stages.js";

/** A row matches if it has every word, in anything that the page says of it. */
export function matcherOf(
  { find, only }: Pick<Address, "find" | "only">,
  { objects }: Summary,
  stageOf: StageLabeller,
): (row: ObjectRow) => boolean {
  const words = wordsOf(find);
  const retried = new Set(objects.filter((it) => it.retried).map(({ name }) => name));
  return ({ current, operations }) => {
    if (only && current.status !== only) return false;
    if (words.length === 0) return true;
    const text = [
      nameOf(current),
      stateOf(current),
      current.status,
      retried.has(labelOf(current)) ? "retried" : "",
      ...operations.map(({ dependsOn: [id = ""] }) => (stageNameOf(id) ? stageOf(id) : "")),
      ...operations.flatMap(accountOf),
    ]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word) || isSpelling(word, current));
  };
}

/** Without the marks that come with a line pasted from the terminal: `✗ Deployment shop/web: readiness timed out`. */
function wordsOf(search: string): string[] {
  const words = search
    .toLowerCase()
    .replace(/^\s*(?:[✗?] |│ (?:log: )?)/, "")
    .split(/\s+/);
  return words.map((word) => word.replace(/[:,;]$/, "")).filter(Boolean);
}

function accountOf(operation: Operation): (string | undefined)[] {
  const { message = "", cause } = operation;
  const said = [taskOf(operation), message, withNames(message)];
  if (!cause) return said;
  // `Pod shop/web-1`, which kubectl spells `pod/web-1`.
  const spelled = cause.object?.replace(/ (?:\S+\/)?/, "/");
  return [...said, cause.reason, cause.message, cause.object, spelled, cause.container, ...(cause.logs ?? [])];
}

/** As kubectl and kpt spell an object: `deployment.apps/web`, `deployments/web`, `deploy/web`. */
function isSpelling(word: string, { Kind, Group, name }: Operation): boolean {
  const [, kind, group = "", start = ""] = /^([^./]+)(?:\.([^/]*))?\/(.*)$/.exec(word) ?? [];
  if (!kind || !Group.startsWith(group) || !name.toLowerCase().startsWith(start)) return false;
  return Kind.toLowerCase().startsWith(kind) || nameKey({ Kind: kind, name }) === nameKey({ Kind, name });
}

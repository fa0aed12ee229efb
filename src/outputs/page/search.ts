import { labelOf } from "../../kube/identity.js";
import { stageNameOf } from "../../report/operation.js";
import { describeRollout } from "../../report/rollout.js";
import type { RootCause } from "../../report/root-cause.js";
import type { Operation } from "../../report/schema.js";
import { isSpelling, wordsOf } from "../../report/search.js";
import type { Summary } from "../../report/summary.js";
import { nameOf, stateOf, taskOf, withNames } from "../../report/words.js";
import type { Address } from "./address.js";
import type { ObjectRow } from "./rows.js";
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
      ...operations.flatMap(searchableTextsOf),
    ]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word) || isSpelling(word, current));
  };
}

/** The failures that name no object, and so have no row, if a search asks for them. */
export function errorsFound({ find, only }: Pick<Address, "find" | "only">, { causes }: Summary): RootCause[] {
  const words = wordsOf(find);
  if (only ? only !== "Failed" : words.length === 0) return [];
  return causes.filter(
    ({ operation, message }) =>
      !operation && words.every((word) => `failed error ${message}`.toLowerCase().includes(word)),
  );
}

function searchableTextsOf(operation: Operation): (string | undefined)[] {
  const { Group, Version, message = "", cause, rollout = {} } = operation;
  const { images = [], running = {}, source } = rollout;
  const versions = [
    `${Group}/${Version}`,
    describeRollout(rollout, true),
    source,
    ...Object.values(running),
    ...images.flatMap(({ from, to }) => [from, to]),
  ];
  const said = [taskOf(operation), message, withNames(message), ...versions];
  if (!cause) return said;
  // `Pod shop/web-1`, which kubectl spells `pod/web-1`.
  const spelled = cause.object?.replace(/ (?:\S+\/)?/, "/");
  return [...said, cause.reason, cause.message, cause.object, spelled, cause.container, ...(cause.logs ?? [])];
}

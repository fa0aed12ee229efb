import { labelOf } from "../../kube/identity.js";
import { stageNameOf } from "../../report/operation.js";
import { describeRollout } from "../../report/rollout.js";
import type { RootCause } from "../../report/root-cause.js";
import type { Operation } from "../../report/schema.js";
import { isSpelling, wordsOf } from "../../report/search.js";
import type { Summary } from "../../report/summary.js";
import { nameOf, stateOf, taskOf, withNames } from "../../report/words.js";
import type { Address } from "./address.js";
import type { ObjectRow } from "./lanes.js";
import type { StageLabeller } from "./stages.js";

/**
 * The rows that have every word, in anything that the page says of them. Failures that name no object have no row, so
 * they are found apart, and only if a search asks for them.
 */
export function search(
  { find, only }: Address,
  rows: readonly ObjectRow[],
  { objects, causes }: Summary,
  stageOf: StageLabeller,
): { found: ObjectRow[]; errors: RootCause[] } {
  const words = wordsOf(find);
  const retried = new Set(objects.filter((it) => it.retried).map(({ name }) => name));
  const matches = ({ current, operations }: ObjectRow): boolean => {
    if (only && current.status !== only) return false;
    if (words.length === 0) return true;
    const texts = [
      nameOf(current),
      stateOf(current),
      current.status,
      retried.has(labelOf(current)) ? "retried" : "",
      ...operations.map(({ dependsOn: [id = ""] }) => (stageNameOf(id) ? stageOf(id) : "")),
      ...operations.flatMap(searchableTextsOf),
    ];
    const text = texts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word) || isSpelling(word, current));
  };
  const isErrorFound = ({ operation, message }: RootCause): boolean =>
    !operation && words.every((word) => `failed error ${message}`.toLowerCase().includes(word));
  const asksForErrors = only ? only === "Failed" : words.length > 0;
  return { found: rows.filter(matches), errors: asksForErrors ? causes.filter(isErrorFound) : [] };
}

function searchableTextsOf(operation: Operation): (string | undefined)[] {
  const { Group, Version, message = "", cause, rollout = {} } = operation;
  const { images = [], running = {}, source } = rollout;
  const versions = [source, ...Object.values(running), ...images.flatMap(({ from, to }) => [from, to])];
  const change = [`${Group}/${Version}`, describeRollout(rollout, true), ...versions];
  const said = [taskOf(operation), message, withNames(message), ...change];
  if (!cause) return said;
  // `Pod shop/web-1`, which kubectl spells `pod/web-1`.
  const spelled = cause.object?.replace(/ (?:\S+\/)?/, "/");
  return [...said, cause.reason, cause.message, cause.object, spelled, cause.container, ...(cause.logs ?? [])];
}

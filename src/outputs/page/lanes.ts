import { addToGroup } from "../../core/groups.js";
import { labelOf } from "../../kube/identity.js";
import { isOnRelease, planOf, stageNameOf } from "../../report/operation.js";
import { underOwners } from "../../report/owners.js";
import { describeRollout } from "../../report/rollout.js";
import type { RootCause } from "../../report/root-cause.js";
import type { Operation } from "../../report/schema.js";
import { isSpelling, wordsOf } from "../../report/search.js";
import { isJudged } from "../../report/standing.js";
import type { Summary } from "../../report/summary.js";
import { nameOf, stateOf, taskOf, withNames } from "../../report/words.js";
import type { Address } from "./address.js";
import type { StageLabeller } from "./stages.js";

/** One object's part in a plan: its apply or delete, and its wait. A Helm release has a row in each plan too. */
export interface ObjectRow {
  id: string;
  operations: Operation[];
  /** The one that says most about the object now. */
  current: Operation;
  /** How many owners it is listed under. */
  depth?: number;
}

/** A stage, with the wait that belongs to it. */
export interface StageRow {
  id: string;
  stages: string[];
  from: string | undefined;
  to: string | undefined;
}

/** A line of the timeline. */
export type Lane = StageRow | ObjectRow;

export function colourClassOf({ status, reason, clearedBy }: Operation): string {
  const mild = clearedBy || /^(?:Refused|Interrupted|Paused|Unfinished|Held|Unchecked)$/.test(reason ?? "");
  return mild ? "warning" : status.toLowerCase();
}

/** Pairs each wait with its object's own operation, in the plan's order. */
export function objectRows(operations: readonly Operation[]): ObjectRow[] {
  const rows: ObjectRow[] = [];
  const byObject = new Map<string, ObjectRow>();
  for (const operation of operations) {
    if (!isJudged(operation)) continue;
    const { id, iteration, namespace, Group, Kind, name } = operation;
    const key = `${planOf(id)}/${iteration}/${namespace}/${Group}/${Kind}/${name}`;
    const row = operation.category === "track" ? byObject.get(key) : undefined;
    if (row) {
      row.operations.push(operation);
      const waitMatters = operation.status !== "Pending" && operation.reason !== "Skipped";
      if (row.current.status === "Completed" && waitMatters) row.current = operation;
    } else {
      const added = { id, operations: [operation], current: operation };
      rows.push(added);
      byObject.set(key, added);
    }
  }
  return rows;
}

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

/** The given rows, each under its owner, or else its stage. */
export function lanesOf(operations: readonly Operation[], shown: readonly ObjectRow[], stageOf: StageLabeller): Lane[] {
  const startsOf = (row: ObjectRow): string[] => (row.depth ? [] : row.operations.map((it) => it.dependsOn[0] ?? ""));
  const byStage = new Map<string, ObjectRow[]>();
  let stage = "";
  for (const row of underOwners([...shown], (it) => it.operations)) {
    stage = startsOf(row)[0] ?? stage;
    addToGroup(byStage, stage, row);
  }

  const passed = new Map(
    operations.filter(({ category }) => category === "meta").map(({ id, finishedAt }) => [id, finishedAt]),
  );
  return [...byStage].flatMap(([first, rows]) => {
    const stages = [...new Set(rows.flatMap(startsOf))].filter((id) => passed.has(id) && id.endsWith("/start"));
    const release = stages.length === 0 && rows.find(({ current }) => isOnRelease(current))?.current;
    const labels = release ? [["helm", stageOf(release.id)].filter(Boolean).join(" of ")] : stages.map(stageOf);
    const to = passed.get(stages.at(-1)?.replace(/start$/, "end") ?? "");
    return [{ id: `stage ${labels[0]}`, stages: labels, from: passed.get(first), to }, ...rows];
  });
}

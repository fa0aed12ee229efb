import { isOnRelease } from "../../report/operation.js";
import { underOwners } from "../../report/owners.js";
import type { Operation } from "../../report/schema.js";
import type { ObjectRow } from "./rows.js";
import type { StageLabeller } from "./stages.js";

/** A stage, with the wait that belongs to it. */
export interface StageRow {
  stages: string[];
  from: string | undefined;
  to: string | undefined;
}

/** An object, and how many owners it is listed under. */
export type OwnedRow = ObjectRow & { depth?: number };

/** A line of the timeline. */
export type Lane = StageRow | OwnedRow;

export function colourClassOf({ status, reason, clearedBy }: Operation): string {
  const mild = clearedBy || /^(?:Refused|Interrupted|Paused|Unfinished|Held|Unchecked)$/.test(reason ?? "");
  return mild ? "warning" : status.toLowerCase();
}

/** The given rows, each under its owner, or else its stage. */
export function lanesOf(operations: readonly Operation[], shown: readonly ObjectRow[], labelOf: StageLabeller): Lane[] {
  const byStage = new Map<string, { rows: OwnedRow[]; starts: Set<string> }>();
  let stage = "";
  for (const row of underOwners([...shown], (it) => it.operations)) {
    const starts = row.depth ? [] : row.operations.map(({ dependsOn }) => dependsOn[0] ?? "");
    stage = starts[0] ?? stage;
    const group = byStage.get(stage) ?? { rows: [], starts: new Set() };
    byStage.set(stage, group);
    group.rows.push(row);
    for (const start of starts) group.starts.add(start);
  }

  const passed = new Map(
    operations.filter(({ category }) => category === "meta").map(({ id, finishedAt }) => [id, finishedAt]),
  );
  return [...byStage].flatMap(([first, { rows, starts }]) => {
    const stages = [...starts].filter((id) => passed.has(id) && id.endsWith("/start"));
    const release = stages.length === 0 && rows.find(({ current }) => isOnRelease(current))?.current;
    const labels = release ? [["helm", labelOf(release.id)].filter(Boolean).join(" of ")] : stages.map(labelOf);
    const to = passed.get(stages.at(-1)?.replace(/start$/, "end") ?? "");
    return [{ stages: labels, from: passed.get(first), to }, ...rows];
  });
}

import { stageLabel } from "../../report/operation.js";
import { type ObjectRow, objectRows } from "../../report/rows.js";
import type { Operation, Status } from "../../report/schema.js";
import { nameOf } from "../../report/words.js";

/** A line of the timeline: a stage, with the wait that belongs to it, or one of its objects. */
export type Lane = { stage: string; from: string | undefined; to: string | undefined } | ObjectRow;

export interface Filter {
  search: string;
  status: Status | "";
}

export function toneOf({ status, reason }: Operation): string {
  return reason === "Refused" || reason === "Interrupted" || reason === "Paused" ? "warning" : status.toLowerCase();
}

export function lanesOf(operations: readonly Operation[], { search, status }: Filter): Lane[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = ({ current }: ObjectRow): boolean => {
    if (status && current.status !== status) return false;
    const text = words.length > 0 ? `${nameOf(current)} ${current.message ?? ""}`.toLowerCase() : "";
    return words.every((word) => text.includes(word));
  };

  const byStage = new Map<string, { rows: ObjectRow[]; starts: Set<string> }>();
  for (const row of objectRows(operations).filter(matches)) {
    const starts = row.operations.map(({ dependsOn }) => dependsOn[0] ?? "");
    const group = byStage.get(starts[0] ?? "") ?? { rows: [], starts: new Set() };
    byStage.set(starts[0] ?? "", group);
    group.rows.push(row);
    for (const start of starts) group.starts.add(start);
  }

  const passed = new Map(
    operations.filter(({ category }) => category === "meta").map(({ id, finishedAt }) => [id, finishedAt]),
  );
  return [...byStage].flatMap(([first, { rows, starts }]) => {
    const stages = [...starts].filter((id) => passed.has(id) && id.endsWith("/start"));
    const to = passed.get(stages.at(-1)?.replace(/start$/, "end") ?? "");
    return [{ stage: stages.map(stageLabel).join(" → ") || "outside any stage", from: passed.get(first), to }, ...rows];
  });
}

import { sameData, sameOperation } from "./diff.js";
import type { Operation, ProgressReport } from "./schema.js";
import { type Header, snapshot, vectorOf } from "./snapshot.js";
import { Vector } from "./vector.js";

/** The part of RFC 6902 that takes one report to another. */
export type Patch = { op: "add" | "replace" | "remove"; path: string; value?: unknown }[];

const HEADER = ["outcome", "counts", "planned", "errors", "warnings", "run"] as const;

/** The patch between any two reports. Within one stream it takes time in proportion to the change. */
export function patchBetween(older: ProgressReport, newer: ProgressReport): Patch {
  const patch: Patch = [];
  const removals: Patch = [];
  vectorOf(older).compare(vectorOf(newer), (position, before, value) => {
    const path = `/operations/${position}`;
    if (!value) removals.push({ op: "remove", path });
    else if (!before) patch.push({ op: "add", path, value });
    else if (!sameOperation(before, value)) patch.push({ op: "replace", path, value });
  });
  for (const key of HEADER) {
    const value = newer[key];
    const path = `/${key}`;
    if (sameData(older[key], value)) continue;
    patch.push(value === undefined ? { op: "remove", path } : { op: key in older ? "replace" : "add", path, value });
  }
  return removals.length > 0 ? patch.concat(removals.reverse()) : patch;
}

/** Applies a patch from `patchBetween`, sharing all that it leaves alone. Throws if it does not fit. */
export function applyPatch(report: ProgressReport, patch: Patch): ProgressReport {
  let operations = vectorOf(report);
  let size = operations.size;
  const header: Record<string, unknown> = Object.fromEntries(HEADER.map((key) => [key, report[key]]));
  for (const { op, path, value } of patch) {
    const position = Number(/^\/operations\/(\d+)$/.exec(path)?.[1]);
    if (op === "remove" && position === size - 1) {
      size--;
    } else if (op === "replace" ? position < size : op === "add" && position === size) {
      operations = operations.with(position, value as Operation);
      size = Math.max(size, position + 1);
    } else if (Object.hasOwn(header, path.slice(1))) {
      header[path.slice(1)] = value;
    } else {
      throw new Error("a patch does not fit the report");
    }
  }
  if (size < operations.size) operations = Vector.from(operations.toArray().slice(0, size));
  return snapshot(operations, header as Header);
}

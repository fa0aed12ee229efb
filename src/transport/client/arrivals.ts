/** Reads what a server sends. The checks tell a report from another program's JSON, and leave zod out of a browser. */
import { parseJson } from "../../core/text.js";
import type { Patch } from "../../report/patches.js";
import type { ProgressReport } from "../../report/schema.js";
import { OUTCOMES } from "../../report/vocabulary.js";

type Json = Record<string, unknown> | null | undefined;

const isCounts = (it: unknown): boolean => typeof (it as Json)?.total === "number";
const isTexts = (it: unknown): boolean => Array.isArray(it) && it.every((text) => typeof text === "string");
const isOperation = (it: unknown): boolean => {
  const { id, Kind, name, type, category, status, dependsOn } = (it as Json) ?? {};
  return isTexts([id, Kind, name, type, category, status]) && isTexts(dependsOn);
};
const isRun = (it: unknown): boolean => {
  const { id, title, startedAt, labels, commit = "", url = "", finishedAt = "" } = (it as Json) ?? {};
  return !!labels && isTexts([id, title, startedAt, commit, url, finishedAt, ...Object.values(labels)]);
};

const CHECKS: Record<keyof ProgressReport, (value: unknown) => boolean> = {
  outcome: (it) => OUTCOMES.some((outcome) => outcome === it),
  counts: isCounts,
  planned: (it) => typeof it === "boolean",
  errors: isTexts,
  warnings: (it) => it === undefined || isTexts(it),
  run: (it) => it === undefined || isRun(it),
  operations: (it) => Array.isArray(it) && it.every(isOperation),
};

export function readReport(data: string): ProgressReport {
  const report = JSON.parse(data);
  const [wrong] = Object.entries(CHECKS).find(([key, check]) => !check(report?.[key])) ?? [];
  if (wrong) throw new Error(`the server sent a report with unreadable ${wrong}`);
  return report;
}

/** From an `end` event. Undefined if the server sent none. */
export function readNotes(data: string): string[] | undefined {
  const { notes } = (parseJson(data) as Json) ?? {};
  return isTexts(notes) ? (notes as string[]) : undefined;
}

export function readPatch(data: string): Patch {
  const patch: Patch = JSON.parse(data);
  for (const { op, path, value } of patch) {
    const [, key, position] = path.split("/");
    const readable = position ? op === "remove" || isOperation(value) : CHECKS[key as keyof ProgressReport]?.(value);
    if (!readable) throw new Error("the server sent an unreadable patch");
  }
  return patch;
}

import { closeSync, existsSync, openSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { extname } from "node:path";
import { attempt } from "../../core/attempt.js";
import { InputError } from "../../core/limits.js";
import { toJson } from "../../core/text.js";
import { abandon } from "../../engine/verdict/cut-off.js";
import { describeSystemError, isSameFile } from "../../io/system.js";
import { SCHEMAS, type SchemaName } from "../../report/forms.js";
import { NOTHING_YET } from "../../report/remote.js";
import type { ProgressReport } from "../../report/schema.js";
import { toHtml } from "./html.js";
import { toJUnit } from "./junit.js";
import { titledMarkdown } from "./markdown.js";

interface FileOptions {
  /** For a report that has no `run`, as that of a replayed log. */
  title: string;
  schema: SchemaName;
  /** The files that the run reads, which are never overwritten. */
  inputs: readonly string[];
  /** The closing notes that the terminal printed, which the page shows too. */
  notes?: readonly string[];
}

const FORMATS: Record<string, (report: ProgressReport, options: FileOptions) => string> = {
  ".md": (report, { title }) => titledMarkdown(report, title),
  ".json": (report, { schema }) => `${toJson(SCHEMAS[schema](report))}\n`,
  ".xml": (report, { title }) => toJUnit(report, title),
  ".html": (report, { title, notes }) => toHtml(report, title, notes),
};

/**
 * Clears the paths of earlier reports, and throws an {@link InputError} for one that will not do.
 * A file that is not there yet is not made until the end, since it may lie in the folder that is being deployed.
 */
export function prepareReportFiles(paths: readonly string[], options: FileOptions): void {
  replaceEarlierReports(paths, abandon(NOTHING_YET), options);
  for (const path of paths) {
    const problem = problemWith(path, options);
    if (problem) throw new InputError(`cannot write a report to ${path}: ${problem}`);
  }
}

/** Overwrites those of the files that exist, so that an earlier run's verdict is gone however this run ends. */
export function replaceEarlierReports(paths: readonly string[], report: ProgressReport, options: FileOptions): void {
  const earlier = paths.filter((path) => attempt(() => statSync(path).isFile()) && !isInput(path, options));
  // One that cannot be written is left for `problemWith` to report.
  for (const path of earlier) attempt(() => writeReport(path, report, options));
}

export function writeReport(path: string, report: ProgressReport, options: FileOptions): void {
  const format = formatOf(path);
  if (format) writeFileSync(path, format(report, { ...options, title: report.run?.title ?? options.title }));
}

function formatOf(path: string): (typeof FORMATS)[string] | undefined {
  return FORMATS[extname(path).toLowerCase()];
}

function isInput(path: string, { inputs }: FileOptions): boolean {
  return inputs.some((input) => isSameFile(path, input));
}

function problemWith(path: string, options: FileOptions): string | undefined {
  if (isInput(path, options)) return "--report names a file that is being replayed or read";
  if (!formatOf(path)) return `its name must end in ${Object.keys(FORMATS).join(", ")}`;
  try {
    const existed = existsSync(path);
    closeSync(openSync(path, "a"));
    // If the path is a link, what was just made is its target.
    if (!existed) rmSync(realpathSync(path));
    return undefined;
  } catch (error) {
    return describeSystemError(error);
  }
}

import { closeSync, existsSync, openSync, rmSync, writeFileSync } from "node:fs";
import { extname } from "node:path";
import { InputError } from "../../core/limits.js";
import { toJson } from "../../core/text.js";
import type { Warning } from "../../core/warning.js";
import { describeSystemError } from "../../io/system.js";
import { SCHEMAS, type SchemaName } from "../../report/forms.js";
import type { ProgressReport } from "../../report/schema.js";
import { toHtml } from "./html.js";
import { toJUnit } from "./junit.js";
import { toMarkdown } from "./markdown.js";

export interface FileOptions {
  title: string;
  schema: SchemaName;
  onWarning(warning: Warning): void;
}

const FORMATS: Record<string, (report: ProgressReport, options: FileOptions) => string> = {
  ".md": (report) => toMarkdown(report),
  ".json": (report, { schema }) => `${toJson(SCHEMAS[schema](report))}\n`,
  ".xml": (report, { title }) => toJUnit(report, title),
  ".html": (report, { title }) => toHtml(report, title),
};

/** Throws an {@link InputError} at once for a path that will not do. Returns what writes the final report to them all. */
export function prepareReportFiles(paths: readonly string[], options: FileOptions): (report: ProgressReport) => void {
  const files = paths.map((path) => {
    const format = FORMATS[extname(path).toLowerCase()];
    if (!format)
      throw new InputError(`cannot write a report to ${path}: its name must end in ${Object.keys(FORMATS).join(", ")}`);
    try {
      const existed = existsSync(path);
      closeSync(openSync(path, "a"));
      if (!existed) rmSync(path);
    } catch (error) {
      throw new InputError(`cannot write a report to ${path}: ${describeSystemError(error)}`);
    }
    return { path, format };
  });
  return (report) => {
    for (const { path, format } of files) {
      try {
        writeFileSync(path, format(report, options));
      } catch (error) {
        options.onWarning({ file: path, message: `the report could not be written: ${describeSystemError(error)}` });
      }
    }
  };
}

import { appendFileSync, statSync } from "node:fs";
import { abridged, printable } from "../core/text.js";
import { accountOf, captionOf } from "../report/root-cause.js";
import type { ProgressReport } from "../report/schema.js";
import { summaryOf } from "../report/summary.js";
import { toMarkdown } from "./files/markdown.js";

const MAX_SUMMARY_BYTES = 1024 * 1024;
/** GitHub drops a step's error annotations after the tenth, and the end of one that is longer than 4,096 characters. */
const MAX_ANNOTATIONS = 10;
const MAX_MESSAGE = 4000;
const MAX_TITLE = 500;

/** A workflow command for each root cause, which GitHub Actions shows as an error on the job and its pull request. */
export function annotationsOf(report: ProgressReport): string[] {
  const { causes } = summaryOf(report);
  const own = causes.length > MAX_ANNOTATIONS ? causes.slice(0, MAX_ANNOTATIONS - 1) : causes;
  const rest = causes.slice(own.length).map(captionOf);
  const annotations = own.map((cause) => annotation(cause.title, accountOf(cause)));
  return rest.length > 0 ? [...annotations, annotation(`and ${rest.length} more root causes`, rest)] : annotations;
}

function annotation(title: string, lines: readonly string[]): string {
  const head = abridged(printable(title), MAX_TITLE).replace(/[%:,]/g, encodeURIComponent);
  const message = abridged(lines.map(printable).join("\n"), MAX_MESSAGE).replace(/[%\n]/g, encodeURIComponent);
  return `::error title=${head}::${message}`;
}

/** Adds the report to the step's summary. GitHub drops a summary past its limit whole, so then only the verdict is added. */
export function writeStepSummary(path: string, report: ProgressReport): void {
  const room = MAX_SUMMARY_BYTES - (statSync(path, { throwIfNoEntry: false })?.size ?? 0);
  const whole = `\n${toMarkdown(report)}`;
  const text = [whole, `${whole.split("\n", 2).join("\n")}\n`].find((it) => Buffer.byteLength(it) <= room);
  if (text) appendFileSync(path, text);
}

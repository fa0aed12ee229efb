import { appendFileSync, statSync } from "node:fs";
import { printable } from "../core/text.js";
import type { Warning } from "../core/warning.js";
import { describeSystemError } from "../io/system.js";
import type { ProgressReport } from "../report/schema.js";
import { summarize } from "../report/summary.js";
import { linesOf, someOf } from "../report/words.js";
import { toMarkdown } from "./files/markdown.js";

const MAX_SUMMARY_BYTES = 1024 * 1024;
/** GitHub shows no more for one job. */
const MAX_ANNOTATIONS = 50;

/** A workflow command for each root cause, which GitHub Actions shows as an error on the job and its pull request. */
export function annotationsOf(report: ProgressReport): string[] {
  const escaped = (text: string, special: RegExp): string => text.replace(special, encodeURIComponent);
  return summarize(report)
    .causes.slice(0, MAX_ANNOTATIONS)
    .map((cause) => {
      const lines = [...linesOf(cause), ...(cause.blocked.length > 0 ? [`blocked ${someOf(cause.blocked)}`] : [])];
      const message = [...(cause.operation ? [cause.title] : []), ...lines].map(printable).join("\n");
      return `::error title=${escaped(printable(cause.title), /[%:,]/g)}::${escaped(message, /[%\n]/g)}`;
    });
}

/** Adds the report to the step's summary. GitHub drops a summary past its limit whole, so then only the verdict is added. */
export function writeStepSummary(path: string, report: ProgressReport, onWarning: (warning: Warning) => void): void {
  try {
    const room = MAX_SUMMARY_BYTES - (statSync(path, { throwIfNoEntry: false })?.size ?? 0);
    const whole = `\n${toMarkdown(report)}`;
    const text = [whole, `${whole.split("\n", 2).join("\n")}\n`].find((it) => Buffer.byteLength(it) <= room);
    if (text) appendFileSync(path, text);
  } catch (error) {
    onWarning({ file: path, message: `the step summary could not be written: ${describeSystemError(error)}` });
  }
}

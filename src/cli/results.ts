import type { Warning } from "../core/warning.js";
import type { Terminal } from "../io/terminal.js";
import type { ProgressReport } from "../report/schema.js";
import type { ReportFlags } from "./options.js";

/** Gets ready to leave the final report where the flags and the CI system want it, besides the output. */
export async function prepareResults(
  { report: paths = [], github, output, schema }: ReportFlags,
  title: string,
  terminal: Terminal,
  onWarning: (warning: Warning) => void,
): Promise<(report: ProgressReport) => void> {
  const { GITHUB_ACTIONS, GITHUB_STEP_SUMMARY } = process.env;
  const files = paths.length > 0 ? await import("../outputs/files/report-files.js") : undefined;
  const writeFiles = files?.prepareReportFiles(paths, { title, schema, onWarning });
  const actions = github && GITHUB_ACTIONS === "true" ? await import("../outputs/github.js") : undefined;
  const forMachines = output === "json" || output === "jsonl" || output === "patches";
  return (report) => {
    writeFiles?.(report);
    if (GITHUB_STEP_SUMMARY) actions?.writeStepSummary(GITHUB_STEP_SUMMARY, report, onWarning);
    // The runner reads commands from standard error too.
    for (const line of actions?.annotationsOf(report) ?? []) {
      if (forMachines) terminal.err(line);
      else terminal.out(`${line}\n`);
    }
  };
}

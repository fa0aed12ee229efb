import type { Command } from "@commander-js/extra-typings";
import { breakOff } from "../engine/verdict/cut-off.js";
import { describeSystemError } from "../io/system.js";
import { NOTHING_YET } from "../report/remote.js";
import type { ProgressReport } from "../report/schema.js";
import { terminal, warn } from "./display.js";
import { isForMachines, type ReportFlags } from "./options.js";

export type LeaveResults = (report: ProgressReport, notes?: readonly string[]) => void;

/** Gets ready to leave the final report where the flags and the CI system want it, besides the output. */
export async function prepareResults(flags: ReportFlags, title: string, inputs: string[] = []): Promise<LeaveResults> {
  const { report: paths = [], github, schema } = flags;
  const { GITHUB_ACTIONS, GITHUB_STEP_SUMMARY: summary } = process.env;
  const files = paths.length > 0 ? await import("../outputs/files/report-files.js") : undefined;
  files?.prepareReportFiles(paths, { title, schema, inputs });
  const actions = github && GITHUB_ACTIONS === "true" ? await import("../outputs/github.js") : undefined;
  return (report, notes) => {
    const options = { title, schema, inputs, notes };
    for (const path of paths) writeOrWarn("the report", path, () => files?.writeReport(path, report, options));
    if (summary) writeOrWarn("the step summary", summary, () => actions?.writeStepSummary(summary, report));
    // The runner reads commands from standard error too.
    for (const line of actions?.annotationsOf(report) ?? []) {
      if (isForMachines(flags)) terminal.err(line);
      else terminal.out(`${line}\n`);
    }
  };
}

function writeOrWarn(what: string, file: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    warn({ file, message: `${what} could not be written: ${describeSystemError(error)}` });
  }
}

/** For a command line that did not parse: its `--report` files must not go on showing an earlier run's verdict. */
export async function leaveUsageError(program: Command, args: readonly string[]): Promise<void> {
  const end = args.indexOf("--");
  const words = args.slice(0, end < 0 ? undefined : end).flatMap((arg) => /^(--\w+)=(.*)/s.exec(arg)?.slice(1) ?? arg);
  const isReport = (_: string, i: number): boolean => words[i - 1] === "--report";
  // With no `--`, only the parser knows where the flags of `run` end and those of its command begin.
  const run = end < 0 && args[0] === "run" && program.commands.find((it) => it.name() === "run");
  const paths = run ? ((run.opts() as ReportFlags).report ?? []) : words.filter(isReport);
  if (paths.length === 0) return;
  const { replaceEarlierReports } = await import("../outputs/files/report-files.js");
  const inputs = words.filter((word, i) => !isReport(word, i));
  const refused = breakOff(NOTHING_YET, new Error("the command line was refused, so nothing was run"));
  replaceEarlierReports(paths, refused, { title: program.name(), schema: "full", inputs });
}

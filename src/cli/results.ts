import type { Command } from "commander";
import type { Warning } from "../core/warning.js";
import { breakOff } from "../engine/verdict/cut-off.js";
import type { Terminal } from "../io/terminal.js";
import { NOTHING_YET } from "../report/remote.js";
import type { ProgressReport } from "../report/schema.js";
import type { ReportFlags } from "./options.js";

/** Gets ready to leave the final report where the flags and the CI system want it, besides the output. */
export async function prepareResults(
  { report: paths = [], github, output, schema, plan }: ReportFlags & { plan?: string | false },
  { title, inputs }: { title: string; inputs: readonly string[] },
  terminal: Terminal,
  onWarning: (warning: Warning) => void,
): Promise<(report: ProgressReport, notes?: readonly string[]) => void> {
  const { GITHUB_ACTIONS, GITHUB_STEP_SUMMARY } = process.env;
  const files = paths.length > 0 ? await import("../outputs/files/report-files.js") : undefined;
  const writeFiles = files?.prepareReportFiles(paths, {
    title,
    schema,
    inputs: plan ? [...inputs, plan] : inputs,
    onWarning,
  });
  const actions = github && GITHUB_ACTIONS === "true" ? await import("../outputs/github.js") : undefined;
  const forMachines = output === "json" || output === "jsonl" || output === "patches";
  return (report, notes) => {
    writeFiles?.(report, notes);
    if (GITHUB_STEP_SUMMARY) actions?.writeStepSummary(GITHUB_STEP_SUMMARY, report, onWarning);
    // The runner reads commands from standard error too.
    for (const line of actions?.annotationsOf(report) ?? []) {
      if (forMachines) terminal.err(line);
      else terminal.out(`${line}\n`);
    }
  };
}

/** For a command line that did not parse: its `--report` files must not go on showing an earlier run's verdict. */
export async function leaveUsageError(program: Command, args: readonly string[]): Promise<void> {
  const end = args.indexOf("--");
  const words = args.slice(0, end < 0 ? undefined : end).flatMap((arg) => /^(--\w+)=(.*)/s.exec(arg)?.slice(1) ?? arg);
  const isReport = (_: string, i: number): boolean => words[i - 1] === "--report";
  // With no `--`, only the parser knows where the flags of `run` end and those of its command begin.
  const run = end < 0 && args[0] === "run" && program.commands.find((it) => it.name() === "run");
  const paths = run ? (run.opts<ReportFlags>().report ?? []) : words.filter(isReport);
  if (paths.length === 0) return;
  const { replaceEarlierReports } = await import("../outputs/files/report-files.js");
  const inputs = words.filter((word, i) => !isReport(word, i));
  const refused = breakOff(NOTHING_YET, new Error("the command line was refused, so nothing was run"));
  replaceEarlierReports(paths, refused, { title: program.name(), schema: "full", inputs });
}

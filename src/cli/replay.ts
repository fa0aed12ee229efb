import { basename } from "node:path";
import { isatty } from "node:tty";
import { type Command, Option } from "commander";
import { InputError } from "../core/limits.js";
import { isSameFile } from "../io/system.js";
import type { Terminal } from "../io/terminal.js";
import { FILE_FORMATS, type ReplayFilesOptions, readPlan, replayPaths } from "../sources/replay/files.js";
import { formatNames } from "../sources/replay/read-log.js";
import { type ReportFlags, reportOptions, withReportFlags } from "./options.js";
import { Session } from "./session.js";
import { interruption } from "./signals.js";
import { positive } from "./values.js";

interface ReplayFlags extends ReportFlags, Pick<ReplayFilesOptions, "format" | "only"> {
  plan?: string;
}

export function addReplay(program: Command, terminal: Terminal): void {
  const command = program
    .command("replay")
    .description("replay logs or recordings, as consecutive plans")
    .argument("[file...]", 'a log in any known format; "-" or none reads standard input as it comes')
    .option("--plan <path>", "a dry run's log, a file of manifests or a package folder")
    .option("--speed <n>", "pace the replay by the log's clock, n times as fast", positive)
    .option("--only <name>", "in a capture of several, the Maestro consumer or ModuleDeployment to report on")
    .addOption(new Option("--format <name>", "read this format only").choices(formatNames(FILE_FORMATS)))
    .addHelpText(
      "after",
      `
Examples:
  kube-progress replay ci.log
  kube-progress replay apply.log --plan ./pkg --output json
  kubectl logs -f deploy/root-reconciler -c reconciler | kube-progress replay --keep-plans 3`,
    );

  withReportFlags(command, false).action(async (files: string[], flags: ReplayFlags) => {
    const title = files.map((file) => basename(file)).join(" ") || "standard input";
    const session = await Session.open(terminal, flags, { title, inputs: files, isReplay: true });
    const plan = await session.prepare(() => {
      if (files.length === 0 && isatty(0)) throw new InputError("give a log file, or pipe one in");
      if (files.some((file) => isSameFile(file, flags.record ?? "")))
        throw new InputError("--record names a file that is being replayed");
      return flags.plan === undefined ? undefined : readPlan(flags.plan);
    });
    const signal = interruption();
    const { format, only, speed } = flags;
    const options = { ...reportOptions(flags), format, only, speed, plan, signal, onWarning: session.onWarning };
    const reports = replayPaths(files.length > 0 ? files : ["-"], options, needsOnlyLast(flags));
    process.exitCode = await session.show(reports, { serveUntil: signal });
  });
}

function needsOnlyLast({ output, record, serve, publish }: ReplayFlags): boolean {
  return output === "json" && [record, serve, publish].every((it) => it === undefined);
}

import { basename } from "node:path";
import { isatty } from "node:tty";
import { Command, Option } from "@commander-js/extra-typings";
import { InputError } from "../core/limits.js";
import { isSameFile } from "../io/system.js";
import { FILE_FORMATS, type ReplayFilesOptions, readPlan, replayPaths } from "../sources/replay/files.js";
import { formatNames } from "../sources/replay/read-log.js";
import { positive, REPORT_FLAGS, reportOptions, withFlags } from "./options.js";
import { runSession } from "./session.js";
import { interruption } from "./signals.js";

const FORMATS = formatNames(FILE_FORMATS) as NonNullable<ReplayFilesOptions["format"]>[];

const EXAMPLES = `
Examples:
  kube-progress replay ci.log
  kube-progress replay apply.log --plan ./pkg --output json
  kubectl logs -f deploy/root-reconciler -c reconciler | kube-progress replay --keep-plans 3`;

export const command = new Command("replay")
  .description("replay logs or recordings, as consecutive plans")
  .argument("[file...]", 'a log in any known format; "-" or none reads standard input as it comes')
  .option("--plan <path>", "a dry run's log, a file of manifests or a package folder")
  .option("--speed <n>", "pace the replay by the log's clock, n times as fast", positive)
  .option("--only <name>", "in a capture of several, the Maestro consumer or ModuleDeployment to report on")
  .addOption(new Option("--format <name>", "read this format only").choices(FORMATS))
  .addHelpText("after", EXAMPLES);

withFlags(command, REPORT_FLAGS).action((files, flags) => {
  const { format, only, speed, output, record, serve, publish } = flags;
  const title = files.map((file) => basename(file)).join(" ") || "standard input";
  const inputs = files.concat(flags.plan ?? []);
  return runSession(flags, { title, inputs, isReplay: true, staysUp: true }, ({ onWarning }) => {
    if (files.length === 0 && isatty(0)) throw new InputError("give a log file, or pipe one in");
    if (files.some((file) => isSameFile(file, record ?? "")))
      throw new InputError("--record names a file that is being replayed");
    const plan = flags.plan === undefined ? undefined : readPlan(flags.plan);
    const options = { ...reportOptions(flags), format, only, speed, plan, signal: interruption(), onWarning };
    const needsOnlyLast = output === "json" && [record, serve, publish].every((it) => it === undefined);
    return replayPaths(files.length > 0 ? files : ["-"], options, needsOnlyLast);
  });
});

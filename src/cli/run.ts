import { constants } from "node:os";
import type { Command } from "commander";
import type { Exit } from "../io/child.js";
import type { Terminal } from "../io/terminal.js";
import { titleOf } from "../kube/redact.js";
import { readPlan } from "../sources/replay/files.js";
import { type ReportFlags, withReportFlags } from "./options.js";
import { Session } from "./session.js";
import { signals } from "./signals.js";

export function addRun(program: Command, terminal: Terminal): void {
  const command = program
    .command("run")
    .description("run an applier, and report on it")
    .usage("[options] -- <command...>")
    .argument("<command...>", "kpt, kubectl, or any program that prints a known format; no shell is involved")
    .option("--plan <path>", "a dry run's log, a file of manifests or a package folder")
    .option("--no-plan", "skip kpt's dry run, or the reading of kubectl's files")
    .passThroughOptions()
    .addHelpText(
      "after",
      `
Examples:
  kube-progress run -- kpt live apply ./pkg --reconcile-timeout 10m
  kube-progress run --record run.jsonl -- kubectl apply -f app.yaml

A non-zero exit code of the command is passed on.`,
    );

  withReportFlags(command).action(async (argv: string[], flags: ReportFlags & { plan?: string | false }) => {
    const { runCommand } = await import("../sources/command/run.js");
    const plan = typeof flags.plan === "string" ? readPlan(flags.plan) : flags.plan;
    const session = await Session.open(terminal, flags, titleOf(argv));
    const ended: { exit?: Exit } = {};
    const reports = runCommand(argv, signals, {
      ...flags,
      plan,
      onWarning: session.onWarning,
      onDiagnostic: session.note,
      onPrompt: session.prompt,
      onExit: (exit) => Object.assign(ended, { exit }),
    });
    const code = await session.show(reports, { exit: () => ended.exit });
    const { exit } = ended;
    process.exitCode = exit?.signal ? 128 + constants.signals[exit.signal] : exit?.code || code;
  });
}

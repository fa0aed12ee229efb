import { constants } from "node:os";
import type { Command } from "commander";
import type { Exit } from "../io/child.js";
import type { Terminal } from "../io/terminal.js";
import { titleOf } from "../kube/redact/index.js";
import type { ObserveOptions } from "../sources/command/observing.js";
import { readPlan } from "../sources/replay/files.js";
import {
  duration,
  type JudgingFlags,
  judgingOptions,
  type ReportFlags,
  withJudgingFlags,
  withReportFlags,
} from "./options.js";
import { Session } from "./session.js";
import { signals } from "./signals.js";

interface RunFlags extends ReportFlags, JudgingFlags, Omit<ObserveOptions, "health"> {
  plan?: string | false;
  timeout?: number;
}

export function addRun(program: Command, terminal: Terminal): void {
  const command = program
    .command("run")
    .description("run an applier, and report on it")
    .usage("[options] -- <command...>")
    .argument("<command...>", "kubectl, Helm, kpt, or a script that calls them; no shell is involved")
    .option("--plan <path>", "a dry run's log, a file of manifests or a package folder")
    .option("--no-plan", "list objects only as they are met")
    .optionsGroup("Asking the cluster:")
    .option("--wait", "after the command, wait until what it applied is ready and what it deleted is gone")
    .option(
      "--timeout <time>",
      "stop the command and fail after this long; 0 for never (default: 10m with --wait)",
      duration,
    )
    .option("--fail-fast", "the same, as soon as waiting longer cannot help")
    .option("--observe", "find causes for a script too")
    .option("--no-intercept", "put no stand-ins for kubectl, oc, Helm and kpt on a script's PATH")
    .option("--no-observe", "do not connect to the cluster")
    .option("-n, --namespace <name>", "for commands that no stand-in sees: the namespace that they use")
    .option("--context <name>", "for those: their context")
    .option("--kubeconfig <file>", "for those: their kubeconfig")
    .passThroughOptions()
    .addHelpText(
      "after",
      `
Examples:
  kube-progress run --wait --fail-fast -- kubectl apply -f app.yaml
  kube-progress run --wait --fail-fast -- ./deploy.sh
  kube-progress run -- kpt live apply ./pkg --reconcile-timeout 10m
  kube-progress run --record run.jsonl -- kubectl apply -f app.yaml

A non-zero exit code of the command is passed on, except with --wait, --timeout or --fail-fast.`,
    );

  withReportFlags(withJudgingFlags(command)).action(async (argv: string[], flags: RunFlags) => {
    const { runCommand } = await import("../sources/command/run.js");
    const session = await Session.open(terminal, flags, titleOf(argv));
    const plan = await session.prepare(() => (typeof flags.plan === "string" ? readPlan(flags.plan) : flags.plan));
    const { settleMs, health } = await session.prepare(() => judgingOptions(flags));
    const ended: { exit?: Exit } = {};
    const reports = runCommand(argv, signals, {
      ...flags,
      plan,
      settleMs,
      health,
      timeoutMs: flags.timeout,
      onWarning: session.onWarning,
      onDiagnostic: session.note,
      onPrompt: session.prompt,
      onExit: (exit) => Object.assign(ended, { exit }),
    });
    const code = await session.show(reports, { exit: () => ended.exit && { ...ended.exit, waited: !!flags.wait } });
    const exit = flags.wait || flags.timeout || flags.failFast ? undefined : ended.exit;
    process.exitCode = exit?.signal ? 128 + constants.signals[exit.signal] : exit?.code || code;
  });
}

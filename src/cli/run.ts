import { constants } from "node:os";
import type { Command } from "commander";
import { tap } from "rxjs";
import { withRun } from "../engine/live-run.js";
import type { Exit } from "../io/child.js";
import type { Terminal } from "../io/terminal.js";
import { titleOf } from "../kube/redact/index.js";
import type { RunOptions } from "../sources/command/options.js";
import type { Screen } from "../sources/command/showing.js";
import { readPlan } from "../sources/replay/files.js";
import { type JudgingFlags, judgingOptions, withJudgingFlags, withReportFlags } from "./options.js";
import { Session } from "./session.js";
import { commandSignals, dieOf, nohup } from "./signals.js";
import { duration } from "./values.js";

interface RunFlags extends JudgingFlags, Pick<RunOptions, "observe" | "intercept"> {
  plan?: string | false;
}

export function addRun(program: Command, terminal: Terminal): void {
  const command = program
    .command("run")
    .description("run a deploy, and wait until it is live")
    .usage("[options] -- <command...>")
    .argument("<command...>", "kubectl, Helm, kpt, or a script that calls them; no shell is involved")
    .option("--plan <path>", "a dry run's log, a file of manifests or a package folder")
    .option("--no-plan", "list objects only as they are met")
    .optionsGroup("Asking the cluster:")
    .option("--wait", "after the command, wait until what it applied is live and what it deleted is gone (the default)")
    .option("--no-wait", "end with the command, and leave readiness unchecked")
    .option(
      "--timeout <time>",
      "stop the command and fail after this long; 0 for never (default: 10m for our own wait only)",
      duration,
    )
    .option("--fail-fast", "interrupt a call that waits for an object which is past help")
    .option("--no-fail-fast", "go on with our own wait too, although an object is past help")
    .option("--observe", "ask the cluster (the default)")
    .option("--no-observe", "never connect to the cluster, and so do not wait")
    .option("--no-intercept", "put no stand-ins for kubectl, oc, Helm and kpt on a script's PATH")
    .option("-n, --namespace <name>", "for commands that no stand-in sees: the namespace that they use")
    .option("--context <name>", "for those: their context. It is not passed on")
    .option("--kubeconfig <file>", "for those: their kubeconfig. It is not passed on")
    .passThroughOptions()
    .addHelpText(
      "after",
      `
Examples:
  kube-progress run -- ./deploy.sh
  kube-progress run -- kubectl apply -f app.yaml
  kube-progress run --fail-fast --logs -- helm upgrade --install shop ./chart --wait
  kube-progress run --record run.jsonl -- kpt live apply ./pkg

The exit code is the outcome's. With --no-wait or --no-observe, a non-zero code of the command is passed on.`,
    );

  withReportFlags(withJudgingFlags(command)).action(async (argv: string[], flags: RunFlags) => {
    const { runCommand } = await import("../sources/command/run.js");
    const keepsStdout = flags.output === "auto";
    terminal.lend(keepsStdout);
    const session = await Session.open(terminal, flags, { title: titleOf(argv), words: argv });
    const plan = await session.prepare(() => (typeof flags.plan === "string" ? readPlan(flags.plan) : flags.plan));
    const judging = await session.prepare(() => judgingOptions(flags));
    const { observe, intercept } = flags;
    const waited = flags.wait ?? observe !== false;
    const ended: { exit?: Exit; signal?: NodeJS.Signals } = {};
    const onExit = (exit: Exit): void => {
      ended.exit = exit;
      terminal.takeBack();
    };
    // A command that catches the signal has dealt with it, and a shell that runs it bare would go on.
    const signals = commandSignals.pipe(
      tap((signal) => Object.assign(ended, { signal, ...(ended.exit && { exit: { code: null, signal } }) })),
    );
    const options = { ...judging, plan, observe, intercept, onWarning: session.onWarning, onExit };
    const reports = runCommand(argv, options, { signals, nohup, screen: screenOn(terminal, keepsStdout) });
    const code = await session.show(reports.pipe(withRun(session.run, session.run)), {
      exit: () => ended.exit && { ...ended.exit, waited },
    });
    const { exit, signal } = ended;
    const own = waited || flags.timeout || flags.failFast ? undefined : exit;
    process.exitCode = own?.signal ? 128 + constants.signals[own.signal] : own?.code || code;
    if (signal && signal === exit?.signal && signal !== "SIGQUIT") dieOf(signal);
  });
}

function screenOn(terminal: Terminal, keepsStdout: boolean): Screen {
  return {
    stdout: keepsStdout ? (bytes) => terminal.pass(1, bytes) : undefined,
    stderr: (bytes) => terminal.pass(2, bytes),
    congestion: () => terminal.congestion(),
    afterwards: { stdout: keepsStdout ? 1 : 2, stderr: 2 },
  };
}

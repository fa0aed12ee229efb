import { constants } from "node:os";
import { Command } from "@commander-js/extra-typings";
import { filter, tap } from "rxjs";
import { withRun } from "../engine/live-run.js";
import type { Exit } from "../io/child.js";
import { titleOf } from "../kube/redact/index.js";
import type { Screen } from "../sources/command/showing.js";
import { readPlan } from "../sources/replay/files.js";
import { terminal } from "./display.js";
import { duration, judgingFlags, judgingOptions, LIVE_FLAGS, withFlags } from "./options.js";
import { runSession } from "./session.js";
import { nohup, signals } from "./signals.js";

const EXAMPLES = `
Examples:
  kube-progress run -- ./deploy.sh
  kube-progress run -- kubectl apply -f app.yaml
  kube-progress run --fail-fast --logs -- helm upgrade --install shop ./chart --wait
  kube-progress run --record run.jsonl -- kpt live apply ./pkg

The exit code is the outcome's. With --no-wait or --no-observe, a non-zero code of the command is passed on.`;

export const command = new Command("run")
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
  .addHelpText("after", EXAMPLES);

withFlags(withFlags(command, judgingFlags()), LIVE_FLAGS).action(async (words, flags) => {
  const keepsStdout = flags.output === "auto";
  terminal.lend(keepsStdout);
  const screen: Screen = {
    stdout: keepsStdout ? (bytes) => terminal.pass(1, bytes) : undefined,
    stderr: (bytes) => terminal.pass(2, bytes),
    congestion: () => terminal.congestion(),
    afterwards: { stdout: keepsStdout ? 1 : 2, stderr: 2 },
  };
  const { observe, intercept } = flags;
  const waited = flags.wait ?? observe !== false;
  const ended: { exit?: Exit; signal?: NodeJS.Signals } = {};
  const onExit = (exit: Exit): void => {
    ended.exit = exit;
    terminal.takeBack();
  };
  const stops = signals.pipe(
    filter((signal) => signal !== "SIGHUP" || !nohup),
    // A command that catches the signal has dealt with it, and a shell that runs it bare would go on.
    tap((signal) => Object.assign(ended, { signal, ...(ended.exit && { exit: { code: null, signal } }) })),
  );
  const wrapped = { words, exit: () => ended.exit && { code: ended.exit.code, waited } };
  const job = { title: titleOf(words), inputs: flags.plan ? [flags.plan] : [], wrapped };
  await runSession(flags, job, async ({ onWarning }, run) => {
    const { runCommand } = await import("../sources/command/run.js");
    const plan = typeof flags.plan === "string" ? readPlan(flags.plan) : flags.plan;
    const options = { ...(await judgingOptions(flags)), plan, observe, intercept, onWarning, onExit };
    return runCommand(words, options, { signals: stops, nohup, screen }).pipe(withRun(run, run));
  });
  const { exit, signal } = ended;
  const own = waited || flags.timeout || flags.failFast ? undefined : exit;
  process.exitCode = own?.signal ? 128 + constants.signals[own.signal] : own?.code || process.exitCode;
  // This process dies of the signal too, once its output is written. A shell stops its own loop only if it sees that.
  if (signal && signal === exit?.signal && signal !== "SIGQUIT")
    process.on("exit", () => process.removeAllListeners(signal).kill(process.pid, signal));
});

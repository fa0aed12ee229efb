import { Command, CommanderError } from "commander";
import { version } from "../../package.json";
import { printable } from "../core/text.js";
import { messageOf } from "../core/warning.js";
import { Terminal } from "../io/terminal.js";
import { DEFAULT_PORT, flagOf } from "./options.js";
import { addReplay } from "./replay.js";
import { leaveUsageError } from "./results.js";
import { addRun } from "./run.js";
import { addServe } from "./serve.js";
import { USAGE_ERROR } from "./session.js";
import { addStatus } from "./status.js";
import { addWatch } from "./watch.js";

const terminal = new Terminal();
const program = new Command("kube-progress")
  .description("Progress reports and a verdict for Kubernetes rollouts.")
  .version(version)
  .enablePositionalOptions()
  .exitOverride()
  // A mistyped flag is quoted back, and may hold a broker's password.
  .configureOutput({ outputError: (text, write) => write(text.replace(/:\/\/\S*@/g, "://…@")) })
  .addHelpText("afterAll", "\nExit codes: 0 Succeeded, 1 Failed, 2 wrong usage or unreadable input, 3 Incomplete.");
addRun(program, terminal);
addStatus(program, terminal);
addReplay(program, terminal);
addWatch(program, terminal);
addServe(program, terminal);

// In `replay --serve ci.log`, the file is not a port.
const args = process.argv
  .slice(2)
  .map((arg, i, all) =>
    all[0] === "replay" && arg === "--serve" && !/^\d+$/.test(all[i + 1] ?? "") ? `--serve=${DEFAULT_PORT}` : arg,
  );

program.parseAsync(args, { from: "user" }).catch(async (error: unknown) => {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : USAGE_ERROR;
  if (error instanceof CommanderError) {
    if (error.exitCode !== 0) await leaveUsageError(program, args);
    return;
  }
  const message = messageOf(error).replace(/\(limit: (\w+)\)$/, (_, option) => `(raise it with ${flagOf(option)})`);
  terminal.err(`kube-progress: ${printable(message)}`);
});

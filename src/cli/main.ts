import { Command, CommanderError } from "@commander-js/extra-typings";
import { version } from "../../package.json";
import { printable } from "../core/text.js";
import { messageOf } from "../core/warning.js";
import { DEFAULT_PORT } from "./options.js";
import { addReplay } from "./replay.js";
import { leaveUsageError } from "./results.js";
import { addRun } from "./run.js";
import { addServe } from "./serve.js";
import { addStatus } from "./status.js";
import { terminal } from "./terminal.js";
import { addWatch } from "./watch.js";

const USAGE_ERROR = 2;

const program = new Command("kube-progress")
  .description("Progress reports and a verdict for Kubernetes rollouts.")
  .version(version)
  .enablePositionalOptions()
  .exitOverride()
  // A mistyped flag is quoted back, and may hold a broker's password.
  .configureOutput({ outputError: (text, write) => write(text.replace(/:\/\/\S*@/g, "://…@")) })
  .addHelpText("afterAll", "\nExit codes: 0 Succeeded, 1 Failed, 2 wrong usage or unreadable input, 3 Incomplete.");
for (const add of [addRun, addStatus, addReplay, addWatch, addServe]) add(program);

// In `replay --serve ci.log`, the file is not a port.
const words = process.argv.slice(2);
const lacksPort = (i: number): boolean => words[0] === "replay" && !/^\d+$/.test(words[i + 1] ?? "");
const args = words.map((word, i) => (word === "--serve" && lacksPort(i) ? `--serve=${DEFAULT_PORT}` : word));

program.parseAsync(args, { from: "user" }).catch(async (error: unknown) => {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : USAGE_ERROR;
  if (!(error instanceof CommanderError)) terminal.err(`kube-progress: ${printable(withFlag(messageOf(error)))}`);
  else if (error.exitCode !== 0) await leaveUsageError(program, args);
});

/** An error about a limit names the library's option, which means nothing on a command line. */
function withFlag(message: string): string {
  const flagOf = (option: string): string => `--${option.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
  return message.replace(/\(limit: (\w+)\)$/, (_, option) => `(raise it with ${flagOf(option)})`);
}

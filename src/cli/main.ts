import { Command, CommanderError } from "@commander-js/extra-typings";
import { version } from "../../package.json";
import { printable } from "../core/text.js";
import { messageOf } from "../core/warning.js";
import { terminal } from "./display.js";
import { DEFAULT_PORT } from "./options.js";
import { leaveUsageError } from "./results.js";

const USAGE_ERROR = 2;
const COMMANDS = Object.entries({
  run: () => import("./run.js"),
  status: () => import("./status.js"),
  replay: () => import("./replay.js"),
  watch: () => import("./watch.js"),
  serve: () => import("./serve.js"),
});

const program = new Command("kube-progress")
  .description("Progress reports and a verdict for Kubernetes rollouts.")
  .version(version)
  .enablePositionalOptions()
  .exitOverride()
  // A mistyped flag is quoted back, and may hold a broker's password.
  .configureOutput({ outputError: (text, write) => write(text.replace(/:\/\/\S*@/g, "://…@")) })
  .addHelpText("afterAll", "\nExit codes: 0 Succeeded, 1 Failed, 2 wrong usage or unreadable input, 3 Incomplete.");

// In `replay --serve ci.log`, the file is not a port.
const words = process.argv.slice(2);
const lacksPort = (i: number): boolean => words[0] === "replay" && !/^\d+$/.test(words[i + 1] ?? "");
const args = words.map((word, i) => (word === "--serve" && lacksPort(i) ? `--serve=${DEFAULT_PORT}` : word));

async function main(): Promise<void> {
  // A command that is named is the only one to be loaded.
  const named = COMMANDS.filter(([name]) => name === args[0]);
  for (const [, load] of named.length > 0 ? named : COMMANDS) {
    const { command } = await load();
    for (const it of [command, ...command.commands]) it.copyInheritedSettings(program);
    program.addCommand(command);
  }
  await program.parseAsync(args, { from: "user" });
}

main().catch(async (error: unknown) => {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : USAGE_ERROR;
  if (error instanceof CommanderError) return error.exitCode === 0 ? undefined : leaveUsageError(program, args);
  // An error about a limit names the library's option, which means nothing on a command line.
  const flagOf = (option: string): string => `--${option.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
  const message = messageOf(error).replace(/\(limit: (\w+)\)$/, (_, option) => `(raise it with ${flagOf(option)})`);
  terminal.err(`kube-progress: ${printable(message)}`);
});

import { CONNECTION_FLAGS, flagSet, scopeIn } from "../contract/arguments.js";
import type { Syntax } from "../contract/command-line.js";

/** kpt's subcommands. An operand before the first of them is the value of a flag that is not known here. */
const COMMANDS = new Set(["alpha", "fn", "pkg", "live", "apply", "destroy", "init", "migrate", "status"]);

export const syntax: Syntax = {
  programs: ["kpt"],
  commands: ["live"],
  valued: flagSet(
    CONNECTION_FLAGS,
    "--output --reconcile-timeout --prune-timeout --poll-period --inventory-policy --status-policy --prune-propagation-policy --field-manager",
  ),

  read(args) {
    const [group = "", command = ""] = args.operands.filter((it) => COMMANDS.has(it));
    const verb = group === "live" ? command : `${group} ${command}`;
    const operands = args.operands.slice(args.operands.indexOf(command) + 1);
    const folder = operands[0] ?? ".";
    return {
      verb,
      operands,
      acts: verb === "apply" || verb === "destroy",
      dryRun: args.isOn("--dry-run"),
      scope: { ...scopeIn(args), package: folder },
      files: [folder],
      subjects: [],
    };
  },

  // Old kpt says "created" just as kubectl does.
  canPrint: ({ tool }, event, writer) => writer === tool || (!("verb" in event && event.verb) && event.type !== "wait"),
};

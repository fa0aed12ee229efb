import { CONNECTION_FLAGS, type Syntax, scopeIn, wordSet } from "../contract/command-line.js";
import type { Tool } from "../contract/tool.js";
import { kptJson } from "./json.js";
import { kptTable } from "./table.js";
import { kptText } from "./text.js";

/** kpt's subcommands. An operand before the first of them is the value of a flag that is not known here. */
const COMMANDS = new Set(["alpha", "fn", "pkg", "live", "apply", "destroy", "init", "migrate", "status"]);

const syntax: Syntax = {
  programs: ["kpt"],
  commands: ["live"],
  valued: wordSet(
    CONNECTION_FLAGS,
    "--output --reconcile-timeout --prune-timeout --poll-period --inventory-policy --status-policy --prune-propagation-policy --field-manager",
  ),

  read(args) {
    const [group = "", command = ""] = args.operands.filter((it) => COMMANDS.has(it));
    const verb = group === "live" ? command : `${group} ${command}`;
    const operands = args.operands.slice(args.operands.indexOf(command) + 1);
    const folder = operands[0] ?? ".";
    const scope = { ...scopeIn(args), package: folder };
    const acts = verb === "apply" || verb === "destroy";
    return { verb, operands, acts, dryRun: args.isOn("--dry-run"), scope, files: [folder], subjects: [] };
  },

  // Old kpt says "created" just as kubectl does.
  canPrint: ({ tool }, event, writer) => writer === tool || (!("verb" in event && event.verb) && event.type !== "wait"),
};

/** From v1.0.0-beta.16 on, its events are those of cli-utils. */
export const kpt: Tool = {
  name: "kpt",
  dialects: { "kpt-json": kptJson, "kpt-text": kptText, "kpt-table": kptTable },
  producers: {
    "old-kpt": {
      tool: "kpt",
      marksGroups: false,
      endMarker: "totals",
      silentWaits: true,
      keepsSharedLines: true,
      waitFailureCode: 3,
    },
  },
  syntax,
};

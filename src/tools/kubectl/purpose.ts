import type { CommandLine } from "../contract/command-line.js";
import type { Purpose } from "../contract/driver.js";
import { HARMLESS } from "./syntax.js";

const PURPOSES: [verbs: RegExp, purpose: Purpose][] = [
  [/^(?:wait|rollout status)$/, "waits"],
  [/^delete$/, "removes"],
  [/^(?:scale|rollout restart)$/, "nudges"],
  [/^(?:label|annotate)$/, "marks"],
  [/^(?:create|expose|autoscale|run)$/, "creates"],
  [/^(?:patch|edit|set \w+)$/, "amends"],
];
/** kubectl's own commands that act in some of their forms. A command that is neither among them nor harmless is a plugin's. */
const OWN =
  /^(?:apply|create|replace|delete|patch|edit|scale|autoscale|label|annotate|expose|run|wait|set|rollout|auth)$/;

export function purposeOf({ verb, args, acts, dryRun, awaits }: CommandLine): Purpose | undefined {
  const [first] = args.operands;
  if (!first || HARMLESS.includes(first)) return undefined;
  if (!OWN.test(first) || args.get("--raw") !== undefined) return "unknown";
  if (!acts) return undefined;
  if (dryRun) return "rehearses";
  if (awaits === "failure") return "awaits-failure";
  if (verb === "run" && (args.isOn("-i", "--stdin") || args.isOn("--attach"))) return "attaches";
  return PURPOSES.find(([verbs]) => verbs.test(verb))?.[1] ?? "deploys";
}

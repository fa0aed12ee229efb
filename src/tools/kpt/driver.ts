import { basename } from "node:path";

/** How to run a `kpt live apply` or `destroy` so that it tells all that it can. */
export interface KptInvocation {
  command: string[];
  /** A dry run that would show its plan, unless it is one itself or has its package on standard input. */
  rehearsal: string[] | undefined;
  dryRun: boolean;
  destroy: boolean;
}

/** Flags may come between these, and their values are hard to tell from commands. */
const COMMANDS = new Set(["alpha", "fn", "pkg", "live", "apply", "destroy", "init", "migrate", "status"]);

export function asKptInvocation(command: readonly string[]): KptInvocation | undefined {
  const [program = "", ...args] = command;
  const [group, verb] = args.filter((arg) => COMMANDS.has(arg));
  if (basename(program, ".exe") !== "kpt" || group !== "live" || (verb !== "apply" && verb !== "destroy"))
    return undefined;

  // The last of a repeated flag wins, and none counts after `--`.
  const end = command.includes("--") ? command.indexOf("--") : command.length;
  const withFlags = (...flags: string[]): string[] => command.toSpliced(end, 0, "--output=json", ...flags);
  const dryRunFlag = args.findLast((arg) => /^--dry-run(?:=|$)/.test(arg));
  const dryRun = dryRunFlag !== undefined && !/=(?:false|f|0)$/i.test(dryRunFlag);
  return {
    command: withFlags("--show-status-events"),
    rehearsal: dryRun || args.includes("-") ? undefined : withFlags("--dry-run"),
    dryRun,
    destroy: verb === "destroy",
  };
}

import { readCommandLine } from "../../../tools/index.js";
import { withoutLaunchers } from "../script/echo.js";
import type { SimpleCommand } from "../script/shell.js";

/**
 * What a command is for. `works`: it is not known to be harmless. `shows`: it only reads, and prints another
 * program's output, such as a log.
 */
export type Purpose = "deploys" | "works" | "shows" | "reads";

/** The verbs by which most programs only read: `kubectl get`, `flux logs`, `argocd app list`. */
const SHOWING = /^(?:logs?|describe|events)$/;
const READING = /^(?:get|list|ls|show|diff|history|version|top|output)$/;
/** Another program's `status` often waits, and fails if the deploy did. An applier's does not. */
const APPLIER_READING = /^(?:status|cluster-info|api-\w{1,16}|auth|config|explain)\b/;
const VIEWERS = /^(?:stern|kubetail|journalctl|dmesg)$/;
const FILTERS = /^(?:cat|tail|head|less|e?grep|jq|yq|sed|awk|sort|cut|tr|wc|column)$/;
const FILE = /^[\w.~/-]{0,512}(?:\w\.\w{2,5}|\w\/[\w.-]{1,256})$/;

/** The purpose of an echoed line. Undefined if it only passes on the output of a pipe. */
export function purposeOf(commands: readonly SimpleCommand[]): Purpose | undefined {
  const purposes = commands.map(({ words }) => purposeOfCommand(withoutLaunchers(words).words));
  return (["deploys", "works", "shows", "reads"] as const).find((it) => purposes.includes(it));
}

function purposeOfCommand(words: readonly string[]): Purpose | undefined {
  const [program = "", ...args] = words;
  if (program === "tee" || program === "ts") return undefined;
  if (FILTERS.test(program)) return args.some((it) => FILE.test(it)) ? "shows" : undefined;
  const line = readCommandLine(words);
  if (line?.acts) return "deploys";
  // A script's own `echo log…` or `./deploy.sh get` is no read.
  const verbs = line ? [line.verb] : /^echo$|\.\w{2}$/.test(program) ? [] : args.slice(0, 2);
  if (VIEWERS.test(program) || verbs.some((it) => SHOWING.test(it))) return "shows";
  return verbs.some((it) => READING.test(it)) || APPLIER_READING.test(line?.verb ?? "") ? "reads" : "works";
}

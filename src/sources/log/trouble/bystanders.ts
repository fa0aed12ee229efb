import type { Entry } from "../../../io/log/prefix.js";
import { readCommandLine } from "../../../tools/index.js";
import { type Echo, withoutLaunchers } from "../script/echo.js";
import { withoutLevel } from "./forms.js";
import { columnOf } from "./trouble.js";

/**
 * What a command is for. `works`: it is not known to be harmless. `shows`: it only reads, and prints another
 * program's output, such as a log.
 */
const PURPOSES = ["deploys", "works", "shows", "reads"] as const;
type Purpose = (typeof PURPOSES)[number];
type Read = "shows" | "reads";

/** The verbs by which most programs only read: `kubectl get`, `flux logs`, `argocd app list`. */
const SHOWING = /^(?:logs?|describe|events)$/;
const READING = /^(?:get|list|ls|show|diff|history|version|top|output)$/;
/** Another program's `status` often waits, and fails if the deploy did. An applier's does not. */
const APPLIER_READING = /^(?:status|cluster-info|api-\w{1,16}|auth|config|explain)\b/;
const VIEWERS = /^(?:stern|kubetail|journalctl|dmesg)$/;
const FILTERS = /^(?:cat|tail|head|less|e?grep|jq|yq|sed|awk|sort|cut|tr|wc|column)$/;
const FILE = /^[\w.~/-]{0,512}(?:\w\.\w{2,5}|\w\/[\w.-]{1,256})$/;
/** After these, Skaffold shows the pods' logs, and Helm the chart's advice. */
export const SHOWN_TEXT = /^(?:Press Ctrl\+C to exit|NOTES:)$/;

/** Knows the lines that say nothing of the deploy: another container's, a chart's advice, and what a read printed. */
export class Bystanders {
  /** Where the applier last worked. Undefined until it has, and after a failure of its own, which says enough. */
  applierOrigin: string | undefined;
  /** Why the errors of the command that is running do not count, if a trace shows that. */
  running: Read | "tolerated" | undefined;
  /** In a script that is listed before it runs, a read that comes after the applier's commands. */
  listed: Read | undefined;
  /** The column of Helm's `NOTES:`. What is indented under it has made-up commands and errors. */
  #notesColumn: number | undefined;

  noteWork({ origin }: Entry): void {
    this.applierOrigin = origin === undefined ? "" : withoutLevel(origin);
    this.running = this.#notesColumn = undefined;
  }

  /** Returns the purpose of the echoed line, or nothing if it only passes on the output of a pipe. */
  noteEcho({ commands, style }: Echo): Purpose | undefined {
    const purposes = commands.map(({ words }) => purposeOf(withoutLaunchers(words).words));
    const purpose = PURPOSES.find((it) => purposes.includes(it));
    if (!purpose) return undefined;
    const read = purpose === "shows" || purpose === "reads" ? purpose : undefined;
    this.running = this.#notesColumn = undefined;
    if (style !== "listed" || purpose === "deploys") this.listed = undefined;
    if (style === "traced") this.running = commands.every((it) => it.tolerated) ? "tolerated" : read;
    else if (this.listed !== "shows") this.listed = read ?? this.listed;
    return purpose;
  }

  noteLine(entry: Entry): void {
    if (entry.text === "NOTES:") this.#notesColumn = columnOf(entry);
    else if (SHOWN_TEXT.test(entry.text)) this.running = "shows";
  }

  printed(entry: Entry): boolean {
    const isRead = (this.running ?? this.listed) === "shows" || this.running === "reads";
    return isRead || this.isForeign(entry) || this.isInNotes(entry);
  }

  /** Whether a line is from neither what runs the applier, such as Terraform, nor a program beside it with a `[tag]`. */
  isForeign({ origin }: Entry): boolean {
    const [from, own] = [withoutLevel(origin), this.applierOrigin];
    if (own === undefined || isWithin(own, from)) return false;
    // `kubectl logs --prefix` writes `[pod/web/app]`.
    return !isWithin(from, own) || from.includes("/", own.length);
  }

  isInNotes(entry: Entry): boolean {
    return this.#notesColumn !== undefined && columnOf(entry) > this.#notesColumn;
  }
}

function isWithin(origin: string, outer: string): boolean {
  return outer === "" || `${origin}\t`.startsWith(`${outer}\t`);
}

function purposeOf(words: readonly string[]): Purpose | undefined {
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

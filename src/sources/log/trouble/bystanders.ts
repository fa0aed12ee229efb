/** Says where in a job its log stands, and so which lines are beside the deploy. */
import { anyOf } from "../../../core/text.js";
import { columnOf, type Entry } from "../../../io/log/prefix.js";
import { readCommandLine } from "../../../tools/index.js";
import { type Echo, withoutLaunchers } from "../script/echo.js";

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

/** The program, container or step that an origin names, without a level such as `[INFO]`. */
function withoutLevel(origin = ""): string {
  return origin.replace(/(?:^|\t)(?:debug|info|warn(?:ing)?|error|fatal|fail|failed|ok|pass|success)$/i, "");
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

/** Printed where a step fails, by GitHub Actions and Azure Pipelines. */
const STEP_FAILURE =
  /^(?:Error: )?Process completed with exit code \d|^(?:Bash|Script|PowerShell) (?:exited|failed) with (?:exit )?code/;
/** Printed once the job has tidied up, by GitLab, Jenkins and Cloud Build. */
const JOB_FAILURE = /^ERROR: (?:Job failed|script returned exit code|build step \d)|^Finished: (?:FAILURE|ABORTED)$/;
export const CI_FAILURE: RegExp = anyOf([STEP_FAILURE, JOB_FAILURE]);

/** As good as an exit code of 0: the closing lines of a job, of Terraform, or of an Ansible play. */
export const ALL_WELL =
  /^(?:Job succeeded$|(?:Saving cache|Uploading artifacts) for successful job$|Finished: SUCCESS$|(?:Apply|Destroy) complete! |\S{1,253} {1,64}: ok=\d{1,9} {1,8}changed=\d{1,9} {1,8}unreachable=0 {1,8}failed=0 )/;

/** These systems mark every failure, so a step that ends without such a mark has passed. */
const MARKED_END =
  /^(?:##\[group\]Run |##\[section\](?:Starting|Finishing): |Post job cleanup\.$|Cleaning up orphan processes$)/;
/** The same steps as their web pages show them, and Cloud Build's. GitHub names a step's shell after its script. */
const SHELL = /^shell: .{1,256} \{0\}/;
const NEXT_STEP = /^(?:Run [\w./-]{1,256}@[\w.-]{1,64}$|Finishing: \S|Starting Step #\d)/;
const TIDYING =
  /^(?:Running after_script$|(?:Saving cache|Uploading artifacts) for |\{ \(Declarative: Post Actions\)$)/;
const JENKINS_STAGE = /^\{ \(.{1,256}\)$/;
const SKIPPED_STAGE = /^Stage ".{1,256}" skipped due to /;
export const STEP_LINE: RegExp = anyOf([MARKED_END, SHELL, NEXT_STEP, TIDYING, JENKINS_STAGE, SKIPPED_STAGE]);

/** Whether a line shows that the commands which were echoed before it have ended. */
export function endsStep(text: string): boolean {
  return STEP_LINE.test(text) && !SHELL.test(text);
}

/** Follows a CI job from the step in which the applier last worked. */
export class CiSteps {
  /** Whether the CI system has marked that step as failed. */
  hasFailed = false;
  /** How many steps have run since that one. */
  #later = 0;
  /** Whether the job is tidying up, as it does after a failure too. */
  #tidying = false;
  #onlyEchoed = false;

  /** The applier has been called or is at work, so this step is its own. */
  begin(sign: "echoed" | "worked"): void {
    this.#onlyEchoed = sign === "echoed";
    [this.#later, this.#tidying, this.hasFailed] = [0, false, false];
  }

  /** Whether a line is of the applier's own step, or tells of it. */
  isOwn(text: string): boolean {
    return this.#later === 0 && (!this.#tidying || JOB_FAILURE.test(text));
  }

  /** To be told of each error of the applier's step. */
  noteError({ raw, text }: Entry): void {
    this.hasFailed ||= raw.includes("##[error]") || CI_FAILURE.test(text);
  }

  /** Returns whether the line shows that the applier's step has passed. */
  note({ text }: Entry): boolean {
    if (!STEP_LINE.test(text) || (this.#onlyEchoed && SHELL.test(text))) return false;
    const passed = MARKED_END.test(text) && this.#later === 0 && !this.hasFailed;
    if (TIDYING.test(text)) this.#tidying = true;
    else if (SKIPPED_STAGE.test(text)) this.#later = Math.max(0, this.#later - 1);
    else this.#later++;
    return passed;
  }
}

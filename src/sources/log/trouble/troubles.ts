import type { Entry } from "../../../io/log/prefix.js";
import type { Echo } from "../script/echo.js";
import { ALL_WELL, CI_FAILURE, CiSteps, STEP_LINE } from "./ci-steps.js";
import {
  announcesRetry,
  EXIT_STATUS,
  FAILED_CHECK,
  FORM_CUES,
  IGNORED,
  isNoError,
  isPass,
  isSameCheck,
  TAILING,
  TRACEBACK,
  troubleIn,
  withoutLevel,
} from "./forms.js";
import { purposeOf } from "./purpose.js";
import { FIXED_SENTENCES, introducesQuotation, OUTPUT_HEADING, saysFailure } from "./sentences.js";
import { columnOf, Trouble } from "./trouble.js";

const MAX_HELD = 50;
const MAX_QUOTED = 4;
const MAX_ASIDES = 5;
/** How far before an error that only follows from others they may begin. */
const CAUSE_REACH = 30;
/** The errors that an applier's own read can have. */
const OF_READ = /^(?:error: |Error from server)/;

const WARNING_LEVEL = /(?:^|\t)(?:warn(?:ing)?|debug)$/i;
const NOTES = /^NOTES:$/;
/** The lines that matter while it is idle. */
export const TROUBLE_CUES: readonly RegExp[] = [
  ...FORM_CUES,
  FIXED_SENTENCES,
  OUTPUT_HEADING,
  STEP_LINE,
  TAILING,
  NOTES,
];

export interface TroubleListener {
  /** An error that does not count against the deploy. */
  onAside(trouble: Trouble): void;
  /** The log has shown that this one did no harm. */
  onHarmless(trouble: Trouble): void;
}

/**
 * Holds other programs' errors since the applier's last work. A saved log has no exit code, so if it ends with one still
 * held, the deploy may have died there. docs/inputs.md has the rules.
 */
export class Troubles {
  #held: Trouble[] = [];
  /** The latest, held or not, which may go on over the next lines. */
  #latest: Trouble | undefined;
  /** The error that quotes the applier's lines, if they come next. They do not show that the script went on. */
  #quoting: Trouble | undefined;
  /** Whether the applier has printed an error since its last work. */
  #applierErred = false;
  readonly #steps = new CiSteps();
  /** Where the applier last worked. Undefined until it has, and after a failure of its own, which says enough. */
  #origin: string | undefined;
  /** The latest echo. */
  #command: string | undefined;
  /** If that came just before its command ran: why the command's errors do not count, and whether it has had one. */
  #excuse: "shows" | "reads" | "tolerated" | undefined;
  #erred = false;
  /** In a script that is listed before it runs, a read that comes after the applier's commands. */
  #listedRead: "shows" | "reads" | undefined;
  /**
   * The column of Helm's `NOTES:`. What is indented under it is the chart's advice, with made-up commands and
   * errors.
   */
  #notes: number | undefined;
  #asides = 0;

  constructor(private readonly listener: TroubleListener) {}

  /** Whether the log, if it ended here, would end in an error. */
  get stand(): boolean {
    return this.#origin !== undefined && this.#held.some((it) => !it.mayBeRead);
  }

  /** Whether only a line that fits one of `TROUBLE_CUES` can change anything. */
  get isIdle(): boolean {
    return !this.#latest && !this.#quoting && (this.#origin === undefined || this.#held.length === 0);
  }

  noteWork({ origin }: Entry): void {
    if (this.#held.length > 0) this.#release(this.#held.filter((it) => it !== this.#quoting));
    if (this.#quoting) this.#quoting.onlyIfLast = false;
    this.#applierErred = false;
    this.#origin = origin === undefined ? "" : withoutLevel(origin);
    this.#endLatest();
    this.#excuse = this.#notes = undefined;
    this.#erred = false;
    this.#steps.begin("worked");
  }

  noteApplierError(): void {
    this.#applierErred = true;
  }

  /** Holds a result that may be a failure, until the log shows that the script took it for a success. */
  noteAmbiguous(text: string, entry: Entry): void {
    const trouble = this.noteError(text, entry);
    if (trouble) trouble.retried = true;
  }

  noteFailure(): void {
    this.#release(this.#held);
    this.#origin = undefined;
  }

  noteEcho({ commands, style }: Echo, entry: Entry): void {
    if (this.#isInNotes(entry)) return;
    this.#noteStep(entry);
    this.#quoting = undefined;
    const command = JSON.stringify(commands);
    const purpose = purposeOf(commands);
    if (purpose === "deploys") this.#steps.begin("echoed");
    const words = commands[0]?.words.join(" ") ?? "";
    if (words === "true" || words === ":") this.#forgiveCommand();
    else if (words === "exit 0") this.#forgive(this.#held);
    if (!purpose) return;
    const read = purpose === "shows" || purpose === "reads" ? purpose : undefined;
    if (style === "traced") {
      // The command is tried again. If it fails again, it will say so.
      this.#forgive(this.#held.filter((it) => it.command === command));
      this.#excuse = commands.every((it) => it.tolerated) ? "tolerated" : read;
      this.#listedRead = undefined;
    } else {
      this.#excuse = undefined;
      if (purpose === "deploys" || style === "step") this.#listedRead = undefined;
      if (this.#listedRead !== "shows") this.#listedRead = read ?? this.#listedRead;
    }
    this.#command = command;
    this.#erred = false;
    this.#notes = undefined;
    this.#endLatest();
    if (style === "traced" && /^exit [1-9]/.test(words)) this.#noteLastWords(words, entry);
  }

  /** A line that is neither an applier's, nor an echo, nor an error in one of the appliers' forms. */
  noteLine(entry: Entry): void {
    if (this.#latest?.take(entry)) return;
    const { text, raw } = entry;
    if (OUTPUT_HEADING.test(text) && (this.#quoting ?? this.#latest)) {
      this.#quoting ??= this.#latest;
      return;
    }
    if (this.#latest?.isOpen === false) this.#endLatest();
    if (!this.#isForeign(entry)) this.#quoting = undefined;
    const said = troubleIn(entry) ?? (raw.includes("##[error]") && !text.startsWith("Warning") ? text : undefined);
    if (said !== undefined) {
      if (this.#isInNotes(entry) && !FAILED_CHECK.test(text)) return;
      const trouble = this.noteError(said, entry);
      if (trouble && this.#origin !== undefined) this.whenExcused(trouble, () => this.#tellAside(trouble));
    } else if (!entry.json && !WARNING_LEVEL.test(entry.origin ?? "") && saysFailure(text)) {
      this.#noteLastWords(text, entry);
    } else if (this.#origin === undefined) {
      this.#held = this.#held.filter((it) => !it.onlyIfLast);
    } else {
      if (TAILING.test(text)) this.#excuse = "shows";
      if (NOTES.test(text)) this.#notes = columnOf(entry);
      this.#noteStep(entry);
      if (this.#held.length > 0 && !this.#isForeign(entry)) this.#noteSequel(text);
    }
  }

  /** Holds an error that is not known to be an applier's, unless the log shows that it is beside the deploy. */
  noteError(text: string, entry: Entry): Trouble | undefined {
    if (isNoError(text)) return undefined;
    const trouble = new Trouble(text, entry, this.#command);
    this.#endLatest();
    this.#latest = trouble;
    trouble.retried = announcesRetry(text);
    if (this.#isExcused(entry)) return trouble;
    trouble.mayBeRead =
      !endsScript(entry) && (this.#listedRead === "shows" || (!!this.#listedRead && OF_READ.test(text)));
    this.#steps.noteError(entry);
    // The first errors give the cause, and the last says how it ended.
    if (this.#held.length >= MAX_HELD) this.#held.splice(this.#origin === undefined ? 0 : -1, 1);
    this.#held.push(trouble);
    if (
      !trouble.retried &&
      !TRACEBACK.test(text) &&
      introducesQuotation(text, this.#applierErred || text.startsWith("Error"))
    )
      this.#quoting = trouble;
    return trouble;
  }

  /** Calls `action` once an error is known not to be what the log ends in, which may be now. */
  whenExcused(trouble: Trouble | undefined, action: () => void): void {
    if (trouble && this.#origin !== undefined && (trouble.isOpen || this.#held.includes(trouble)))
      trouble.onExcused = action;
    else action();
  }

  /** Gives up the errors that the same command printed just before this line. */
  takeCauses({ line }: Entry): Trouble[] {
    const causes = this.#held.filter((it) => it.command === this.#command && line - it.line <= CAUSE_REACH);
    this.#held = this.#held.filter((it) => !causes.includes(it));
    return causes;
  }

  /** Gives up the errors that stand, as one line. */
  takeQuote(): string | undefined {
    this.#endLatest();
    if (!this.stand) {
      this.#release(this.#held);
      return undefined;
    }
    const quotes = [...new Set(this.#held.splice(0).map((it) => it.quote))];
    if (quotes.length > MAX_QUOTED) quotes.splice(MAX_QUOTED - 1, quotes.length - MAX_QUOTED, "…");
    return quotes.join(" | ");
  }

  /** Whether a line is another container's, or the output of a command that only reads. */
  isBeside(entry: Entry): boolean {
    return (
      (this.#excuse ?? this.#listedRead) === "shows" ||
      this.#excuse === "reads" ||
      this.#isForeign(entry) ||
      this.#isInNotes(entry)
    );
  }

  /** Whether a line is from neither what runs the applier, such as Terraform, nor a program beside it with a `[tag]`. */
  #isForeign({ origin }: Entry): boolean {
    const [from, own] = [withoutLevel(origin), this.#origin];
    if (own === undefined || isWithin(own, from)) return false;
    // `kubectl logs --prefix` writes `[pod/web/app]`.
    return !isWithin(from, own) || from.includes("/", own.length);
  }

  #isExcused(entry: Entry): boolean {
    const { text } = entry;
    if (this.#origin === undefined) return false;
    if (this.#isForeign(entry) || !this.#steps.isOwn(text)) return true;
    // The failure of a whole script is a read's doing only if that read printed an error of its own.
    if (endsScript(entry)) return this.#erred;
    this.#erred ||= this.#excuse === "reads" || (this.#excuse === "shows" && text.startsWith("Error from server"));
    return this.#excuse !== undefined;
  }

  #tellAside(trouble: Trouble): void {
    if (this.#asides++ < MAX_ASIDES) this.listener.onAside(trouble);
  }

  #endLatest(): void {
    if (this.#latest && !this.#held.includes(this.#latest)) this.#latest.excuse();
    this.#latest = undefined;
  }

  #isInNotes(entry: Entry): boolean {
    return this.#notes !== undefined && columnOf(entry) > this.#notes;
  }

  #noteStep(entry: Entry): void {
    if (this.#steps.note(entry)) this.#forgive(this.#held);
  }

  #noteLastWords(text: string, entry: Entry): void {
    const trouble = this.#isInNotes(entry) ? undefined : this.noteError(text, entry);
    if (trouble) trouble.onlyIfLast = true;
  }

  #noteSequel(text: string): void {
    this.#release(this.#held.filter((it) => it.onlyIfLast && !this.#steps.hasFailed));
    if (ALL_WELL.test(text)) this.#forgive(this.#held);
    else if (IGNORED.test(text)) this.#forgiveCommand();
    else if (this.#excuse !== "shows" && isPass(text)) this.#notePass(text);
    else if (announcesRetry(text)) for (const it of this.#held) it.retried ||= it.command === this.#command;
  }

  #notePass(text: string): void {
    const isCheck = (it: Trouble): boolean => FAILED_CHECK.test(it.headline);
    const passed = this.#held.filter((it) => isSameCheck(it.headline, text) || (it.retried && !isCheck(it)));
    const first = passed.find(isCheck);
    // A program sums its failed checks up in a last error, which goes with the last of them.
    const allPassed = first && this.#held.every((it) => !isCheck(it) || passed.includes(it));
    this.#forgive(allPassed ? this.#held.filter((it) => it.line >= first.line || passed.includes(it)) : passed);
  }

  #forgiveCommand(): void {
    this.#forgive(this.#held.filter((it) => it.command === this.#command));
  }

  #forgive(troubles: readonly Trouble[]): void {
    for (const trouble of troubles) this.listener.onHarmless(trouble);
    this.#release(troubles);
  }

  #release(troubles: readonly Trouble[]): void {
    this.#held = this.#held.filter((it) => !troubles.includes(it));
    for (const trouble of troubles) trouble.excuse();
  }
}

/** Whether a line says that the script, or the step, has failed as a whole. */
function endsScript({ text, raw }: Entry): boolean {
  return CI_FAILURE.test(text) || EXIT_STATUS.test(text) || raw.includes("##[error]");
}

function isWithin(origin: string, outer: string): boolean {
  return outer === "" || `${origin}\t`.startsWith(`${outer}\t`);
}

import type { Entry } from "../../../io/log/prefix.js";
import { cleanMessage } from "../../../kube/redact/index.js";
import type { ApplierEvent } from "../../../mapping/event.js";
import type { Echo } from "../script/echo.js";
import { ALL_WELL, Bystanders, CI_FAILURE, CiSteps, SHOWN_TEXT, STEP_LINE } from "./bystanders.js";
import * as forms from "./forms.js";
import { MAX_QUOTE_BYTES, Trouble } from "./trouble.js";

export const NOT_OURS = "an error was not taken for the deploy's";
const MAX_HELD = 50;
const MAX_QUOTED = 4;
const MAX_ASIDES = 5;
/** How far before an error that only follows from others they may begin. */
const CAUSE_REACH = 30;
/** The errors that an applier's own read can have. */
const OF_READ = /^(?:error: |Error from server)/;

/** The lines that matter while no trouble is held. */
export const TROUBLE_CUES: readonly RegExp[] = [...forms.CUES, STEP_LINE, SHOWN_TEXT];

/**
 * Holds other programs' errors since the applier's last work. A saved log has no exit code, so if it ends with one still
 * held, the deploy may have died there. docs/inputs.md has the rules.
 */
export class Troubles {
  /** Whether the applier has printed an error since its last success. Set by the reader. */
  followsApplierError = false;
  readonly bystanders: Bystanders = new Bystanders();
  #held: Trouble[] = [];
  /** The latest, held or not, which may go on over the next lines. */
  #latest: Trouble | undefined;
  /** The error that quotes the applier's lines, if they come next. They do not show that the script went on. */
  #quoting: Trouble | undefined;
  readonly #steps = new CiSteps();
  /** The latest echo, and whether it was of a read that has since printed an error. */
  #command: string | undefined;
  #readFailed = false;
  #asides = 0;

  constructor(private readonly emit: (event: ApplierEvent) => void) {}

  /** Whether the log, if it ended here, would end in an error. */
  get endsInError(): boolean {
    return this.#followsWork && this.#held.some((it) => !it.mayBeOfRead);
  }

  /** Whether only a line that fits one of `TROUBLE_CUES` can change anything. */
  get isIdle(): boolean {
    return !this.#latest && !this.#quoting && (!this.#followsWork || this.#held.length === 0);
  }

  get #followsWork(): boolean {
    return this.bystanders.applierOrigin !== undefined;
  }

  noteWork(entry: Entry): void {
    if (this.#held.length > 0) this.#release((it) => it !== this.#quoting);
    if (this.#quoting) this.#quoting.onlyIfLast = false;
    this.bystanders.noteWork(entry);
    this.#endLatest();
    this.#readFailed = false;
    this.#steps.begin("worked");
  }

  noteApplierFailure(): void {
    this.#release();
    this.bystanders.applierOrigin = undefined;
  }

  noteEcho(echo: Echo, entry: Entry): void {
    if (this.bystanders.isInNotes(entry)) return;
    if (this.#steps.note(entry)) this.#forgive();
    this.#quoting = undefined;
    const purpose = this.bystanders.noteEcho(echo);
    if (purpose === "deploys") this.#steps.begin("echoed");
    const words = echo.commands[0]?.words.join(" ") ?? "";
    if (words === "true" || words === ":") this.#forgive(this.#isOfCommand);
    else if (words === "exit 0") this.#forgive();
    if (!purpose) return;
    this.#command = JSON.stringify(echo.commands);
    this.#readFailed = false;
    // The command is tried again. If it fails again, it will say so.
    if (echo.style === "traced") this.#forgive(this.#isOfCommand);
    this.#endLatest();
    if (echo.style === "traced" && /^exit [1-9]/.test(words)) this.noteError(words, entry, { onlyIfLast: true });
  }

  /** A line that is neither an applier's, nor an echo, nor an error in one of the appliers' forms. */
  noteLine(entry: Entry): void {
    if (this.#latest?.take(entry)) return;
    const { text, raw, json } = entry;
    if (forms.OUTPUT_HEADING.test(text) && (this.#quoting ?? this.#latest)) {
      this.#quoting ??= this.#latest;
      return;
    }
    if (this.#latest?.isOpen === false) this.#endLatest();
    const isOwn = !this.bystanders.isForeign(entry);
    if (isOwn) this.#quoting = undefined;
    const said =
      forms.troubleIn(entry) ?? (raw.includes("##[error]") && !text.startsWith("Warning") ? text : undefined);
    if (said !== undefined) {
      if (this.bystanders.isInNotes(entry) && !forms.FAILED_CHECK.test(text)) return;
      const trouble = this.noteError(said, entry);
      if (!trouble || !this.#followsWork) return;
      this.whenExcused(trouble, () => {
        if (this.#asides++ < MAX_ASIDES) this.emit({ type: "warning", message: `${NOT_OURS}: ${trouble.quote}` });
      });
    } else if (!json && forms.saysFailure(text) && !forms.WARNING_LEVEL.test(entry.origin ?? "")) {
      if (!this.bystanders.isInNotes(entry)) this.noteError(text, entry, { onlyIfLast: true });
    } else if (this.#followsWork) {
      this.bystanders.noteLine(entry);
      if (this.#steps.note(entry)) this.#forgive();
      if (this.#held.length > 0 && isOwn) this.#noteSequel(text);
    } else if (this.#held.length > 0) {
      this.#release((it) => it.onlyIfLast);
    }
  }

  noteCiFailure(entry: Entry): void {
    const message = `the CI job failed: ${cleanMessage(entry.text, MAX_QUOTE_BYTES)}`;
    this.whenExcused(this.noteError(entry.text, entry), () => this.emit({ type: "warning", message }));
  }

  /** Holds an error that is not known to be an applier's, unless the log shows that it is beside the deploy. */
  noteError(text: string, entry: Entry, traits?: { onlyIfLast?: true; mayPass?: true }): Trouble | undefined {
    if (forms.NO_ERROR.test(text)) return undefined;
    const trouble = Object.assign(new Trouble(text, entry, this.#command), traits);
    this.#endLatest();
    this.#latest = trouble;
    if (this.#isExcused(entry)) return trouble;
    const { listed } = this.bystanders;
    trouble.mayBeOfRead = !endsScript(entry) && (listed === "shows" || (!!listed && OF_READ.test(text)));
    this.#steps.noteError(entry);
    // The first errors give the cause, and the last says how it ended.
    if (this.#held.length >= MAX_HELD) this.#held.splice(this.#followsWork ? -1 : 0, 1);
    this.#held.push(trouble);
    if (!trouble.mayPass && forms.introducesQuotation(text, this.followsApplierError)) this.#quoting = trouble;
    return trouble;
  }

  /** Calls `action` once an error is known not to be what the log ends in, which may be now. */
  whenExcused(trouble: Trouble | undefined, action: () => void): void {
    if (trouble && this.#followsWork && (trouble.isOpen || this.#held.includes(trouble))) trouble.onExcused = action;
    else action();
  }

  /** Gives up the errors that the same command printed just before this line. */
  takeCauses({ line }: Entry): Trouble[] {
    const causes = this.#held.filter((it) => this.#isOfCommand(it) && line - it.line <= CAUSE_REACH);
    this.#held = this.#held.filter((it) => !causes.includes(it));
    return causes;
  }

  /** Gives up all that it holds, and puts the run in doubt if the log ends in errors, which it quotes on one line. */
  settle(): void {
    this.#endLatest();
    if (!this.endsInError) this.#release();
    const quotes = [...new Set(this.#held.splice(0).map((it) => it.quote))];
    if (quotes.length > MAX_QUOTED) quotes.splice(MAX_QUOTED - 1, quotes.length - MAX_QUOTED, "…");
    const quote = quotes.join(" | ");
    if (quote) this.emit({ type: "warning", message: `the log ends in an error: ${quote}`, doubt: true });
  }

  #isExcused(entry: Entry): boolean {
    const { text } = entry;
    if (!this.#followsWork) return false;
    if (this.bystanders.isForeign(entry) || !this.#steps.isOwn(text)) return true;
    // The failure of a whole script is a read's doing only if that read printed an error of its own.
    if (endsScript(entry)) return this.#readFailed;
    const { running } = this.bystanders;
    this.#readFailed ||= running === "reads" || (running === "shows" && text.startsWith("Error from server"));
    return running !== undefined;
  }

  readonly #isOfCommand = (trouble: Trouble): boolean => trouble.command === this.#command;

  #endLatest(): void {
    if (this.#latest && !this.#held.includes(this.#latest)) this.#latest.excuse();
    this.#latest = undefined;
  }

  /** A line after the errors, which may show that they did no harm. */
  #noteSequel(text: string): void {
    if (!this.#steps.hasFailed) this.#release((it) => it.onlyIfLast);
    if (ALL_WELL.test(text)) this.#forgive();
    else if (forms.IGNORED.test(text)) this.#forgive(this.#isOfCommand);
    else if (this.bystanders.running !== "shows" && forms.isPass(text)) this.#notePass(text);
    else if (forms.announcesRetry(text)) for (const it of this.#held) it.mayPass ||= this.#isOfCommand(it);
  }

  #notePass(text: string): void {
    const passed = this.#held.filter((it) => forms.isSameCheck(it.headline, text) || (it.mayPass && !it.isCheck));
    // A program sums its failed checks up in a last error, which goes with the last of them.
    const checks = this.#held.filter((it) => it.isCheck);
    const since = (checks.every((it) => passed.includes(it)) ? checks[0]?.line : undefined) ?? Infinity;
    this.#forgive((it) => passed.includes(it) || it.line >= since);
  }

  #forgive(chosen: (trouble: Trouble) => boolean = () => true): void {
    for (const trouble of this.#held.filter(chosen)) trouble.onHarmless?.();
    this.#release(chosen);
  }

  #release(chosen: (trouble: Trouble) => boolean = () => true): void {
    const released = this.#held.filter(chosen);
    this.#held = this.#held.filter((it) => !chosen(it));
    for (const trouble of released) trouble.excuse();
  }
}

/** Whether a line says that the script, or the step, has failed as a whole. */
function endsScript({ text, raw }: Entry): boolean {
  return CI_FAILURE.test(text) || forms.EXIT_STATUS.test(text) || raw.includes("##[error]");
}

import { detach, printable } from "../../../core/text.js";
import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import { cleanMessage } from "../../../kube/redact/index.js";
import type { ApplierEvent, Producer } from "../../../mapping/event.js";
import { PRODUCERS, UNMARKED } from "../../../tools/index.js";
import { CONSEQUENCE, cleanError } from "../error-text.js";
import type { ErrorForm } from "../line-reader.js";
import { MAX_QUOTE_BYTES, type Trouble } from "../trouble/trouble.js";
import { NOT_OURS, type Troubles } from "../trouble/troubles.js";
import { type Attribution, canPrint } from "./attribution.js";
import { blame, type Excuse, type Ruling } from "./blame.js";
import type { Script } from "./script.js";

/** An error, and what to do once it is known to be a failure or a warning. */
interface HeldError extends Ruling {
  /** Unless it is an applier's for certain, it is also held as another program's. */
  trouble: Trouble | undefined;
  fail(provisional?: boolean): void;
  warn(): void;
}

const MAX_HELD = 10_000;
/** Of errors that may be anyone's, the first few say enough. */
const MAX_DOUBTFUL = 20;
const MAX_REMEMBERED = 100;

/** Assembles a script's errors, holds those whose meaning depends on what it does next, and lets them go in order. */
export class ScriptErrors {
  /** The applier that is known to have run, even if it printed no event. */
  present: Producer;
  #held: HeldError[] = [];
  /** Those since the latest echo. Only they can be what a `|| true` is for. */
  #recent: HeldError[] = [];
  /** The errors since the latest event or echo, to know one that is printed again. */
  #printed: string[] = [];

  constructor(
    private readonly script: Script,
    private readonly troubles: Troubles,
    private readonly output: Attribution,
  ) {
    const [direct] = script.suspects;
    // A tool that marks no runs prints nothing when it has nothing to do.
    if (direct?.acts && PRODUCERS.traitsOf(direct.tool).commands) this.present = direct.tool;
  }

  get anyHeld(): boolean {
    return this.#held.length > 0;
  }

  /** To be called at an error's first line. Returns what rules on it, once its whole text is known. */
  begin(first: Entry, build: (text: string) => ApplierEvent, form: ErrorForm): (text: string) => void {
    const { script, troubles, output } = this;
    const { acting, rule } = blame(first, form, script);
    script.noteOutput(false);

    return (text) => {
      const { excuses, otherwise, ours } = rule(text);
      // `Apply failed with 1 conflict` names no object, and kubectl prints it in the same words for each that has one.
      if (ours && this.#isReprint(text, form) && (form === "quoted" || build(text).type !== "error")) return;
      const event = build(CONSEQUENCE.test(text) ? [...this.#takeCauses(first), text].join("\n") : text);
      const time = timeOfEntry(first);
      event.time = time;
      cleanError(event, script.options.maxMessageBytes);
      const trouble = ours ? undefined : troubles.noteError(text, first);
      // Only kubectl and kpt write a lower-case `error:`, and a later success does not make up for theirs.
      if (trouble && !text.startsWith("error: ")) trouble.onHarmless = () => this.#withdraw(trouble)?.warn();
      if (ours) script.noteOutput(true);
      troubles.followsApplierError ||= ours;
      // Helm may have run unechoed, after the echo of another tool.
      const blamed = PRODUCERS.mapperFor(event) ? acting.filter((it) => canPrint(it, event)) : acting;
      script.noteFailure(blamed);

      // A provisional error must be reported now, though it would be only a warning if the script went on. It is
      // reported with no object, since any later run must clear it, and not only that object's success.
      const fail = (provisional?: boolean): void => {
        const error = ("error" in event && event.error) || "";
        output.event(provisional ? { type: "error", time, error, fatal: false, provisional } : event, blamed);
        script.hasWorked = true;
        troubles.noteApplierFailure();
      };
      const quote = printable(cleanMessage(text, MAX_QUOTE_BYTES));
      const message = `${ours ? "the script tolerated an error" : NOT_OURS}: ${quote}`;
      const warn = (): void => {
        if (ours) this.present ??= event.producer ?? UNMARKED;
        else script.options.onWarning?.({ message, line: first.line });
        output.emit({ type: "warning", message });
      };
      this.#add({ excuses, otherwise, ours, trouble, fail, warn: () => troubles.whenExcused(trouble, warn) });
    };
  }

  noteEcho(isTrue: boolean): void {
    const recent = new Set(this.#recent.splice(0));
    if (isTrue && recent.size > 0) this.excuse("true", recent);
    this.#printed = [];
  }

  /** The applier has printed an event. `end`: it is a wrapped command's verdict. */
  noteEvent(news: "work" | "end"): void {
    this.settle(news);
    if (this.#printed.length > 0) this.#printed = [];
  }

  /** Makes warnings of the errors that this excuses, and goes on holding the rest. */
  excuse(excuse: "true" | "healthy", among?: ReadonlySet<HeldError>): void {
    const isExcused = (it: HeldError): boolean => it.excuses.includes(excuse) && (!among || among.has(it));
    for (const error of this.#held.filter(isExcused)) error.warn();
    this.#held = this.#held.filter((it) => !isExcused(it));
  }

  /**
   * Decides them all. `end`: the input is over. `silence`: a verdict is due, though the script may go on.
   * `bad-exit`: the wrapped command failed, so its last error is taken for the reason.
   */
  settle(news: Exclude<Excuse, "true"> | "end" | "silence" | "bad-exit"): void {
    if (!this.anyHeld) return;
    const held = this.#held.splice(0);
    this.#recent = [];
    for (const error of held) {
      const excused = error.excuses.some((it) => it === news);
      const blamed = error.otherwise === "failure" || (news === "bad-exit" && error === held.at(-1));
      // More work says nothing of a health check.
      if (news === "work" && error.excuses.includes("healthy")) this.#held.push(error);
      else if (excused || !blamed) error.warn();
      else error.fail(news === "silence" && error.excuses.includes("work"));
    }
  }

  #add(error: HeldError): void {
    const full = this.#held.length >= (error.ours ? MAX_HELD : MAX_DOUBTFUL);
    if (error.excuses.length > 0 && !full) {
      this.#held.push(error);
      this.#recent.push(error);
    } else if (error.otherwise === "warning" || (full && !error.ours && error.excuses.includes("exit"))) {
      error.warn();
    } else {
      this.settle("work");
      error.fail();
    }
  }

  /** Lets go of the error that is also this trouble, unless it is of the cluster, and returns it. */
  #withdraw(trouble: Trouble): HeldError | undefined {
    const index = this.#held.findLastIndex((it) => it.trouble === trouble && it.excuses.includes("exit"));
    return index < 0 ? undefined : this.#held.splice(index, 1)[0];
  }

  #takeCauses(first: Entry): string[] {
    const causes = this.troubles.takeCauses(first);
    for (const cause of causes) this.#withdraw(cause);
    return causes.map(({ quote }) => quote.replace(/^Error: /, ""));
  }

  /** helmfile prints Helm's error under two headings, and many a wrapper quotes what kubectl has just printed. */
  #isReprint(text: string, form: ErrorForm): boolean {
    const head = text.slice(0, 4096).replace(/^error: /, "");
    const words = detach(head.replace(/\s+/g, " "));
    const overlaps = (it: string): boolean => words.includes(it) || it.includes(words);
    if (form === "quoted" ? this.#printed.some(overlaps) : this.#printed.includes(words)) return true;
    if (this.#printed.length < MAX_REMEMBERED) this.#printed.push(words);
    return false;
  }
}

/** Decides whether an error line of a script is a failure of the deploy, or only a warning. */
import { anyOf, detach, printable } from "../../../core/text.js";
import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import { CONNECTION_ERROR, isTransient, LOGIN_ERROR, SERVER_FAULT } from "../../../kube/errors.js";
import { isWorkload } from "../../../kube/kinds/index.js";
import { guessKind } from "../../../kube/names.js";
import { cleanMessage } from "../../../kube/redact/index.js";
import type { ApplierEvent, Producer } from "../../../mapping/event.js";
import { PRODUCERS, SYNTAXES, UNMARKED } from "../../../tools/index.js";
import { CONSEQUENCE, cleanError, UNHEALTHY } from "../error-text.js";
import type { ErrorForm } from "../line-reader.js";
import { MAX_QUOTE_BYTES, type Trouble } from "../trouble/trouble.js";
import { NOT_OURS, type Troubles } from "../trouble/troubles.js";
import { canPrint, type Script } from "./script.js";
import type { Row, Suspect } from "./whereabouts.js";

/**
 * What may yet happen: the next echo is `true`, more applier work follows, the wrapped command exits with 0, or a health
 * check passes.
 */
type Excuse = "true" | "work" | "exit" | "healthy";

interface Ruling {
  /** Any of these makes it a warning. */
  excuses: readonly Excuse[];
  /** What it is without one. */
  otherwise: "failure" | "warning";
  /** Whether it is an applier's for certain. */
  ours: boolean;
}

/** An error, and what to do once it is known to be a failure or a warning. */
interface HeldError extends Ruling {
  /** Unless it is an applier's for certain, it is also held as another program's. */
  trouble: Trouble | undefined;
  fail(provisional?: boolean): void;
  warn(): void;
}

const TOLERABLE_ERROR = anyOf(SYNTAXES.flatMap((it) => it.tolerable?.errors ?? []));
/** Without a word of Kubernetes in it, an error of connection could be a smoke test's. */
const OF_CLUSTER = /the server|cluster unreachable|getting credentials/;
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
  ) {
    const [direct] = script.commands;
    // A tool that marks no runs prints nothing when it has nothing to do.
    if (direct?.acts && PRODUCERS.traitsOf(direct.tool).commands) this.present = direct.tool;
  }

  get anyHeld(): boolean {
    return this.#held.length > 0;
  }

  /** To be called at an error's first line. Returns what rules on it, once its whole text is known. */
  begin(first: Entry, build: (text: string) => ApplierEvent, form: ErrorForm): (text: string) => void {
    const { script, troubles } = this;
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
        script.event(provisional ? { type: "error", time, error, fatal: false, provisional } : event, blamed);
        script.hasWorked = true;
        troubles.noteApplierFailure();
      };
      const quote = printable(cleanMessage(text, MAX_QUOTE_BYTES));
      const message = `${ours ? "the script tolerated an error" : NOT_OURS}: ${quote}`;
      const warn = (): void => {
        if (ours) this.present ??= event.producer ?? UNMARKED;
        else script.options.onWarning?.({ message, line: first.line });
        script.emit({ type: "warning", message });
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

/**
 * Weighs the circumstances at an error's first line. `acting` are the changes and waits that may have printed it.
 * `rule` takes its whole text, and the first rule that fits decides. docs/inputs.md has them as a table.
 */
function blame(first: Entry, form: ErrorForm, script: Script): { acting: Suspect[]; rule(text: string): Ruling } {
  const echoed = first.origin === script.echoOrigin ? script.errorSuspects : [];
  const named = echoed.length > 1 ? namedBy(first.text, echoed) : echoed;
  const isNarrowed = named.length > 0 && named.length < echoed.length;
  const suspects = isNarrowed ? named : echoed;
  const acting = suspects.filter((it) => it?.acts) as Suspect[];
  const all = (test: (it: Suspect) => boolean): boolean =>
    suspects.length > 0 && suspects.every((it) => it && test(it));

  const answered = script.answered && !isNarrowed;
  const isElsewhere = script.hasWorked && first.origin !== script.applierOrigin && acting.length === 0;
  const isAnothers = isElsewhere || (all((it) => !it.acts) && !answered);
  const bounds = script.options.link.bounds;
  // kpt repeats a fatal error on standard error.
  const isInsideRun = bounds?.isInside || (bounds?.closed && bounds.afterError && script.adjacent);
  const isAppliers = isInsideRun || (all((it) => it.acts) && (script.traced || !answered));
  const ifUnexcused = script.adjacent || !script.hasWorked ? "failure" : "warning";
  // Under `run`, a script that goes on has tolerated some errors, and its exit code will tell if it failed after all. A
  // saved log has none to fall back on.
  const wrappedWork: Excuse[] = script.options.command ? ["work"] : [];

  const tolerable = (it: Suspect): boolean => !!it.syntax.tolerable?.verbs.includes(it.verb);
  const ours = (...excuses: Excuse[]): Ruling => ({ excuses, otherwise: "failure", ours: true });
  const tolerated = (...excuses: Excuse[]): Ruling =>
    acting.some((it) => it.tolerated && (it.verb === "create" || tolerable(it)))
      ? { excuses: [], otherwise: "warning", ours: true }
      : ours("true", "exit", ...excuses);

  const rule = (text: string): Ruling => {
    const existing = /([\w.-]{1,320}) "[^"]{1,512}" already exists$/.exec(text.slice(-1024))?.[1];
    if (existing && form !== "bare" && !isWorkload(guessKind(existing))) return tolerated("work");
    const deleting = text.includes("error when deleting") || acting.some(({ verb }) => verb === "delete");
    if (deleting && text.startsWith("Error from server (NotFound)") && !text.includes("error when creating"))
      return tolerated("work");
    const unreachable = CONNECTION_ERROR.test(text) || LOGIN_ERROR.test(text);
    const mayBeIgnored = form === "bare" && !unreachable && acting.some((it) => it.tolerated && tolerable(it));
    if (TOLERABLE_ERROR.test(text) || all(tolerable) || mayBeIgnored) return tolerated(...wrappedWork);
    if (UNHEALTHY.test(text)) return ours("healthy");
    // The program that quotes it may try again in a way that the log does not show.
    if (form === "quoted" && isTransient(text)) return ours("work", "exit");
    if (form !== "bare") return acting.length === 0 && SERVER_FAULT.test(text) ? ours(...wrappedWork) : ours();
    if (isAnothers) return { excuses: [], otherwise: "warning", ours: false };
    if (isAppliers) return ours();
    if (unreachable && OF_CLUSTER.test(text)) return { excuses: ["work"], otherwise: "failure", ours: false };
    return { excuses: ["work", "exit"], otherwise: ifUnexcused, ours: false };
  };
  return { acting, rule };
}

/** The commands whose file or object an error names. */
function namedBy(error: string, suspects: Row): Row {
  const words = new Set(error.slice(0, 4096).split(/[\s":]+/));
  const namesFile = (file: string): boolean => file !== "-" && (words.has(file) || error.includes(` ${file}/`));
  const namesObject = (operand: string): boolean => error.includes(`"${operand.replace(/.*\//, "")}"`);
  return suspects.filter((it) => it?.args.all("-f", "--filename").some(namesFile) || it?.operands.some(namesObject));
}

import { detach, printable } from "../../../core/text.js";
import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import { nameKey, refOf } from "../../../kube/identity.js";
import { cleanMessage } from "../../../kube/redact/index.js";
import type { ApplierEvent, EventOf, Producer } from "../../../mapping/event.js";
import type { ReaderLink } from "../../../mapping/to-steps.js";
import { PRODUCERS, UNMARKED } from "../../../tools/index.js";
import { CONSEQUENCE, cleanError, HEALTHY_AGAIN } from "../error-text.js";
import type { DecodeOptions } from "../options.js";
import { endsStep } from "../trouble/ci-steps.js";
import { MAX_QUOTE_BYTES } from "../trouble/trouble.js";
import { Troubles } from "../trouble/troubles.js";
import { canPrint, commandEvent, namedBy, waitsFor } from "./attribution.js";
import { rule } from "./blame.js";
import type { Echo } from "./echo.js";
import { HeldErrors } from "./held-errors.js";
import { Script, type Suspect } from "./script.js";
import { UnplacedFailures } from "./unplaced.js";

export interface ScriptOptions extends DecodeOptions {
  /** The command whose output this is, if it is being run. */
  command?: readonly string[];
  link?: ReaderLink;
  /** Whether stand-ins report its calls, so that their echoes need not. */
  seesCalls?: boolean;
}

/** How sure it is that an error is a deploy's. `quoted`: it is unmistakable, but inside another program's line. */
export type ErrorForm = "bare" | "unmistakable" | "quoted";

const NOT_OURS = "an error was not taken for the deploy's";
const ONLY_ECHOES = "the log shows commands, and none of their results";
const MAX_REMEMBERED = 100;

/** Puts each event and error down to the commands that may have printed it, and emits it as what it means there. */
export class ScriptReader {
  readonly #script = new Script();
  readonly #held = new HeldErrors();
  readonly #unplaced = new UnplacedFailures();
  readonly #troubles = new Troubles({
    onAside: ({ quote }) => this.emit({ type: "warning", message: `${NOT_OURS}: ${quote}` }),
    // Only kubectl and kpt write a lower-case `error:`, and a later success does not make up for theirs.
    onHarmless: ({ line, headline }) => !headline.startsWith("error: ") && this.#held.withdraw(line)?.warn(),
  });
  /** The errors since the latest event or echo, to know one that is printed again. */
  #printed: string[] = [];
  /** The objects for which one of two racing waits has been met, since the latest echo of a wait. */
  readonly #raced = new Set<string>();
  /** The container or step of the applier's last line, and that of the last echo. */
  #origin: string | undefined;
  #echoOrigin: string | undefined;
  #anyWork = false;
  /** Whether nothing but an applier's own asides has come since its last line. */
  #adjacent = false;
  /** The commands that the latest event was put down to. */
  #suspects: readonly Suspect[] = [];
  #context: string | undefined;
  /** The applier that is known to have run, even if it printed no event. */
  #present: Producer;
  /** A command that has just been echoed and waits in silence, with the events that would show its wait. */
  #silent: { command: Suspect; events: ApplierEvent[] } | undefined;
  /** The waits that were shown from an echo and have had no result. Undefined if there has never been one. */
  #presumed: EventOf<"wait">[] | undefined;

  constructor(
    private readonly emit: (event: ApplierEvent) => void,
    private readonly options: ScriptOptions,
  ) {
    if (options.command) this.#script.noteCommand(options.command);
    const [direct] = this.#script.suspects;
    // A tool that marks no runs prints nothing when it has nothing to do.
    const producer = direct?.tool as Producer;
    if (direct?.acts && PRODUCERS.traitsOf(producer).commands) this.#present = producer;
  }

  get suspects(): readonly Suspect[] {
    return this.#script.suspects;
  }

  get hasWorked(): boolean {
    return this.#anyWork;
  }

  get sharesLog(): boolean {
    return this.#origin !== undefined;
  }

  get isInsideRun(): boolean {
    return this.options.link?.bounds?.isInside ?? false;
  }

  /** Whether a run has ended, so that silence gives its verdict. */
  get isAfterRun(): boolean {
    const bounds = this.options.link?.bounds;
    return this.#anyWork && !!bounds && bounds.traits.endMarker !== "none" && !bounds.isInside;
  }

  get holdsErrors(): boolean {
    return this.#held.size > 0 || this.#troubles.stand;
  }

  get isWaitUnshown(): boolean {
    return this.#silent !== undefined;
  }

  /** Whether one more of another program's lines would change nothing. */
  get isIdle(): boolean {
    return !this.#adjacent && this.#script.isIdle && this.#troubles.isIdle;
  }

  noteApplierLine({ origin }: Entry): void {
    this.#origin = origin;
    this.#adjacent = true;
  }

  noteOtherLine(entry: Entry): void {
    if (entry.origin === this.#origin) this.#adjacent = false;
    this.#script.noteText(entry.text);
    if (HEALTHY_AGAIN.test(entry.text)) this.#held.excuse("healthy");
    if (this.#script.suspects.length > 0 && !this.options.command && endsStep(entry.text)) {
      this.#withdrawWaits();
      this.#script.endStep();
    }
    this.#troubles.noteLine(entry);
  }

  /** Whether the line is another container's, or the output of a command that only reads. */
  isBeside(entry: Entry): boolean {
    return this.#troubles.isBeside(entry);
  }

  noteEcho(echo: Echo, entry: Entry): void {
    this.#held.noteEcho(/^(?:true|:)$/.test(echo.commands[0]?.words[0] ?? ""));
    const before = this.#script.errorSuspects;
    this.#script.noteEcho(echo, timeOfEntry(entry));
    const commands = this.#script.errorSuspects;
    // The `tee` of a pipeline has an echo too, and changes nothing.
    if (commands !== before) {
      this.#withdrawWaits();
      const [command] = this.#script.traced && commands.length === 1 && !this.options.seesCalls ? commands : [];
      const events = (command?.acts && !command.dryRun && command.syntax.awaitedBy?.(command)) || [];
      this.#silent = command && events.length > 0 ? { command, events } : undefined;
    }
    this.#echoOrigin = entry.origin;
    this.#printed = [];
    this.#adjacent = this.#script.errorSuspects.some((it) => it?.acts);
    if (this.#adjacent) this.#raced.clear();
    // The script goes on, even if this command prints nothing.
    if (this.#adjacent && this.#script.traced) this.#held.settle("work");
    this.#troubles.noteEcho(echo, entry);
  }

  /** Shows what the latest command waits for, since it has stayed silent. */
  showWait(): void {
    const [silent, anyWork] = [this.#silent, this.#anyWork];
    this.#silent = undefined;
    if (!silent || this.isInsideRun) return;
    const { command, events } = silent;
    for (const event of events) this.#emit({ ...event, time: command.echoedAt }, [command]);
    this.#presumed = events.filter((it) => it.type === "wait");
    this.#anyWork = anyWork;
  }

  /** The command is over. What it printed no result for, as when its output is sent away, is not known. */
  #withdrawWaits(): void {
    const anyWork = this.#anyWork;
    for (const wait of this.#presumed?.splice(0) ?? []) this.#emit({ ...wait, operation: "Skipped" }, this.#suspects);
    [this.#silent, this.#anyWork] = [undefined, anyWork];
  }

  noteCiFailure(entry: Entry): void {
    this.#adjacent = false;
    const message = `the CI job failed: ${cleanMessage(entry.text, MAX_QUOTE_BYTES)}`;
    const trouble = this.#troubles.noteError(entry.text, entry);
    this.#troubles.whenExcused(trouble, () => this.emit({ type: "warning", message }));
  }

  onSilence(): void {
    this.#held.settle("silence");
    this.#tellTrouble();
  }

  /**
   * A stand-in has seen a call, whose output is read elsewhere. To this reader it only shows that the script goes
   * on.
   */
  noteSeenCall(): void {
    this.#held.settle("work");
    this.#script.noteOutput(true);
    [this.#anyWork, this.#adjacent] = [true, false];
  }

  end(exit?: EventOf<"exit">): void {
    this.#held.settle(!exit || exit.signal ? "end" : exit.code === 0 ? "exit" : "bad-exit");
    this.#tellTrouble();
    if (exit && !exit.signal) this.#withdrawWaits();
    else this.showWait();
    if (this.#presumed && !this.#anyWork) this.emit({ type: "warning", message: ONLY_ECHOES, doubt: true });
    if (exit) this.emit({ ...exit, producer: this.#present });
  }

  attribute(event: ApplierEvent, entry: Entry): void {
    this.#silent = undefined;
    if (event.type !== "wait" || !event.verb) this.#withdrawWaits();
    else
      this.#presumed &&= this.#presumed.filter(
        (it) => nameKey(refOf(it.identifier)) !== nameKey(refOf(event.identifier)),
      );
    if (event.type === "wrapper") this.#held.settle(event.outcome ? "end" : "work");
    if (event.type === "wait" && event.verb && this.#isUnderEcho(entry)) this.#readWait(event, entry);
    else this.#attribute(event, entry, this.#isUnderEcho(entry) ? this.#script.suspects : []);
  }

  /** `condition met` does not say which condition that was, and a script may wait for a failure too. */
  #readWait(event: EventOf<"wait">, entry: Entry): void {
    const { name } = event.identifier;
    const candidates = this.#script.suspects.filter((it) => canPrint(it, event));
    const waits = candidates.some((it) => it.awaits) ? waitsFor(name, candidates, this.#script.traced) : candidates;
    const forFailure = waits.length > 0 && waits.every((it) => it.awaits === "failure");
    // Of two racing waits, the loser may run out of time after the other was met.
    if (event.operation === "Timeout" && this.#raced.delete(name)) return;
    if (event.operation === "Timeout" && forFailure) event.operation = "Skipped";
    this.#attribute(event, entry, forFailure ? waits.slice(-1) : waits);
    if (event.operation !== "Successful" || !waits.some((it) => it.awaits)) return;
    this.#raced.add(name);
    this.#troubles.noteAmbiguous(`${entry.text}, but the condition may be one of failure`, entry);
  }

  #attribute(event: ApplierEvent, entry: Entry, all: readonly Suspect[]): void {
    if (event.type !== "status" && event.type !== "totals") {
      this.#held.settle("work");
      // Under a wrapper, the exit code says how it ended.
      if (!this.options.command) this.#troubles.noteWork(entry);
      if (this.#printed.length > 0) this.#printed = [];
    }
    if (entry.stamp) event.time ??= timeOfEntry(entry);
    // kubectl's dialect sends a `start` when `(dry run)` appears or disappears. That is no command's output, so it
    // keeps the suspects as they are.
    const suffix = event.type === "start" && PRODUCERS.traitsOf(event.producer).endMarker === "none";
    const attributed = !suffix && event.type !== "malformed";
    this.#emit(event, !attributed ? this.#suspects : all.length > 0 ? all.filter((it) => canPrint(it, event)) : all);
    this.#script.noteOutput(true);
    if ("operation" in event && /^(?:Failed|Timeout)$/.test(event.operation ?? "")) this.#troubles.noteApplierError();
  }

  /** Notes the circumstances at an error's first line. Returns what rules on it, once its whole text is known. */
  beginError(first: Entry, build: (text: string) => ApplierEvent, form: ErrorForm): (text: string) => void {
    this.#withdrawWaits();
    const script = this.#script;
    const echoed = this.#isUnderEcho(first);
    const named = echoed ? namedBy(first.text, script.errorSuspects) : undefined;
    const suspects = named ?? (echoed ? script.errorSuspects : []);
    const acting = suspects.filter((it) => it?.acts) as Suspect[];
    const { closed, afterError } = this.options.link?.bounds ?? {};
    const circumstances = {
      unmistakable: form !== "bare",
      quoted: form === "quoted",
      suspects,
      traced: script.traced,
      answered: script.answered && !named,
      // kpt repeats a fatal error on standard error.
      insideRun: this.isInsideRun || (!!closed && !!afterError && this.#adjacent),
      adjacent: this.#adjacent || !this.#anyWork,
      foreign: this.#anyWork && first.origin !== this.#origin && !(echoed && acting.length > 0),
      wrapped: this.options.command !== undefined,
    };
    script.noteOutput(false);

    return (text) => {
      const ruling = rule({ ...circumstances, text });
      // `Apply failed with 1 conflict` names no object, and kubectl prints it in the same words for each that has one.
      const mayBeAnother = (): boolean => form !== "quoted" && build(text).type === "error";
      if (ruling.ours && this.#isReprint(text, form) && !mayBeAnother()) return;
      const event = { ...build(this.#withCauses(text, first)), time: timeOfEntry(first) };
      const message = cleanMessage(text, MAX_QUOTE_BYTES);
      const trouble = ruling.ours ? undefined : this.#troubles.noteError(text, first);
      cleanError(event, this.options.maxMessageBytes);
      if (ruling.ours) script.noteOutput(true);
      if (ruling.ours) this.#troubles.noteApplierError();
      // Helm may have run unechoed, after the echo of another tool.
      const blamed = PRODUCERS.mapperFor(event) ? acting.filter((it) => canPrint(it, event)) : acting;
      script.noteFailure(blamed);
      this.#held.add({
        ...ruling,
        line: first.line,
        fail: (provisional) => {
          this.#emit(provisional ? provisionally(event) : event, blamed);
          this.#troubles.noteFailure();
        },
        warn: () =>
          this.#troubles.whenExcused(trouble, () =>
            this.#warn(message, first.line, ruling.ours ? (event.producer ?? UNMARKED) : undefined),
          ),
      });
    };
  }

  /** helmfile prints Helm's error under two headings, and many a wrapper quotes what kubectl has just printed. */
  #isReprint(text: string, form: ErrorForm): boolean {
    const words = detach(
      text
        .slice(0, 4096)
        .replace(/^error: /, "")
        .replace(/\s+/g, " "),
    );
    const isCopy = (it: string): boolean =>
      it === words || (form === "quoted" && (words.includes(it) || it.includes(words)));
    if (this.#printed.some(isCopy)) return true;
    if (this.#printed.length < MAX_REMEMBERED) this.#printed.push(words);
    return false;
  }

  #withCauses(text: string, first: Entry): string {
    if (!CONSEQUENCE.test(text)) return text;
    const causes = this.#troubles.takeCauses(first);
    for (const { line } of causes) this.#held.withdraw(line);
    return [...causes.map(({ quote }) => quote.replace(/^Error: /, "")), text].join("\n");
  }

  #tellTrouble(): void {
    const quote = this.#troubles.takeQuote();
    if (quote) this.emit({ type: "warning", message: `the log ends in an error: ${quote}`, doubt: true });
  }

  #isUnderEcho({ origin }: Entry): boolean {
    return origin === this.#echoOrigin;
  }

  #emit(event: ApplierEvent, suspects: readonly Suspect[]): void {
    const known = this.#suspects;
    const { context } = this.#script;
    if (context !== this.#context || suspects.length !== known.length || suspects.some((it, i) => it !== known[i])) {
      this.#suspects = suspects;
      this.#context = context;
      this.#emit(commandEvent(suspects, context), suspects);
    }
    if (suspects.length === 1) suspects[0]?.syntax.complete?.(event, suspects[0]);
    cleanError(event, this.options.maxMessageBytes);
    this.#anyWork = true;
    this.emit(event);
    const doubt = this.#unplaced.note(event, suspects);
    if (doubt) this.emit({ type: "warning", message: doubt });
  }

  #warn(error: string, line: number, producer: Producer): void {
    this.#present ??= producer;
    const message = `${producer ? "the script tolerated an error" : NOT_OURS}: ${printable(error)}`;
    if (!producer) this.options.onWarning?.({ message, line });
    this.emit({ type: "warning", message });
  }
}

/**
 * For an error that must be reported now, though it would be only a warning if the script went on. It is reported with
 * no object, since any later run must clear it, and not only that object's success.
 */
function provisionally(event: ApplierEvent): ApplierEvent {
  const error = "error" in event ? (event.error ?? "") : "";
  return { type: "error", time: event.time, error, fatal: false, provisional: true };
}

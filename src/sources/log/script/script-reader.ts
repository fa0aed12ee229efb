import { detach, printable } from "../../../core/text.js";
import type { Warning } from "../../../core/warning.js";
import type { Cues } from "../../../io/log/entries.js";
import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import { cleanMessage } from "../../../kube/redact/index.js";
import type { ApplierEvent, EventOf, Producer } from "../../../mapping/event.js";
import type { ReaderLink } from "../../../mapping/to-steps.js";
import { dialectsFor, PRODUCERS, TOOLS, UNMARKED } from "../../../tools/index.js";
import { CONSEQUENCE, cleanError, HEALTHY_AGAIN } from "../error-text.js";
import { type ErrorForm, type LineListener, LineReader } from "../line-reader.js";
import type { DecodeOptions } from "../options.js";
import { ownView } from "../own-view.js";
import { Bystanders } from "../trouble/bystanders.js";
import { CI_FAILURE, endsStep } from "../trouble/ci-steps.js";
import { MAX_QUOTE_BYTES } from "../trouble/trouble.js";
import { Troubles } from "../trouble/troubles.js";
import { canPrint, commandEvent, namedBy } from "./attribution.js";
import { rule } from "./blame.js";
import { type Echo, readEcho } from "./echo.js";
import { EchoedWaits } from "./echoed-waits.js";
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

const NOT_OURS = "an error was not taken for the deploy's";
const ONLY_ECHOES = "the log shows commands, and none of their results";
const MAX_REMEMBERED = 100;

/** Puts each event and error down to the commands that may have printed it, and emits it as what it means there. */
export class ScriptReader implements LineListener {
  readonly lines: LineReader;
  readonly waits: EchoedWaits = new EchoedWaits((event, command) => this.#emit(event, [command]));
  /** Whether an applier has printed an event, or a stand-in has seen a call. */
  hasWorked = false;
  readonly onWarning = (warning: Warning): void => this.options.onWarning?.(warning);
  readonly #script = new Script();
  readonly #held = new HeldErrors();
  readonly #unplaced = new UnplacedFailures();
  readonly #bystanders = new Bystanders();
  readonly #troubles = new Troubles(this.#bystanders, {
    onAside: ({ quote }) => this.emit({ type: "warning", message: `${NOT_OURS}: ${quote}` }),
    // Only kubectl and kpt write a lower-case `error:`, and a later success does not make up for theirs.
    onHarmless: ({ line, headline }) => !headline.startsWith("error: ") && this.#held.withdraw(line)?.warn(),
  });
  /** The errors since the latest event or echo, to know one that is printed again. */
  #printed: string[] = [];
  /** The container or step of the applier's last line, and that of the last echo. */
  #origin: string | undefined;
  #echoOrigin: string | undefined;
  /** Whether nothing but an applier's own asides has come since its last line. */
  #adjacent = false;
  /** The commands that the latest event was put down to, and the context that they were said to act in. */
  #suspects: readonly Suspect[] = [];
  #context: string | undefined;
  /** The applier that is known to have run, even if it printed no event. */
  #present: Producer;

  constructor(
    private readonly emit: (event: ApplierEvent) => void,
    private readonly options: ScriptOptions,
  ) {
    const { command, format } = options;
    const first = command ? TOOLS.flatMap((it) => it.dialectWhenWrapped ?? []) : [ownView];
    this.lines = new LineReader([...first, ...dialectsFor(format)], this);
    if (command) this.#script.noteCommand(command);
    const [direct] = this.commands;
    // A tool that marks no runs prints nothing when it has nothing to do.
    if (direct?.acts && PRODUCERS.traitsOf(direct.tool).commands) this.#present = direct.tool;
  }

  get commands(): readonly Suspect[] {
    return this.#script.suspects;
  }

  get isInsideRun(): boolean {
    return this.options.link?.bounds?.isInside ?? false;
  }

  /** Whether an error is held after the end of a run, when silence gives that run its verdict. */
  get mayChangeVerdict(): boolean {
    if (!this.lines.isInError && this.#held.size === 0 && !this.#troubles.endsInError) return false;
    const bounds = this.options.link?.bounds;
    return this.hasWorked && !!bounds && bounds.traits.endMarker !== "none" && !bounds.isInside;
  }

  /** The cues of the only lines that can change anything for now, unless any line can. */
  get cues(): Cues | undefined {
    const isIdle = !this.#adjacent && this.#script.isIdle && this.#troubles.isIdle;
    return isIdle ? this.lines.cues(this.#origin !== undefined) : undefined;
  }

  isEcho(text: string): boolean {
    return readEcho(text) !== undefined;
  }

  mayEmbed(entry: Entry): boolean {
    return !this.#bystanders.printed(entry);
  }

  onApplierLine({ origin }: Entry): void {
    this.#origin = origin;
    this.#adjacent = true;
  }

  onOtherLine(entry: Entry): void {
    if (entry.origin === this.#origin) this.#adjacent = false;
    this.#script.noteText(entry.text);
    if (HEALTHY_AGAIN.test(entry.text)) this.#held.excuse("healthy");
    if (this.commands.length > 0 && !this.options.command && endsStep(entry.text)) {
      this.waits.withdraw();
      this.#script.endStep();
    }
    this.#troubles.noteLine(entry);
  }

  readScriptLine(entry: Entry): boolean {
    const echo = readEcho(entry.text);
    if (!echo && !CI_FAILURE.test(entry.text)) return false;
    // A background job's echoes can come in the middle of a run, and must not cut short what its dialect holds.
    if (echo && !this.isInsideRun) this.lines.flush();
    else this.lines.finishError();
    if (echo) this.#onEcho(echo, entry);
    else this.#onCiFailure(entry);
    return true;
  }

  #onEcho(echo: Echo, entry: Entry): void {
    const script = this.#script;
    this.#held.noteEcho(/^(?:true|:)$/.test(echo.commands[0]?.words[0] ?? ""));
    const before = script.errorSuspects;
    script.noteEcho(echo, timeOfEntry(entry));
    const running = script.errorSuspects;
    // The `tee` of a pipeline has an echo too, and changes nothing.
    if (running !== before) this.waits.begin(running, script.traced && !this.options.seesCalls);
    this.#echoOrigin = entry.origin;
    this.#printed = [];
    this.#adjacent = running.some((it) => it?.acts);
    // The script goes on, even if this command prints nothing.
    if (this.#adjacent && script.traced) this.#held.settle("work");
    this.#troubles.noteEcho(echo, entry);
  }

  #onCiFailure(entry: Entry): void {
    this.#adjacent = false;
    const message = `the CI job failed: ${cleanMessage(entry.text, MAX_QUOTE_BYTES)}`;
    const trouble = this.#troubles.noteError(entry.text, entry);
    this.#troubles.whenExcused(trouble, () => this.emit({ type: "warning", message }));
  }

  onSilence(): void {
    this.#settle("silence");
  }

  /** A stand-in has seen a call, whose output is read elsewhere. Here it only shows that the script goes on. */
  noteSeenCall(): void {
    this.lines.finishError();
    this.#held.settle("work");
    this.#script.noteOutput(true);
    [this.hasWorked, this.#adjacent] = [true, false];
  }

  end(exit?: EventOf<"exit">): void {
    this.#settle(!exit || exit.signal ? "end" : exit.code === 0 ? "exit" : "bad-exit");
    if (exit && !exit.signal) this.waits.withdraw();
    else if (!this.isInsideRun) this.waits.show();
    if (this.waits.anyShown && !this.hasWorked) this.emit({ type: "warning", message: ONLY_ECHOES, doubt: true });
    if (exit) this.emit({ ...exit, producer: this.#present });
  }

  #settle(news: "silence" | "end" | "exit" | "bad-exit"): void {
    this.lines.flush();
    this.#held.settle(news);
    const quote = this.#troubles.takeQuote();
    if (quote) this.emit({ type: "warning", message: `the log ends in an error: ${quote}`, doubt: true });
  }

  onEvent(event: ApplierEvent, entry: Entry): void {
    const suspects = this.#suspectsOf(event, entry);
    if (!suspects) return;
    if (event.type !== "status" && event.type !== "totals") {
      this.#held.settle(event.type === "wrapper" && event.outcome ? "end" : "work");
      // Under a wrapper, the exit code says how it ended.
      if (!this.options.command) this.#troubles.noteWork(entry);
      if (this.#printed.length > 0) this.#printed = [];
    }
    if (entry.stamp) event.time ??= timeOfEntry(entry);
    this.hasWorked = true;
    this.#emit(event, suspects);
    this.#script.noteOutput(true);
    const { operation } = event as { operation?: string };
    this.#troubles.followsApplierError = operation === "Failed" || operation === "Timeout";
    if (operation === "Successful" && suspects.some((it) => it.awaits))
      this.#troubles.noteError(`${entry.text}, but the condition may be one of failure`, entry, { mayPass: true });
  }

  /** The commands that may have printed an event. Nothing if that shows the event to mean nothing. */
  #suspectsOf(event: ApplierEvent, entry: Entry): readonly Suspect[] | undefined {
    const echoed = entry.origin === this.#echoOrigin ? this.commands : [];
    const suspects = echoed.length > 0 ? echoed.filter((it) => canPrint(it, event)) : echoed;
    if (event.type === "wait" && event.verb) return this.waits.readResult(event, suspects, this.#script.traced);
    this.waits.withdraw();
    // kubectl's dialect sends a `start` when `(dry run)` appears or disappears. That is no command's output.
    const isSuffix = event.type === "start" && PRODUCERS.traitsOf(event.producer).endMarker === "none";
    return isSuffix || event.type === "malformed" ? this.#suspects : suspects;
  }

  /** Notes the circumstances at an error's first line. Returns what rules on it, once its whole text is known. */
  beginError(first: Entry, build: (text: string) => ApplierEvent, form: ErrorForm): (text: string) => void {
    this.waits.withdraw();
    const script = this.#script;
    const echoed = first.origin === this.#echoOrigin;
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
      adjacent: this.#adjacent || !this.hasWorked,
      foreign: this.hasWorked && first.origin !== this.#origin && !(echoed && acting.length > 0),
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
      this.#troubles.followsApplierError ||= ruling.ours;
      // Helm may have run unechoed, after the echo of another tool.
      const blamed = PRODUCERS.mapperFor(event) ? acting.filter((it) => canPrint(it, event)) : acting;
      script.noteFailure(blamed);
      this.#held.add({
        ...ruling,
        line: first.line,
        fail: (provisional) => {
          this.#emit(provisional ? provisionally(event) : event, blamed);
          this.hasWorked = true;
          this.#troubles.noteApplierFailure();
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
    this.emit(event);
    const doubt = this.#unplaced.note(event, suspects);
    if (doubt) this.emit({ type: "warning", message: doubt });
  }

  #warn(error: string, line: number, producer: Producer): void {
    this.#present ??= producer;
    const message = `${producer ? "the script tolerated an error" : NOT_OURS}: ${printable(error)}`;
    if (!producer) this.onWarning({ message, line });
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

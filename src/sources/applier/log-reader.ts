import type { Observable } from "rxjs";
import { detach, printable } from "../../core/text.js";
import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import { cleanMessage } from "../../kube/redact.js";
import { Boundaries } from "./boundaries.js";
import type { DecodeOptions } from "./decode.js";
import type { Dialect, DialectOutput } from "./dialects/dialect.js";
import { dialectsFor } from "./dialects/index.js";
import { printedObjects } from "./dialects/printed-objects.js";
import { BARE_ERROR, cleanError, DEPLOY_ERROR, ErrorText, isAside, readBareError } from "./error-text.js";
import type { ApplierEvent, EventOf, Producer } from "./event.js";
import { gateFor } from "./gate.js";
import { canPrint, commandEvent, complete, namedBy } from "./script/attribution.js";
import { CI_FAILURE, rule } from "./script/blame.js";
import { type Echo, readEcho } from "./script/echo.js";
import { HeldErrors } from "./script/held-errors.js";
import { Script, type Suspect } from "./script/script.js";
import { UnplacedFailures } from "./script/unplaced.js";

export interface ReaderOptions extends DecodeOptions {
  /** The command whose output this is, if it is being wrapped. */
  command?: readonly string[];
  /** Gets what is not an event, and the text of errors, as they were written. */
  onOtherText?: (text: string) => void;
  /** Emits just before silence leads to a verdict, so that what is held can be read first. */
  verdictDue?: Observable<void>;
}

/** An error that may go on over the next lines. */
interface OpenError {
  text: ErrorText;
  first: Entry;
  finish(text: string): void;
}

const MAX_WARNING_BYTES = 1000;
const never = (): boolean => false;

/** Offers each entry to the dialects, and reads the script around them: its echoes, and the errors of its commands. */
export class LogReader implements DialectOutput {
  readonly #dialects: ReturnType<Dialect>[];
  readonly #mayBeKnown: (entry: Entry) => boolean;
  readonly #script = new Script();
  readonly #held = new HeldErrors();
  readonly #unplaced = new UnplacedFailures();
  #run = new Boundaries();
  /** The dialect that is reading, and the one that last knew a line. */
  #reading: ReturnType<Dialect> | undefined;
  #speaker: ReturnType<Dialect> | undefined;
  #entry: Entry = { text: "", raw: "", line: 0, stamp: undefined, origin: undefined, json: undefined };
  #error: OpenError | undefined;
  /** The container or step of the applier's last line, and that of the last echo. */
  #origin: string | undefined;
  #echoOrigin: string | undefined;
  #anyWork = false;
  /** Whether nothing but an applier's own asides has come since its last line. */
  #adjacent = false;
  /** The commands that the latest event was put down to. */
  #suspects: readonly Suspect[] = [];
  #context: string | undefined;
  #dryRun = false;
  /** The applier that is known to have run, even if it printed no event. */
  #present: Producer;

  constructor(
    private readonly emit: (event: ApplierEvent) => void,
    private readonly options: ReaderOptions,
  ) {
    const { format, command } = options;
    this.#dialects = dialectsFor(format).map((dialect) => dialect(this));
    if (command) this.#script.noteCommand(command);
    if (command) this.#dialects.unshift(printedObjects(this));
    this.#mayBeKnown = gateFor(this.#dialects);
    const [direct] = this.#script.suspects;
    if (direct?.tool === "kubectl" && direct.acts) this.#present = "kubectl";
  }

  /** Whether something may be held while a verdict is, or is about to be, given on silence. */
  get mayChangeVerdict(): boolean {
    return (
      (this.#error !== undefined || this.#held.size > 0) &&
      this.#anyWork &&
      this.#run.traits.endMarker !== "none" &&
      !this.#run.isInside
    );
  }

  get suspects(): readonly Suspect[] {
    return this.#script.suspects;
  }

  passOn(text: string): void {
    this.options.onOtherText?.(text);
  }

  get isInError(): boolean {
    return this.#error !== undefined;
  }

  read(entry: Entry): void {
    this.#entry = entry;
    const { text, origin } = entry;
    const error = this.#error?.first.origin === origin ? this.#error : undefined;
    if (error?.text.expectsBody && error.text.take(text)) return;
    if (this.#mayBeKnown(entry) && this.#offer(entry)) return;
    this.#reading = undefined;
    if (!error?.text.take(text, entry.raw)) this.#passOver();
  }

  endError(): void {
    this.#finishError();
  }

  onSilence(): void {
    this.#flush();
    this.#held.settle("silence");
  }

  end(exit?: EventOf<"exit">): void {
    this.#flush();
    this.#held.settle(!exit || exit.signal ? "end" : exit.code === 0 ? "exit" : "bad-exit");
    if (exit) this.emit({ ...exit, producer: this.#present });
  }

  event(event: ApplierEvent): void {
    this.#takeTurn();
    this.#finishError();
    this.#attribute(event, this.#entry);
  }

  multiline(firstLine: string, build: (error: string) => ApplierEvent): void {
    this.#takeTurn();
    this.#finishError();
    const first = this.#entry;
    const finish = (text: string): void => this.#attribute(build(text), first);
    this.#error = { text: new ErrorText(firstLine, this.#run.isInside), first, finish };
  }

  error(build: (text: string) => ApplierEvent): void {
    this.#readError(build, true);
  }

  dryRunSuffix(present: boolean): void {
    if (present !== this.#dryRun) this.event({ type: "start", producer: "kubectl", dryRun: present });
    this.#dryRun = present;
  }

  malformed(complaint: string): void {
    this.options.onWarning?.({ message: complaint, line: this.#entry.line });
    this.event({ type: "malformed" });
  }

  /** Says whether a dialect, or the reading of the script, knew the entry. */
  #offer(entry: Entry): boolean {
    // Names cut from a line live as long as the report, and must not keep the line's whole chunk alive.
    if (!entry.json) entry.text = detach(entry.text);
    const { text, origin } = entry;
    for (const dialect of this.#dialects) {
      this.#reading = dialect;
      if (!dialect.read(entry)) continue;
      this.#takeTurn();
      this.#origin = origin;
      this.#adjacent = true;
      return true;
    }
    this.#reading = undefined;
    const echo = readEcho(text);
    if (echo) this.#readEcho(echo);
    else if (CI_FAILURE.test(text)) this.#readCiFailure();
    else if (DEPLOY_ERROR.test(text)) this.#readError(readBareError, true);
    else if (BARE_ERROR.test(text)) this.#readError(readBareError, false);
    else return false;
    return true;
  }

  #flush(): void {
    this.#reading = undefined;
    this.#takeTurn();
    this.#finishError();
  }

  /** Keeps events in order when one dialect holds some back and another speaks. */
  #takeTurn(): void {
    const previous = this.#speaker;
    if (previous === this.#reading) return;
    this.#speaker = this.#reading;
    previous?.flush?.();
  }

  #attribute(event: ApplierEvent, entry: Entry): void {
    if (event.type !== "status" && event.type !== "totals") this.#held.settle("work");
    if (entry.stamp) event.time ??= timeOfEntry(entry);
    const all = entry.origin === this.#echoOrigin ? this.#script.suspects : [];
    // kubectl's dry run is announced by the event that follows, and says nothing of which command it is.
    const attributed = !(event.type === "start" && event.producer === "kubectl") && event.type !== "malformed";
    this.#emit(event, !attributed ? this.#suspects : all.length > 0 ? all.filter((it) => canPrint(it, event)) : all);
    this.#script.noteOutput(true);
  }

  #emit(event: ApplierEvent, suspects: readonly Suspect[]): void {
    const known = this.#suspects;
    const { context } = this.#script;
    if (context !== this.#context || suspects.length !== known.length || suspects.some((it, i) => it !== known[i])) {
      this.#suspects = suspects;
      this.#context = context;
      this.#emit(commandEvent(suspects, context), suspects);
    }
    if (suspects.length === 1) complete(event, suspects[0] as Suspect);
    cleanError(event, this.options.maxMessageBytes);
    if (this.#run.isFollowedBy(event, never)) this.#run = new Boundaries();
    this.#run.note(event);
    this.#anyWork = true;
    if (event.type === "action-group") this.#dryRun = false;
    this.emit(event);
    const doubt = this.#unplaced.note(event, suspects);
    if (doubt) this.emit({ type: "warning", message: doubt });
  }

  #readEcho(echo: Echo): void {
    // A background job's echoes can come in the middle of a run, and must not cut short what its dialect holds.
    if (this.#run.isInside) this.#finishError();
    else this.#flush();
    this.#held.noteEcho(/^(?:true|:)$/.test(echo.commands[0]?.words[0] ?? ""));
    this.#script.noteEcho(echo);
    this.#echoOrigin = this.#entry.origin;
    this.#adjacent = this.#script.errorSuspects.some((it) => it?.acts);
    // The script goes on, even if this command prints nothing.
    if (this.#adjacent && this.#script.traced) this.#held.settle("work");
    this.options.onOtherText?.(this.#entry.raw);
  }

  #readCiFailure(): void {
    this.#finishError();
    this.#adjacent = false;
    this.emit({ type: "warning", message: `the CI job failed: ${cleanMessage(this.#entry.text, MAX_WARNING_BYTES)}` });
    this.options.onOtherText?.(this.#entry.raw);
  }

  #readError(build: (text: string) => ApplierEvent, unmistakable: boolean): void {
    this.#takeTurn();
    this.#finishError();
    const first = this.#entry;
    const script = this.#script;
    const echoed = first.origin === this.#echoOrigin;
    const named = echoed ? namedBy(first.text, script.errorSuspects) : undefined;
    const suspects = named ?? (echoed ? script.errorSuspects : []);
    const acting = suspects.filter((it) => it?.acts) as Suspect[];
    const circumstances = {
      unmistakable,
      suspects,
      traced: script.traced,
      answered: script.answered && !named,
      // kpt repeats a fatal error on standard error.
      insideRun: this.#run.isInside || (this.#run.closed && this.#adjacent),
      adjacent: this.#adjacent || !this.#anyWork,
      foreign: this.#anyWork && first.origin !== this.#origin && !(echoed && acting.length > 0),
      wrapped: this.options.command !== undefined,
    };
    script.noteOutput(false);

    const finish = (text: string): void => {
      this.options.onOtherText?.(text);
      const ruling = rule({ ...circumstances, text });
      const event = { ...build(text), time: timeOfEntry(first) };
      const message = cleanMessage(text, MAX_WARNING_BYTES);
      cleanError(event, this.options.maxMessageBytes);
      if (ruling.ours) script.noteOutput(true);
      // Helm may have run unechoed, after the echo of another tool.
      const blamed = event.type === "release" ? acting.filter(({ tool }) => tool === "helm") : acting;
      script.noteFailure(blamed);
      this.#held.add({
        ...ruling,
        fail: (provisional) => this.#emit(provisional ? provisionally(event) : event, blamed),
        warn: () => this.#warn(message, first.line, ruling.ours ? (event.producer ?? "kubectl") : undefined),
      });
    };
    this.#error = { text: new ErrorText(first.text, false), first, finish };
  }

  #warn(error: string, line: number, producer: Producer): void {
    this.#present ??= producer;
    const message = `${producer ? "the script tolerated an error" : "an error was not taken for the deploy's"}: ${printable(error)}`;
    if (!producer) this.options.onWarning?.({ message, line });
    this.emit({ type: "warning", message });
  }

  #passOver(): void {
    const { text, raw, origin } = this.#entry;
    if (origin === this.#error?.first.origin) this.#finishError();
    if (isAside(text)) {
      if (text !== "") this.options.onOtherText?.(raw);
      return;
    }
    if (origin === this.#origin) this.#adjacent = false;
    this.#script.noteText(text);
    this.options.onOtherText?.(raw);
  }

  #finishError(): void {
    const error = this.#error;
    this.#error = undefined;
    error?.finish(error.text.toString());
  }
}

/** An error that more work would excuse cannot be put on an object, since only that object's success would clear it. */
function provisionally(event: ApplierEvent): ApplierEvent {
  const error = "error" in event ? (event.error ?? "") : "";
  return { type: "error", time: event.time, error, fatal: false, provisional: true };
}

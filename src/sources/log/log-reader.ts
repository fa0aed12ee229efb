import { detach } from "../../core/text.js";
import type { Cues } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import { KLOG } from "../../kube/errors.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";
import type { Invocation } from "../../tools/contract/command-line.js";
import type { Dialect, DialectOutput } from "../../tools/contract/dialect.js";
import { dialectsFor, TOOLS, UNMARKED } from "../../tools/index.js";
import { BARE_ERROR, DEPLOY_ERROR, ErrorText, isAside, readBareError, readDeployError } from "./error-text.js";
import { type Gate, gateFor } from "./gate.js";
import { ownView } from "./own-view.js";
import { type Echo, readEcho } from "./script/echo.js";
import { type ErrorForm, type ScriptOptions, ScriptReader } from "./script/script-reader.js";
import { CI_FAILURE } from "./trouble/ci-steps.js";

/** An error that may go on over the next lines. */
interface OpenError {
  text: ErrorText;
  first: Entry;
  finish(text: string): void;
}

/** Says what each entry is: a dialect's event, an echo, a part of an error, or another program's line. */
export class LogReader implements DialectOutput {
  readonly #dialects: ReturnType<Dialect>[];
  readonly #gate: Gate;
  readonly #script: ScriptReader;
  /** The dialect that is reading, and the one that last knew a line. */
  #reading: ReturnType<Dialect> | undefined;
  #speaker: ReturnType<Dialect> | undefined;
  #entry: Entry = { text: "", raw: "", line: 0, stamp: undefined, origin: undefined, json: undefined };
  #error: OpenError | undefined;
  #dryRun = false;
  #isEmbedded = false;

  constructor(
    emit: (event: ApplierEvent) => void,
    private readonly options: ScriptOptions,
  ) {
    const { format, command } = options;
    this.#script = new ScriptReader((event) => {
      if (event.type === "action-group") this.#dryRun = false;
      emit(event);
    }, options);
    this.#dialects = dialectsFor(format).map((dialect) => dialect(this));
    if (command) this.#dialects.unshift(...TOOLS.flatMap((it) => it.dialectWhenWrapped?.(this) ?? []));
    else this.#dialects.unshift(ownView(this));
    this.#gate = gateFor(this.#dialects);
  }

  /** Whether something may be held while a verdict is, or is about to be, given on silence. */
  get mayChangeVerdict(): boolean {
    return (this.isInError || this.#script.holdsErrors) && this.#script.isAfterRun;
  }

  get commands(): readonly Invocation[] {
    return this.#script.suspects;
  }

  get isWaitUnshown(): boolean {
    return this.#script.isWaitUnshown;
  }

  showWait(): void {
    this.#script.showWait();
  }

  get isInError(): boolean {
    return this.#error !== undefined;
  }

  /** The cues of the only lines that it needs for now, if it does not need them all. */
  get cues(): Cues | undefined {
    return this.#script.isIdle && !this.#error ? this.#gate.cues(this.#script.sharesLog) : undefined;
  }

  read(entry: Entry): void {
    this.#entry = entry;
    const { text, origin } = entry;
    const error = this.#error?.first.origin === origin ? this.#error : undefined;
    if (error?.text.expectsBody && error.text.take(text)) return;
    // An applier's lines come together, and need no gate.
    if ((this.#reading || this.#gate.admits(entry)) && this.#offer(entry)) return;
    this.#reading = undefined;
    if (!error?.text.take(text, entry.raw) && !this.#readEmbedded(entry)) this.#passOver();
  }

  onSilence(): void {
    this.#flush();
    this.#script.onSilence();
  }

  noteSeenCall(): void {
    this.finishError();
    this.#script.noteSeenCall();
  }

  end(exit?: EventOf<"exit">): void {
    this.#flush();
    this.#script.end(exit);
  }

  event(event: ApplierEvent): void {
    this.#takeTurn();
    this.finishError();
    this.#script.attribute(event, this.#entry);
  }

  multiline(firstLine: string, build: (error: string) => ApplierEvent): void {
    this.#takeTurn();
    this.finishError();
    const first = this.#entry;
    const finish = (text: string): void => this.#script.attribute(build(text), first);
    this.#error = { text: new ErrorText(firstLine, this.#script.isInsideRun), first, finish };
  }

  error(build: (text: string) => ApplierEvent): void {
    this.#readError(build, this.#isEmbedded ? "quoted" : "unmistakable");
  }

  dryRunSuffix(present: boolean): void {
    if (present !== this.#dryRun) this.event({ type: "start", producer: UNMARKED, dryRun: present });
    this.#dryRun = present;
  }

  isEcho(text: string): boolean {
    return readEcho(text) !== undefined;
  }

  malformed(complaint: string): void {
    this.options.onWarning?.({ message: complaint, line: this.#entry.line });
    this.event({ type: "malformed" });
  }

  /** Says whether a dialect, or the reading of the script, knew the entry. */
  #offer(entry: Entry): boolean {
    // Names cut from a line live as long as the report, and must not keep the line's whole chunk alive.
    if (!entry.json) entry.text = detach(entry.text);
    const { text } = entry;
    for (const dialect of this.#dialects) {
      this.#reading = dialect;
      if (!dialect.read(entry)) continue;
      this.#takeTurn();
      this.#script.noteApplierLine(entry);
      return true;
    }
    this.#reading = undefined;
    const echo = readEcho(text);
    if (echo) this.#readEcho(echo);
    else if (CI_FAILURE.test(text)) this.#readCiFailure();
    else if (DEPLOY_ERROR.test(text)) this.#readError(readDeployError, "unmistakable");
    else if (BARE_ERROR.test(text)) this.#readError(readBareError, "bare");
    else return false;
    return true;
  }

  #flush(): void {
    this.#reading = undefined;
    this.#takeTurn();
    this.finishError();
  }

  /** Keeps events in order when one dialect holds some back and another speaks. */
  #takeTurn(): void {
    const previous = this.#speaker;
    if (previous === this.#reading) return;
    this.#speaker = this.#reading;
    previous?.flush?.();
  }

  #readEcho(echo: Echo): void {
    // A background job's echoes can come in the middle of a run, and must not cut short what its dialect holds.
    if (this.#script.isInsideRun) this.finishError();
    else this.#flush();
    this.#script.noteEcho(echo, this.#entry);
  }

  #readCiFailure(): void {
    this.finishError();
    this.#script.noteCiFailure(this.#entry);
  }

  #readError(build: (text: string) => ApplierEvent, form: ErrorForm): void {
    this.#takeTurn();
    this.finishError();
    const first = this.#entry;
    const finish = this.#script.beginError(first, build, form);
    this.#error = { text: new ErrorText(first.text, false), first, finish };
  }

  /** Says whether the entry is another program's line with an applier's inside. */
  #readEmbedded(entry: Entry): boolean {
    // A box wraps its lines, and only repeats what was printed before it. JSON and klog are a controller's own log.
    if (entry.json || entry.text.startsWith("│") || KLOG.test(entry.text) || this.#script.isBeside(entry)) return false;
    for (const { embedded } of this.#dialects) {
      const text = embedded?.find(entry.text, this.#script.hasWorked);
      if (!text) continue;
      [this.#entry, this.#isEmbedded] = [{ ...entry, text }, true];
      const isKnown = this.#offer(this.#entry);
      [this.#entry, this.#isEmbedded] = [entry, false];
      return isKnown;
    }
    return false;
  }

  #passOver(): void {
    const { text, origin } = this.#entry;
    if (origin === this.#error?.first.origin) this.finishError();
    if (!isAside(text)) this.#script.noteOtherLine(this.#entry);
  }

  finishError(): void {
    const error = this.#error;
    this.#error = undefined;
    error?.finish(error.text.toString());
  }
}

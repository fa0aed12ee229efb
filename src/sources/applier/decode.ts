import { type OperatorFunction, pipe } from "rxjs";
import { InputError, type Limits } from "../../core/limits.js";
import { cleanMessage, printable } from "../../core/text.js";
import { type Transformer, transform } from "../../core/transform.js";
import type { WarningOptions } from "../../core/warning.js";
import type { Chunk } from "../../io/log/bytes.js";
import { toEntries } from "../../io/log/entries.js";
import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import type { Dialect, DialectOutput } from "./dialects/dialect.js";
import { DIALECTS, type DialectName } from "./dialects/index.js";
import { cleanError, ErrorText, isAside, isBareError, isCommandEcho, readBareError } from "./error-text.js";
import { type ApplierEvent, isActionEvent, isUnmarked } from "./event.js";

/** Options of {@link decodeApplierLog}. */
export interface DecodeOptions extends Omit<Limits, "maxOperations">, WarningOptions {
  /** Read this dialect only. Default: each line is recognised by its content. */
  format?: DialectName;
}

/**
 * Turns the text or bytes of a log, split anywhere, into applier events. Other programs' lines are passed over. A
 * malformed event goes to `onWarning`, and leaves a `malformed` event so that the run cannot end Succeeded. Errors
 * with an {@link InputError} on binary input or past a limit.
 */
export function decodeApplierLog(options: DecodeOptions = {}): OperatorFunction<Chunk, ApplierEvent> {
  return pipe(toEntries(options), toEvents(options));
}

/** `onOtherText` gets what is not an event, and the text of errors, as they were written. */
export function toEvents(
  options: DecodeOptions,
  onOtherText?: (text: string) => void,
): OperatorFunction<Entry, ApplierEvent> {
  return transform((emit) => new LogReader(emit, options, onOtherText));
}

/** An error that may go on over the next lines. */
interface OpenError {
  text: ErrorText;
  first: Entry;
  finish(text: string): void;
}

const MAX_EARLY_ERRORS = 20;

/** Offers each entry to the dialects, and decides whose the lines are that none of them knows. */
class LogReader implements Transformer<Entry>, DialectOutput {
  readonly #dialects: ReturnType<Dialect>[];
  /** The dialect that is reading, and the one that last knew a line. */
  #reading: ReturnType<Dialect> | undefined;
  #speaker: ReturnType<Dialect> | undefined;
  #entry: Entry = { text: "", raw: "", line: 0, stamp: undefined, origin: undefined, json: undefined };
  #error: OpenError | undefined;
  /** Error lines from before any event. They are the applier's only if no event ever comes. */
  #early: { event: ApplierEvent & { error: string }; line: number }[] | undefined = [];
  #origin: string | undefined;
  #insideRun = false;
  #straightAfter = false;
  #groups = 0;
  #dryRun = false;

  constructor(
    private readonly emit: (event: ApplierEvent) => void,
    private readonly options: DecodeOptions,
    private readonly onOtherText?: (text: string) => void,
  ) {
    const { format } = options;
    if (format && !Object.hasOwn(DIALECTS, format)) {
      throw new InputError(`unknown format "${format}": use one of ${Object.keys(DIALECTS).join(", ")}`);
    }
    this.#dialects = (format ? [DIALECTS[format]] : Object.values(DIALECTS)).map((dialect) => dialect(this));
  }

  next(entry: Entry): void {
    this.#entry = entry;
    const error = this.#error?.first.origin === entry.origin ? this.#error : undefined;
    if (error?.text.expectsBody && error.text.take(entry.text)) return;
    for (const dialect of this.#dialects) {
      this.#reading = dialect;
      if (!dialect.read(entry)) continue;
      this.#takeTurn();
      this.#origin = entry.origin;
      this.#straightAfter = true;
      return;
    }
    this.#reading = undefined;
    if (isBareError(entry.text)) this.#readBareError(entry);
    else if (!error?.text.take(entry.text)) this.#passOver(entry);
  }

  end(): void {
    this.#reading = undefined;
    this.#takeTurn();
    this.#finishError();
    const early = this.#early ?? [];
    this.#early = undefined;
    for (const { event } of early) this.emit(event);
  }

  event(event: ApplierEvent): void {
    this.#takeTurn();
    this.#finishError();
    this.#pass(event, this.#entry);
  }

  multiline(firstLine: string, build: (error: string) => ApplierEvent): void {
    this.#takeTurn();
    this.#finishError();
    const first = this.#entry;
    // kubectl's errors come last, so the whole line is the error. After kpt's, the run goes on.
    const enclosed = firstLine !== first.text && this.#insideRun;
    const finish = (text: string): void => {
      if (firstLine === first.text) this.onOtherText?.(text);
      this.#pass(build(text), first);
    };
    this.#error = { text: new ErrorText(firstLine, enclosed), first, finish };
  }

  dryRunSuffix(present: boolean): void {
    if (present !== this.#dryRun) this.event({ type: "start", dryRun: present });
    this.#dryRun = present;
  }

  malformed(complaint: string): void {
    this.options.onWarning?.({ message: complaint, line: this.#entry.line });
    this.event({ type: "malformed" });
  }

  /** Keeps events in order when one dialect holds some back and another speaks. */
  #takeTurn(): void {
    const previous = this.#speaker;
    if (previous === this.#reading) return;
    this.#speaker = this.#reading;
    previous?.flush?.();
  }

  #pass(event: ApplierEvent, entry: Entry): void {
    if (this.#early) for (const early of this.#early) this.#disown(early.event.error, early.line);
    this.#early = undefined;
    if (entry.stamp) event.time ??= timeOfEntry(entry);
    cleanError(event, this.options.maxMessageBytes);
    this.#insideRun = this.#leavesRunOpen(event);
    this.emit(event);
  }

  /** Whether more of the run must follow this event. */
  #leavesRunOpen(event: ApplierEvent): boolean {
    if (event.type === "malformed") return this.#insideRun;
    if (event.type === "action-group") {
      if (event.status === "Started") return true;
      const closing = event.action === "Inventory" && this.#groups > 0;
      this.#groups = closing ? 0 : this.#groups + 1;
      return !closing;
    }
    if (event.type === "init" || event.type === "error") this.#groups = 0;
    if (event.type === "error" || event.type === "results") return false;
    if (event.type === "totals") return this.#groups > 0;
    if (!isUnmarked(event.producer)) return true;
    if (event.type === "wait") return event.operation === "Pending" || event.producer === "old-kpt";
    if (event.type === "status") return event.status !== "Current" && event.status !== "NotFound";
    return !isActionEvent(event) || event.producer === "old-kpt";
  }

  #readBareError(first: Entry): void {
    this.#takeTurn();
    this.#finishError();
    const ours = (this.#insideRun || this.#straightAfter) && first.origin === this.#origin;
    const finish = (text: string): void => {
      const event = { ...readBareError(text), time: timeOfEntry(first) };
      cleanError(event, this.options.maxMessageBytes);
      this.onOtherText?.(text);
      if (ours) this.#pass(event, first);
      else if (!this.#early) this.#disown(event.error, first.line);
      else if (this.#early.length < MAX_EARLY_ERRORS) this.#early.push({ event, line: first.line });
    };
    this.#error = { text: new ErrorText(first.text, false), first, finish };
  }

  #disown(error: string, line: number): void {
    const message = `an error outside any run is taken for another program's: ${printable(cleanMessage(error, 200))}`;
    this.options.onWarning?.({ message, line });
  }

  #passOver({ text, raw, origin }: Entry): void {
    if (origin === this.#error?.first.origin) this.#finishError();
    if (this.#straightAfter && origin === this.#origin && !isAside(text)) this.#straightAfter = false;
    if (isCommandEcho(text)) {
      this.#straightAfter = true;
      this.#origin = origin;
    }
    if (text !== "") this.onOtherText?.(raw);
  }

  #finishError(): void {
    const error = this.#error;
    this.#error = undefined;
    error?.finish(error.text.toString());
  }
}

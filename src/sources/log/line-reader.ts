import { detach } from "../../core/text.js";
import type { Warning } from "../../core/warning.js";
import type { Cues } from "../../io/log/entries.js";
import type { Entry } from "../../io/log/prefix.js";
import { KLOG } from "../../kube/errors.js";
import type { ApplierEvent } from "../../mapping/event.js";
import type { Dialect, DialectOutput, Printer } from "../../tools/contract/dialect.js";
import { UNMARKED } from "../../tools/index.js";
import { BARE_ERROR, DEPLOY_ERROR, ErrorText, isAside, readError } from "./error-text.js";
import { type Gate, gateFor } from "./gate.js";

/** How sure it is that an error is a deploy's. `quoted`: it is unmistakable, but inside another program's line. */
export type ErrorForm = "bare" | "unmistakable" | "quoted";

/** What gives the lines their meaning. The optional parts are for output that other programs have a share in. */
export interface LineListener {
  /** Takes the complaint about an unreadable event. Without it, the `malformed` event has that complaint. */
  readonly onWarning?: (warning: Warning) => void;
  onEvent(event: ApplierEvent, entry: Entry): void;
  /** Called at an error's first line. What it returns is called with the whole text. */
  beginError(first: Entry, build: (text: string) => ApplierEvent, form: ErrorForm): (text: string) => void;
  /** Is offered what no dialect knows, and says whether that is the script's own, such as an echo. */
  readScriptLine?(entry: Entry): boolean;
  mayEmbed?(entry: Entry): boolean;
  onApplierLine?(entry: Entry): void;
  onOtherLine?(entry: Entry): void;
}

/** Says what each entry is: a dialect's event, a part of an error, a line of the script, or another program's line. */
export class LineReader implements DialectOutput {
  readonly #dialects: ReturnType<Dialect>[];
  readonly #gate: Gate;
  /** The dialect that is reading, and the one that last knew a line. */
  #reading: ReturnType<Dialect> | undefined;
  #previous: ReturnType<Dialect> | undefined;
  #entry: Entry = { text: "", raw: "", line: 0, stamp: undefined, origin: undefined, json: undefined };
  /** An error that may go on over the next lines. */
  #error: { text: ErrorText; origin: string | undefined; finish(text: string): void } | undefined;
  #dryRun = false;
  #isEmbedded = false;

  /** `isInsideRun`: the format promises another event, so all until then is part of an event's error. */
  constructor(
    dialects: readonly Dialect[],
    readonly printer: Printer & { readonly isInsideRun: boolean; readonly hasWorked?: boolean },
    private readonly listener: LineListener,
  ) {
    this.#dialects = dialects.map((dialect) => dialect(this));
    this.#gate = gateFor(this.#dialects);
  }

  get isInError(): boolean {
    return this.#error !== undefined;
  }

  /** The cues of the only lines that it needs for now, if it does not need them all. */
  cues(isShared: boolean): Cues | undefined {
    return this.#error ? undefined : this.#gate.cues(isShared);
  }

  read(entry: Entry): void {
    this.#entry = entry;
    const { text, origin } = entry;
    const error = this.#error?.origin === origin ? this.#error : undefined;
    if (error?.text.expectsBody && error.text.take(text)) return;
    // An applier's lines come together, and need no gate.
    if ((this.#reading || this.#gate.admits(entry)) && this.#offer(entry)) return;
    this.#reading = undefined;
    if (error?.text.take(text, entry.raw) || this.#readEmbedded(entry)) return;
    if (error) this.finishError();
    if (!isAside(text)) this.listener.onOtherLine?.(entry);
  }

  /** Passes on all that it and its dialects hold back. */
  flush(): void {
    this.#reading = undefined;
    this.#catchUp();
  }

  finishError(): void {
    const error = this.#error;
    this.#error = undefined;
    error?.finish(error.text.toString());
  }

  event(event: ApplierEvent): void {
    this.#catchUp();
    if (event.type === "action-group") this.#dryRun = false;
    this.listener.onEvent(event, this.#entry);
  }

  multiline(firstLine: string, build: (error: string) => ApplierEvent): void {
    this.#catchUp();
    const first = this.#entry;
    const finish = (text: string): void => this.listener.onEvent(build(text), first);
    this.#error = { text: new ErrorText(firstLine, this.printer.isInsideRun), origin: first.origin, finish };
  }

  error(build: (text: string) => ApplierEvent, form: ErrorForm = this.#isEmbedded ? "quoted" : "unmistakable"): void {
    this.#catchUp();
    const first = this.#entry;
    const finish = this.listener.beginError(first, build, form);
    this.#error = { text: new ErrorText(first.text, false), origin: first.origin, finish };
  }

  dryRunSuffix(present: boolean): void {
    if (present !== this.#dryRun) this.event({ type: "start", producer: UNMARKED, dryRun: present });
    this.#dryRun = present;
  }

  malformed(complaint: string): void {
    const { onWarning } = this.listener;
    onWarning?.({ message: complaint, line: this.#entry.line });
    this.event(onWarning ? { type: "malformed" } : { type: "malformed", message: complaint });
  }

  #offer(entry: Entry): boolean {
    // Names cut from a line live as long as the report, and must not keep the line's whole chunk alive.
    if (!entry.json) entry.text = detach(entry.text);
    for (const dialect of this.#dialects) {
      this.#reading = dialect;
      if (!dialect.read(entry)) continue;
      this.#takeTurn();
      this.listener.onApplierLine?.(entry);
      return true;
    }
    this.#reading = undefined;
    if (this.listener.readScriptLine?.(entry)) return true;
    if (DEPLOY_ERROR.test(entry.text)) this.error(readError);
    else if (BARE_ERROR.test(entry.text)) this.error(readError, "bare");
    else return false;
    return true;
  }

  /** Says whether the entry is another program's line with an applier's inside. */
  #readEmbedded(entry: Entry): boolean {
    // A box wraps its lines, and only repeats what was printed before it. JSON and klog are a controller's own log.
    if (entry.json || entry.text.startsWith("│") || KLOG.test(entry.text) || !this.listener.mayEmbed?.(entry))
      return false;
    for (const { embedded } of this.#dialects) {
      const text = embedded?.find(entry.text, !!this.printer.hasWorked);
      if (!text) continue;
      [this.#entry, this.#isEmbedded] = [{ ...entry, text }, true];
      const isKnown = this.#offer(this.#entry);
      [this.#entry, this.#isEmbedded] = [entry, false];
      return isKnown;
    }
    return false;
  }

  /** Passes on what comes before the present line's news. */
  #catchUp(): void {
    this.#takeTurn();
    this.finishError();
  }

  /** Keeps events in order when one dialect holds some back and another knows a line. */
  #takeTurn(): void {
    const previous = this.#previous;
    this.#previous = this.#reading;
    if (previous !== this.#reading) previous?.flush?.();
  }
}

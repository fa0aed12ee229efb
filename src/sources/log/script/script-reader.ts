import type { Cues } from "../../../io/log/entries.js";
import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import { dialectsFor, PRODUCERS, TOOLS } from "../../../tools/index.js";
import { HEALTHY_AGAIN } from "../error-text.js";
import { type ErrorForm, type LineListener, LineReader } from "../line-reader.js";
import { ownView } from "../own-view.js";
import { CI_FAILURE, endsStep } from "../trouble/bystanders.js";
import { Troubles } from "../trouble/troubles.js";
import { type Echo, readEcho } from "./echo.js";
import { EchoedWaits } from "./echoed-waits.js";
import { ScriptErrors } from "./errors.js";
import { canPrint, type Script } from "./script.js";
import type { Suspect } from "./whereabouts.js";

const ONLY_ECHOES = "the log shows commands, and none of their results";

/** Reads each line of a script's output for what it means at that point of the script. */
export class ScriptReader implements LineListener {
  readonly lines: LineReader;
  readonly waits: EchoedWaits;
  readonly onWarning: LineListener["onWarning"] = (warning) => this.script.options.onWarning?.(warning);
  readonly #troubles: Troubles;
  readonly #errors: ScriptErrors;

  constructor(private readonly script: Script) {
    const { emit, options } = script;
    this.#troubles = new Troubles(emit);
    this.#errors = new ScriptErrors(script, this.#troubles);
    this.waits = new EchoedWaits(script);
    const first = options.command ? TOOLS.flatMap((it) => it.dialectWhenWrapped ?? []) : [ownView];
    this.lines = new LineReader([...first, ...dialectsFor(options.format)], script, this);
  }

  /** Whether an error is held after the end of a run, when silence gives that run its verdict. */
  get mayChangeVerdict(): boolean {
    if (!this.lines.isInError && !this.#errors.anyHeld && !this.#troubles.endsInError) return false;
    const bounds = this.script.options.link.bounds;
    return this.script.hasWorked && !!bounds && bounds.traits.endMarker !== "none" && !bounds.isInside;
  }

  /** The cues of the only lines that can change anything for now, unless any line can. */
  get cues(): Cues | undefined {
    const { isIdle, applierOrigin } = this.script;
    return isIdle && this.#troubles.isIdle ? this.lines.cues(applierOrigin !== undefined) : undefined;
  }

  mayEmbed(entry: Entry): boolean {
    return !this.#troubles.bystanders.printed(entry);
  }

  onApplierLine({ origin }: Entry): void {
    this.script.applierOrigin = origin;
    this.script.adjacent = true;
  }

  onOtherLine(entry: Entry): void {
    this.script.noteText(entry);
    if (HEALTHY_AGAIN.test(entry.text)) this.#errors.excuse("healthy");
    if (this.script.commands.length > 0 && !this.script.options.command && endsStep(entry.text)) {
      this.waits.withdraw();
      this.script.endStep();
    }
    this.#troubles.noteLine(entry);
  }

  readScriptLine(entry: Entry): boolean {
    const echo = readEcho(entry.text);
    if (!echo && !CI_FAILURE.test(entry.text)) return false;
    // A background job's echoes can come in the middle of a run, and must not cut short what its dialect holds.
    if (echo && !this.script.isInsideRun) this.lines.flush();
    else this.lines.finishError();
    this.script.adjacent = false;
    if (echo) this.#onEcho(echo, entry);
    else this.#troubles.noteCiFailure(entry);
    return true;
  }

  #onEcho(echo: Echo, entry: Entry): void {
    const { script } = this;
    this.#errors.noteEcho(/^(?:true|:)$/.test(echo.commands[0]?.words[0] ?? ""));
    const before = script.errorSuspects;
    script.noteEcho(echo, entry);
    const running = script.errorSuspects;
    // The `tee` of a pipeline has an echo too, and changes nothing.
    if (running !== before) this.waits.begin(running, script.traced && !script.options.seesCalls);
    script.adjacent = running.some((it) => it?.acts);
    // The script goes on, even if this command prints nothing.
    if (script.adjacent && script.traced) this.#errors.settle("work");
    this.#troubles.noteEcho(echo, entry);
  }

  onEvent(event: ApplierEvent, entry: Entry): void {
    const suspects = this.#suspectsOf(event, entry);
    if (!suspects) return;
    if (event.type !== "status" && event.type !== "totals") {
      this.#errors.noteEvent(event.type === "wrapper" && event.outcome ? "end" : "work");
      // Under a wrapper, the exit code says how it ended.
      if (!this.script.options.command) this.#troubles.noteWork(entry);
    }
    if (entry.stamp) event.time ??= timeOfEntry(entry);
    this.script.hasWorked = true;
    this.script.event(event, suspects);
    this.script.noteOutput(true);
    const { operation } = event as { operation?: string };
    this.#troubles.followsApplierError = operation === "Failed" || operation === "Timeout";
    if (operation === "Successful" && suspects.some((it) => it.awaits))
      this.#troubles.noteError(`${entry.text}, but the condition may be one of failure`, entry, { mayPass: true });
  }

  /** The commands that may have printed an event. Nothing if that shows the event to mean nothing. */
  #suspectsOf(event: ApplierEvent, entry: Entry): readonly Suspect[] | undefined {
    const echoed = entry.origin === this.script.echoOrigin ? this.script.commands : [];
    const suspects = echoed.length > 0 ? echoed.filter((it) => canPrint(it, event)) : echoed;
    if (event.type === "wait" && event.verb) return this.waits.readResult(event, suspects);
    this.waits.withdraw();
    // kubectl's dialect sends a `start` when `(dry run)` appears or disappears. That is no command's output.
    const isSuffix = event.type === "start" && PRODUCERS.traitsOf(event.producer).endMarker === "none";
    return isSuffix || event.type === "malformed" ? this.script.credited : suspects;
  }

  beginError(first: Entry, build: (text: string) => ApplierEvent, form: ErrorForm): (text: string) => void {
    this.waits.withdraw();
    return this.#errors.begin(first, build, form);
  }

  /** A stand-in has seen a call, whose output is read elsewhere. Here it only shows that the script goes on. */
  noteSeenCall(): void {
    this.lines.finishError();
    this.#errors.settle("work");
    this.script.noteOutput(true);
    [this.script.hasWorked, this.script.adjacent] = [true, false];
  }

  /** Rules on all that is held. */
  settle(news: "silence" | "end" | "exit" | "bad-exit"): void {
    this.lines.flush();
    this.#errors.settle(news);
    this.#troubles.settle();
  }

  end(exit?: EventOf<"exit">): void {
    const { script } = this;
    this.settle(!exit || exit.signal ? "end" : exit.code === 0 ? "exit" : "bad-exit");
    if (exit && !exit.signal) this.waits.withdraw();
    else if (!script.isInsideRun) this.waits.show();
    if (this.waits.anyShown && !script.hasWorked) script.emit({ type: "warning", message: ONLY_ECHOES, doubt: true });
    if (exit) script.emit({ ...exit, producer: this.#errors.present });
  }
}

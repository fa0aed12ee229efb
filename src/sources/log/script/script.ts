import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import { nameKey, refOf, SCOPE_PARTS, type Scope, scopeOf } from "../../../kube/identity.js";
import type { ApplierEvent, EventOf } from "../../../mapping/event.js";
import { PRODUCERS } from "../../../tools/index.js";
import { cleanError } from "../error-text.js";
import type { ScriptOptions } from "../options.js";
import { type Echo, readEcho } from "./echo.js";
import { isSame, type Row, type Suspect, Whereabouts } from "./whereabouts.js";

const LOOP = /^(?:for|while|until|do)$|retry/;
const MAX_SUSPECTS = 200;

export function canPrint(command: Suspect, event: ApplierEvent): boolean {
  return command.acts && command.syntax.canPrint(command, event, PRODUCERS.traitsOf(event.producer).tool);
}

/** Follows a script through its echoes, to know which commands each piece of its output can belong to. */
export class Script {
  /** Whether the latest echo came just before its command ran. */
  traced = false;
  /** Whether an applier has printed anything since that echo. */
  answered = false;
  /** Whether an applier has printed any event, or a stand-in has seen a call. */
  hasWorked = false;
  /** Whether nothing but an applier's own asides has come since its last line. */
  adjacent = false;
  /** The container or step of the applier's last line, and that of the last echo. */
  applierOrigin: string | undefined;
  echoOrigin: string | undefined;
  /** The commands that may have printed an event. */
  commands: readonly Suspect[] = [];
  /** Those that the latest event was put down to, and the context that they were said to act in. */
  credited: readonly Suspect[] = [];
  #context: string | undefined;
  /** The commands of the latest echoes in a row. */
  #row: Row = [];
  #lastLine: Row = [];
  #rowIsOpen = false;
  readonly #whereabouts = new Whereabouts();
  /** Whether those commands may run again with no further echo. */
  #loops = false;
  /** The objects that have failed in one of several places. */
  readonly #unplaced = new Set<string>();

  /** The `command` that is being run, if there is one, is taken as if it had been echoed. */
  constructor(
    readonly emit: (event: ApplierEvent) => void,
    readonly options: ScriptOptions,
  ) {
    if (options.command) this.noteEcho({ commands: [{ words: options.command, tolerated: false }], style: "traced" });
  }

  /** The commands that may have printed an error. In a trace that is the last, or one that reads from a pipe. */
  get errorSuspects(): Row {
    if (!this.traced) return this.#row;
    const piped = this.commands.findLast((it) => it.acts && it.args.all("-f", "--filename").includes("-"));
    return piped && !this.#lastLine.some((it) => it?.acts) ? [piped] : this.#lastLine;
  }

  /** Whether another program's output would change nothing. In a trace, it ends a row of echoes. */
  get isIdle(): boolean {
    return !this.adjacent && !(this.traced && this.#rowIsOpen);
  }

  /** Whether the format promises that more of a run will follow. */
  get isInsideRun(): boolean {
    return this.options.link.bounds?.isInside ?? false;
  }

  isEcho(text: string): boolean {
    return readEcho(text) !== undefined;
  }

  noteEcho({ commands, style }: Echo, entry?: Entry): void {
    const traced = style === "traced";
    if (style === "step") this.#whereabouts.beginStep();
    const fresh = !this.#rowIsOpen || style === "step" || traced !== this.traced;
    if (fresh) [this.#row, this.#lastLine] = [[], []];
    // A trace echoes each turn of a loop anew.
    this.#loops = (this.#loops && !fresh && !traced) || commands.some(({ words }) => LOOP.test(words[0] ?? ""));
    this.#rowIsOpen = true;
    this.traced = traced;
    this.answered = false;
    this.echoOrigin = entry?.origin;
    const time = entry && timeOfEntry(entry);
    const line = commands.flatMap((it) => this.#whereabouts.read(it));
    // If another program is listed first, it runs for an unknown time between the echo and the command.
    for (const [i, it] of line.entries())
      if (it && ![...(traced ? [] : this.#row), ...line.slice(0, i)].includes(undefined)) it.echoedAt = time;
    // GitHub prints a script's first line twice: as the step's title, and in the listing.
    const repeated = !traced && line.length === this.#row.length && line.every((it, i) => isSame(it, this.#row[i]));
    if (!repeated && line.length > 0)
      [this.#row, this.#lastLine] = [[...this.#row, ...line].slice(-MAX_SUSPECTS), line];
    this.commands = this.#row.filter((it) => it !== undefined);
  }

  /** A CI step is over, so what follows is not its commands' output. */
  endStep(): void {
    this.commands = this.#row = this.#lastLine = [];
  }

  /**
   * `ours`: it is an applier's event or error. That ends a row of echoes. Other text ends one only in a trace, since a
   * script that is listed whole has lines that are not known for echoes.
   */
  noteOutput(ours: boolean): void {
    this.answered ||= ours;
    if (ours || this.traced) this.#rowIsOpen = false;
  }

  /** A line that is neither an echo nor an applier's. */
  noteText({ text, origin }: Entry): void {
    if (origin === this.applierOrigin) this.adjacent = false;
    this.noteOutput(false);
    this.#whereabouts.noteText(text);
  }

  /**
   * In a pipe or in CI, kubectl's error can be printed before the `created` lines of the same command, which would then
   * look like a retry that worked. A retry is known by its files, so they are forgotten here, unless the echo shows a
   * loop.
   */
  noteFailure(failed: readonly Suspect[]): void {
    if (this.#loops || failed.length !== 1) return;
    this.commands = this.commands.map((it) => (it === failed[0] && it.targets ? { ...it, targets: undefined } : it));
  }

  /** Emits an event as the output of the commands that may have printed it, and says so whenever those change. */
  event(event: ApplierEvent, suspects: readonly Suspect[]): void {
    const known = this.credited;
    const { context } = this.#whereabouts;
    if (context !== this.#context || suspects.length !== known.length || suspects.some((it, i) => it !== known[i])) {
      [this.credited, this.#context] = [suspects, context];
      this.event(commandEvent(suspects, context), suspects);
    }
    if (suspects.length === 1) suspects[0]?.syntax.complete?.(event, suspects[0]);
    cleanError(event, this.options.maxMessageBytes);
    this.emit(event);
    if (suspects.length > 1 && event.type === "apply" && !event.identifier.namespace) this.#noteUnplaced(event);
  }

  /**
   * GitHub Actions lists a whole script before it runs. If that deploys to two namespaces, `service/a` failing and then
   * succeeding looks like a retry, but may be one Service in each.
   */
  #noteUnplaced({ identifier, operation }: EventOf<"apply">): void {
    const key = nameKey(refOf(identifier));
    const differsIn = (part: keyof Scope): boolean =>
      new Set(this.credited.flatMap(({ scope }) => scope?.[part] ?? [])).size > 1;
    if (operation === "Failed" && SCOPE_PARTS.some(differsIn)) this.#unplaced.add(key);
    if (/^(?:Failed|Pending|Skipped)$/.test(operation) || !this.#unplaced.delete(key)) return;
    const message = `${identifier.kind} ${identifier.name} failed and then succeeded, but the script deploys to several places, and its log does not say that both were in the same one`;
    this.emit({ type: "warning", message });
  }
}

/**
 * Says which command the events that follow are of, or what all that they can be of have in common.
 * `context` is where a command that was not echoed acts.
 */
function commandEvent(suspects: readonly Suspect[], context: string | undefined): EventOf<"command"> {
  const [first] = suspects;
  const only = suspects.every((it) => isSame(it, first)) ? first : undefined;
  const isShared = (part: keyof Scope): boolean => suspects.every((it) => it.scope?.[part] === first?.scope?.[part]);
  return {
    type: "command",
    ...(only?.echoedAt && { time: suspects.at(-1)?.echoedAt }),
    command: only && { tool: only.tool, verb: only.retriedAs ?? only.verb, targets: only.targets },
    scope: !first && context ? { context } : scopeOf(first?.scope ?? {}, isShared),
    dryRun: !!first && suspects.every(({ dryRun }) => dryRun),
  };
}

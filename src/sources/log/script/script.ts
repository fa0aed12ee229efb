import { detach } from "../../../core/text.js";
import { type Entry, timeOfEntry } from "../../../io/log/prefix.js";
import { SCOPE_PARTS, type Scope } from "../../../kube/identity.js";
import type { CommandLine } from "../../../tools/contract/command-line.js";
import { readCommandLine } from "../../../tools/index.js";
import type { ScriptOptions } from "../options.js";
import { type Echo, isKnown, withoutLaunchers } from "./echo.js";
import { Folders } from "./folders.js";

/** Commands that print no errors of the kind that is looked for, or that only pass a pipe on. */
const BYSTANDERS =
  /^(?:set|export|cd|pushd|popd|echo|printf|sleep|true|:|test|\[\[?|read|local|fi|done|for|while|until|do|break|cat|tee|sed|awk|grep|envsubst|head|tail|sort|cut|tr|ts)$/;
const LOOP = /^(?:for|while|until|do)$|retry/;
const SWITCHED = /^(?:✔ )?Switched to context "([^"]{1,512})"\.$/;
const MAX_SUSPECTS = 200;

/** An echoed command that may have printed what comes next. */
export interface Suspect extends Omit<CommandLine, "scope"> {
  /** Where it acts, by its flags and by what the script did before it. */
  scope: Scope | undefined;
  /** Its files, or else the objects that it names. Absent if the log does not show which. */
  targets: string[] | undefined;
  /** Whether `|| true` follows it. */
  tolerated: boolean;
  /** The time of its echo, unless another program ran between that and its start. */
  echoedAt?: string;
}

/** Echoed commands, with `undefined` for a program that is not an applier's. */
export type Row = readonly (Suspect | undefined)[];

/** Follows a script through its echoes: where it stands, and which commands the next output can belong to. */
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
  /** The context that kubectl last said it had switched to. It says so with or without an echo. */
  context: string | undefined;
  /** The commands that may have printed an event. */
  suspects: readonly Suspect[] = [];
  /** The commands of the latest echoes in a row. */
  #row: Row = [];
  #lastLine: Row = [];
  #rowIsOpen = false;
  #scope: Scope = {};
  #folders = new Folders();
  /** Whether those commands may run again with no further echo. */
  #loops = false;

  /** The `command` that is being run, if there is one, is taken as if it had been echoed. */
  constructor(readonly options: ScriptOptions) {
    if (options.command) this.noteEcho({ commands: [{ words: options.command, tolerated: false }], style: "traced" });
  }

  /** The commands that may have printed an error. In a trace that is the last, or one that reads from a pipe. */
  get errorSuspects(): Row {
    if (!this.traced) return this.#row;
    const piped = this.suspects.findLast((it) => it.acts && it.args.all("-f", "--filename").includes("-"));
    return piped && !this.#lastLine.some((it) => it?.acts) ? [piped] : this.#lastLine;
  }

  /** Whether another program's output would change nothing. In a trace, it ends a row of echoes. */
  get isIdle(): boolean {
    return !this.adjacent && !(this.traced && this.#rowIsOpen);
  }

  noteEcho({ commands, style }: Echo, entry?: Entry): void {
    const traced = style === "traced";
    if (style === "step") this.#folders = new Folders();
    const fresh = !this.#rowIsOpen || style === "step" || traced !== this.traced;
    if (fresh) [this.#row, this.#lastLine] = [[], []];
    // A trace echoes each turn of a loop anew.
    this.#loops = (this.#loops && !fresh && !traced) || commands.some(({ words }) => LOOP.test(words[0] ?? ""));
    this.#rowIsOpen = true;
    this.traced = traced;
    this.answered = false;
    this.echoOrigin = entry?.origin;
    const time = entry && timeOfEntry(entry);
    const line = commands.flatMap(({ words, tolerated }) => this.#read(words, tolerated));
    // If another program is listed first, it runs for an unknown time between the echo and the command.
    for (const [i, it] of line.entries())
      if (it && ![...(traced ? [] : this.#row), ...line.slice(0, i)].includes(undefined)) it.echoedAt = time;
    // GitHub prints a script's first line twice: as the step's title, and in the listing.
    const repeated = !traced && line.length === this.#row.length && line.every((it, i) => isSame(it, this.#row[i]));
    if (!repeated && line.length > 0)
      [this.#row, this.#lastLine] = [[...this.#row, ...line].slice(-MAX_SUSPECTS), line];
    this.suspects = this.#row.filter((it) => it !== undefined);
  }

  /** A CI step is over, so what follows is not its commands' output. */
  endStep(): void {
    this.suspects = this.#row = this.#lastLine = [];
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
    const context = SWITCHED.exec(text)?.[1];
    if (context === undefined) return;
    this.context = detach(context);
    this.#switchTo(this.context);
  }

  /**
   * In a pipe or in CI, kubectl's error can be printed before the `created` lines of the same command, which would then
   * look like a retry that worked. A retry is known by its files, so they are forgotten here, unless the echo shows a
   * loop.
   */
  noteFailure(failed: readonly Suspect[]): void {
    if (this.#loops || failed.length !== 1) return;
    this.suspects = this.suspects.map((it) => (it === failed[0] && it.targets ? { ...it, targets: undefined } : it));
  }

  #read(all: readonly string[], tolerated: boolean): Row {
    const { words, variables } = withoutLaunchers(all);
    const [program = "", operand] = words;
    const kubeconfig = variables.findLast((it) => it.startsWith("KUBECONFIG="))?.slice("KUBECONFIG=".length);
    const line = readCommandLine(words);
    if (!line) {
      // `set -x` shows `KUBECONFIG=a kubectl …` as two lines, just like an assignment and a command. So it is taken to
      // hold from here on.
      if (kubeconfig !== undefined) this.#scope = { kubeconfig };
      this.#folders.follow(program, operand);
      if (program === "kubectx") this.#switchTo(operand);
      if (program === "kubens") this.#scope = { ...this.#scope, namespace: operand };
      return program === "" || BYSTANDERS.test(program) ? [] : [undefined];
    }
    const { scope: own, switchesTo = {}, files, subjects, qualifier } = line;
    if ("context" in switchesTo) this.#switchTo(switchesTo.context);
    else this.#scope = { ...this.#scope, ...switchesTo };

    const base = kubeconfig === undefined ? this.#scope : { kubeconfig };
    const scope: Scope = {
      kubeconfig: own.kubeconfig ?? base.kubeconfig,
      context: own.context ?? base.context,
      namespace: own.namespace ?? (own.context ? undefined : base.namespace),
      package: this.#folders.resolve(own.package),
      release: own.release,
    };
    const named = [...files.map((path) => this.#folders.resolve(path)), ...subjects];
    const targets = named.length > 0 && named.every(isKnown) ? named.sort().concat(qualifier || []) : undefined;
    return [Object.assign(line, { scope: scopeOf(scope, (part) => isKnown(scope[part])), targets, tolerated })];
  }

  #switchTo(context: string | undefined): void {
    this.#scope = { kubeconfig: this.#scope.kubeconfig, context };
  }
}

/** The chosen parts of a scope, or nothing if it has none of them. */
export function scopeOf(scope: Scope, isChosen: (part: keyof Scope) => boolean): Scope | undefined {
  const parts = SCOPE_PARTS.filter((part) => scope[part] && isChosen(part));
  return parts.length > 0 ? Object.fromEntries(parts.map((part) => [part, scope[part]])) : undefined;
}

/** Whether two echoes show the same work. */
export function isSame(a: Suspect | undefined, b: Suspect | undefined): boolean {
  return JSON.stringify([a?.verb, a?.targets, a?.scope]) === JSON.stringify([b?.verb, b?.targets, b?.scope]);
}

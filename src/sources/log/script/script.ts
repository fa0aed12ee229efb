import { detach } from "../../../core/text.js";
import { SCOPE_PARTS, type Scope } from "../../../kube/identity.js";
import type { CommandLine } from "../../../tools/contract/command-line.js";
import { readCommandLine } from "../../../tools/index.js";
import { type Echo, withoutLaunchers } from "./echo.js";
import { Folders } from "./folders.js";
import { isKnown } from "./shell.js";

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

/** Follows a script through its echoes: where it stands, and which commands the next output can belong to. */
export class Script {
  /** Whether the latest echo came just before its command ran. */
  traced = false;
  /** Whether an applier has printed anything since that echo. */
  answered = false;
  /** The commands of the latest echoes in a row, with `undefined` for a program that is not an applier's. */
  #row: (Suspect | undefined)[] = [];
  #lastLine: (Suspect | undefined)[] = [];
  #rowIsOpen = false;
  #scope: Scope = {};
  #folders = new Folders();
  /** Whether those commands may run again with no further echo. */
  #loops = false;
  /** The context that kubectl last said it had switched to. It says so with or without an echo. */
  context: string | undefined;

  /** The commands that may have printed an event. */
  suspects: readonly Suspect[] = [];

  /** The commands that may have printed an error. In a trace that is the last, or one that reads from a pipe. */
  get errorSuspects(): (Suspect | undefined)[] {
    if (!this.traced) return this.#row;
    const piped = this.suspects.findLast((it) => it.acts && it.args.all("-f", "--filename").includes("-"));
    return piped && !this.#lastLine.some((it) => it?.acts) ? [piped] : this.#lastLine;
  }

  /** Whether another program's output would change nothing. In a trace, it ends a row of echoes. */
  get isIdle(): boolean {
    return !(this.traced && this.#rowIsOpen);
  }

  noteEcho({ commands, style }: Echo, time?: string): void {
    const traced = style === "traced";
    if (style === "step") this.#folders = new Folders();
    const fresh = !this.#rowIsOpen || style === "step" || traced !== this.traced;
    if (fresh) [this.#row, this.#lastLine] = [[], []];
    // A trace echoes each turn of a loop anew.
    this.#loops = (this.#loops && !fresh && !traced) || commands.some(({ words }) => LOOP.test(words[0] ?? ""));
    this.#rowIsOpen = true;
    this.traced = traced;
    this.answered = false;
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

  /** Takes the command that is being run, as if it had been echoed. */
  noteCommand(words: readonly string[]): void {
    this.noteEcho({ commands: [{ words: [...words], tolerated: false }], style: "traced" });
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
  noteText(text: string): void {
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

  #read(all: readonly string[], tolerated: boolean): (Suspect | undefined)[] {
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
    const { scope: own, switchesTo = {} } = line;
    if ("context" in switchesTo) this.#switchTo(switchesTo.context);
    else this.#scope = { ...this.#scope, ...switchesTo };

    const base = kubeconfig === undefined ? this.#scope : { kubeconfig };
    const scope = {
      kubeconfig: own.kubeconfig ?? base.kubeconfig,
      context: own.context ?? base.context,
      namespace: own.namespace ?? (own.context ? undefined : base.namespace),
    };
    return [suspectOf(line, scope, (path) => this.#folders.resolve(path), tolerated)];
  }

  #switchTo(context: string | undefined): void {
    this.#scope = { kubeconfig: this.#scope.kubeconfig, context };
  }
}

/** A command that acts in `place`. `locate` spells each of its paths as the script's other commands would. */
function suspectOf(
  line: CommandLine,
  place: Scope,
  locate: (path: string) => string | undefined,
  tolerated: boolean,
): Suspect {
  const { scope, files, subjects, qualifier } = line;
  const named = [...files.map(locate), ...subjects];
  return {
    ...line,
    scope: knownParts({ ...place, package: scope.package && locate(scope.package), release: scope.release }),
    targets:
      named.length > 0 && named.every(isKnown) ? [...named.sort(), ...(qualifier ? [qualifier] : [])] : undefined,
    tolerated,
  };
}

/** The parts of a scope that all of these commands have alike. */
export function sharedScope([first, ...rest]: readonly Suspect[]): Scope | undefined {
  const shared = SCOPE_PARTS.filter(
    (part) => first?.scope?.[part] && rest.every((it) => it.scope?.[part] === first.scope?.[part]),
  );
  return shared.length > 0 ? Object.fromEntries(shared.map((part) => [part, first?.scope?.[part]])) : undefined;
}

function knownParts(scope: Scope): Scope | undefined {
  const known = Object.entries(scope).filter(([, value]) => isKnown(value));
  return known.length > 0 ? Object.fromEntries(known) : undefined;
}

/** Whether two echoes show the same work. */
export function isSame(a: Suspect | undefined, b: Suspect | undefined): boolean {
  return JSON.stringify([a?.verb, a?.targets, a?.scope]) === JSON.stringify([b?.verb, b?.targets, b?.scope]);
}

import { SCOPE_PARTS, type Scope } from "../../../kube/identity.js";
import { shortKindOf } from "../../../kube/kinds.js";
import type { Echo } from "./echo.js";
import { withoutLaunchers } from "./echo.js";
import { type Invocation, readInvocation } from "./invocation.js";

/** A command that may have printed what comes next. */
export interface Suspect extends Omit<Invocation, "scope"> {
  /** Where it acts, by its flags and by what the script did before it. */
  scope: Scope | undefined;
  /** Its files, or else the objects that it names. Absent if the log does not show which. */
  targets: string[] | undefined;
  tolerated: boolean;
}

/** Commands that print no errors of the kind that is looked for, or that only pass a pipe on. */
const BYSTANDERS =
  /^(?:set|export|cd|pushd|popd|echo|printf|sleep|true|:|test|\[\[?|read|local|fi|done|for|cat|tee|sed|grep|envsubst|head|tail)$/;
const MAX_SUSPECTS = 200;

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
  /** The working folder and those before it, from where the script began. `undefined` once that is not known. */
  #folders: (string | undefined)[] = ["."];

  /** The commands that may have printed an event. */
  suspects: readonly Suspect[] = [];

  /** The commands that may have printed an error. In a trace that is the last, or one that reads from a pipe. */
  get errorSuspects(): (Suspect | undefined)[] {
    if (!this.traced) return this.#row;
    const piped = this.suspects.findLast((it) => it.acts && it.args.all("-f", "--filename").includes("-"));
    return piped && !this.#lastLine.some((it) => it?.acts) ? [piped] : this.#lastLine;
  }

  noteEcho({ commands, style }: Echo): void {
    const traced = style === "traced";
    if (style === "step") this.#folders = ["."];
    if (!this.#rowIsOpen || style === "step" || traced !== this.traced) [this.#row, this.#lastLine] = [[], []];
    this.#rowIsOpen = true;
    this.traced = traced;
    this.answered = false;
    const line = commands.flatMap(({ words, tolerated }) => this.#read(words, tolerated));
    // A step's title repeats its first line.
    const repeated = !traced && line.length === this.#row.length && line.every((it, i) => isSame(it, this.#row[i]));
    if (!repeated && line.length > 0)
      [this.#row, this.#lastLine] = [[...this.#row, ...line].slice(-MAX_SUSPECTS), line];
    this.suspects = this.#row.filter((it) => it !== undefined);
  }

  /** Takes a command that is known to be the only one, as if it had been echoed. */
  noteCommand(words: readonly string[]): void {
    this.noteEcho({ commands: [{ words: [...words], tolerated: false }], style: "traced" });
  }

  /** `ours`: it is an applier's event or error. The lines of a listed script can have any others between them. */
  noteOutput(ours: boolean): void {
    this.answered ||= ours;
    if (ours || this.traced) this.#rowIsOpen = false;
  }

  #read(all: readonly string[], tolerated: boolean): (Suspect | undefined)[] {
    const { words, variables } = withoutLaunchers(all);
    const [program = "", operand] = words;
    const kubeconfig = variables.findLast((it) => it.startsWith("KUBECONFIG="))?.slice("KUBECONFIG=".length);
    const invocation = readInvocation(words);
    if (!invocation) {
      // A trace shows `KUBECONFIG=a kubectl` on two lines, so a variable by itself is taken to last.
      if (kubeconfig !== undefined) this.#scope = { kubeconfig };
      if (/^(?:cd|pushd|popd)$/.test(program)) this.#move(program === "popd" ? "-" : operand);
      if (program === "kubectx") this.#switchTo(operand);
      if (program === "kubens") this.#scope = { ...this.#scope, namespace: operand };
      return program === "" || BYSTANDERS.test(program) ? [] : [undefined];
    }
    const { tool, verb, operands, scope: own } = invocation;
    if (verb === "config use-context") this.#switchTo(operands[0]);
    if (verb === "config set-context" || verb === "project")
      this.#scope = { ...this.#scope, namespace: own.namespace ?? operands[0] };

    const base = kubeconfig === undefined ? this.#scope : { kubeconfig };
    const scope: Scope = {
      kubeconfig: own.kubeconfig ?? base.kubeconfig,
      context: own.context ?? base.context,
      namespace: own.namespace ?? (own.context ? undefined : base.namespace),
      package: tool === "kpt" ? this.#resolve(operands[0] ?? ".") : undefined,
      release: tool === "helm" ? operands[0] : undefined,
    };
    return [{ ...invocation, scope: knownParts(scope), targets: this.#targetsOf(invocation, scope), tolerated }];
  }

  #targetsOf({ tool, args, operands }: Invocation, scope: Scope): string[] | undefined {
    const files = args.all("-f", "--filename", "-k", "--kustomize").flatMap((it) => it.split(","));
    // An operand with `=` is a label or an image to set, not an object.
    const named = operands.filter((it) => !it.includes("=")).flatMap((it) => it.split("/"));
    const objects = named.map((it, i) => (i === 0 ? shortKindOf(it) : it)).join("/");
    const targets =
      tool === "kubectl"
        ? [...files.map((it) => this.#resolve(it)), ...args.all("-l", "--selector"), ...(objects ? [objects] : [])]
        : [scope.package ?? scope.release];
    return targets.every(isKnown) ? targets.sort() : undefined;
  }

  #switchTo(context: string | undefined): void {
    this.#scope = { kubeconfig: this.#scope.kubeconfig, context };
  }

  #move(to: string | undefined): void {
    const [here, before] = [this.#folders.at(-1), this.#folders.at(-2)];
    // A trace does not show a subshell's end, so `(cd a; …)` twice looks like going to a/a.
    const again = to !== undefined && to !== ".." && `/${here}`.endsWith(`/${normalize(to)}`);
    this.#folders = [here, to === "-" ? before : again ? here : this.#resolve(to)];
  }

  #resolve(path: string | undefined): string | undefined {
    const here = this.#folders.at(-1);
    if (!isKnown(path) || path === "-" || /^\/(?:dev|proc)\//.test(path)) return undefined;
    return /^(?:\/|~|\w+:)/.test(path) ? normalize(path) : here && normalize(`${here}/${path}`);
  }
}

/** The parts of a scope that all of these commands have alike. */
export function sharedScope([first, ...rest]: readonly Suspect[]): Scope | undefined {
  const shared = SCOPE_PARTS.filter((part) => rest.every((it) => it.scope?.[part] === first?.scope?.[part]));
  return knownParts(Object.fromEntries(shared.map((part) => [part, first?.scope?.[part]])));
}

function knownParts(scope: Scope): Scope | undefined {
  const known = Object.entries(scope).filter(([, value]) => isKnown(value));
  return known.length > 0 ? Object.fromEntries(known) : undefined;
}

/** A variable that was not expanded could be anything. So could a value that CI masked. */
function isKnown(value: string | undefined): value is string {
  return !!value && !/[$`]|\*\*\*|\[MASKED\]/.test(value);
}

function isSame(a: Suspect | undefined, b: Suspect | undefined): boolean {
  return JSON.stringify([a?.verb, a?.targets, a?.scope]) === JSON.stringify([b?.verb, b?.targets, b?.scope]);
}

function normalize(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "." && part !== "") parts.push(part);
  }
  return (path.startsWith("/") ? "/" : "") + parts.join("/") || ".";
}

import { detach } from "../../../core/text.js";
import { type Scope, scopeOf } from "../../../kube/identity.js";
import type { CommandLine } from "../../../tools/contract/command-line.js";
import { readCommandLine } from "../../../tools/index.js";
import { isKnown, type SimpleCommand, withoutLaunchers } from "./echo.js";

/** Commands that print no errors of the kind that is looked for, or that only pass a pipe on. */
const BYSTANDERS =
  /^(?:set|export|cd|pushd|popd|echo|printf|sleep|true|:|test|\[\[?|read|local|fi|done|for|while|until|do|break|cat|tee|sed|awk|grep|envsubst|head|tail|sort|cut|tr|ts)$/;
const SWITCHED = /^(?:✔ )?Switched to context "([^"]{1,512})"\.$/;
const MAX_PUSHED = 100;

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

/** Whether two echoes show the same work. */
export function isSame(a: Suspect | undefined, b: Suspect | undefined): boolean {
  return JSON.stringify([a?.verb, a?.targets, a?.scope]) === JSON.stringify([b?.verb, b?.targets, b?.scope]);
}

/** Follows a script from folder to folder and from context to context, to say where each of its commands acts. */
export class Whereabouts {
  /** The context that kubectl last said it had switched to. It says so with or without an echo. */
  context: string | undefined;
  #scope: Scope = {};
  /** Folders count from where the script began. Each is `undefined` once it is not known. */
  #here: string | undefined = ".";
  #before: string | undefined;
  #pushed: (string | undefined)[] = [];

  /** A CI step has a shell of its own, but the same kubeconfig. */
  beginStep(): void {
    [this.#here, this.#before, this.#pushed] = [".", undefined, []];
  }

  noteText(text: string): void {
    const context = SWITCHED.exec(text)?.[1];
    if (context === undefined) return;
    this.context = detach(context);
    this.#switchTo(this.context);
  }

  /** Follows an echoed command. Gives nothing for one that cannot have printed anything of interest. */
  read({ words: all, tolerated }: SimpleCommand): Row {
    const { words, variables } = withoutLaunchers(all);
    const [program = "", operand] = words;
    const kubeconfig = variables.findLast((it) => it.startsWith("KUBECONFIG="))?.slice("KUBECONFIG=".length);
    const line = readCommandLine(words);
    if (!line) {
      // `set -x` shows `KUBECONFIG=a kubectl …` as two lines, just like an assignment and a command. So it is taken to
      // hold from here on.
      if (kubeconfig !== undefined) this.#scope = { kubeconfig };
      this.#move(program, operand);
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
      package: this.#resolve(own.package),
      release: own.release,
    };
    const named = [...files.map((path) => this.#resolve(path)), ...subjects];
    const targets = named.length > 0 && named.every(isKnown) ? named.sort().concat(qualifier || []) : undefined;
    return [Object.assign(line, { scope: scopeOf(scope, (part) => isKnown(scope[part])), targets, tolerated })];
  }

  #switchTo(context: string | undefined): void {
    this.#scope = { kubeconfig: this.#scope.kubeconfig, context };
  }

  /** Follows `cd`, `pushd` and `popd`, and ignores any other program. */
  #move(program: string, to: string | undefined): void {
    if (!/^(?:cd|pushd|popd)$/.test(program)) return;
    const here = this.#here;
    if (program === "pushd") this.#pushed = [...this.#pushed.slice(-MAX_PUSHED), here];
    // A trace does not show a subshell's end, so `(cd a; …)` twice looks like going to a/a.
    const again = to !== undefined && to !== ".." && `/${here}`.endsWith(`/${normalize(to)}`);
    if (program === "popd") this.#here = this.#pushed.pop();
    else if (to === "-") this.#here = this.#before;
    else if (!again) this.#here = this.#resolve(to);
    this.#before = here;
  }

  /** Undefined for a path that does not say which file it is, such as standard input. */
  #resolve(path: string | undefined): string | undefined {
    if (!isKnown(path) || path === "-" || /^\/(?:dev|proc)\//.test(path)) return undefined;
    return /^(?:\/|~|\w+:)/.test(path) ? normalize(path) : this.#here && normalize(`${this.#here}/${path}`);
  }
}

function normalize(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "." && part !== "") parts.push(part);
  }
  return (path.startsWith("/") ? "/" : "") + parts.join("/") || ".";
}

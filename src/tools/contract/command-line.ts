import type { Scope } from "../../kube/identity.js";
import type { ApplierEvent } from "../../mapping/event.js";

/** A command's arguments. A flag with no value has `""`. */
export interface Arguments {
  operands: string[];
  /** Every value of a flag, under any of its names, in order. */
  all(...names: string[]): string[];
  /** The same for a flag whose values are lists, as in `-f a.yaml,b.yaml`. */
  list(...names: string[]): string[];
  /** The last value, which is the one that counts. */
  get(...names: string[]): string | undefined;
  /** Whether a boolean flag is given, and not as false. */
  isOn(...names: string[]): boolean;
}

/** What a tool makes of its arguments. */
export interface Meaning {
  /** `apply`, `rollout status`, `set image`. kpt's have no `live`. */
  verb: string;
  /** The operands after the verb. */
  operands: string[];
  /** Whether it changes or waits for anything. If not, it only reads. */
  acts: boolean;
  dryRun: boolean;
  /** What the line itself says of where it acts. */
  scope: Scope;
  /** The paths that say what it works on, as they were typed. `-` is standard input. */
  files: string[];
  /** Whatever else says so: objects, selectors, a release. */
  subjects: string[];
  /** What tells it from other work on the same things, such as the condition that it waits for. */
  qualifier?: string;
  /** Set if it waits for an object to fail, or to stop being ready, which a script may also do on purpose. */
  awaits?: "failure" | "outage";
  /** The verb under which another command counts as its retry, if that is not its own. */
  retriedAs?: string;
  /** Where it makes a script's later commands act. */
  switchesTo?: Pick<Scope, "context" | "namespace">;
}

/** A tool's command line, parsed: whether it was run, seen by a stand-in or echoed in a log. */
export interface CommandLine extends Meaning {
  readonly tool: string;
  readonly syntax: Syntax;
  /** The program and its arguments. */
  readonly words: readonly string[];
  readonly args: Arguments;
}

/** What the reader of a command's output needs to know of that command. */
export interface Invocation extends Pick<CommandLine, "tool" | "verb" | "acts" | "args" | "qualifier" | "awaits"> {
  /** Its files, or else the objects that it names, if they are known. */
  targets?: readonly string[];
}

/** How to read a tool's command lines. */
export interface Syntax {
  /** The names under which it is installed. */
  readonly programs: readonly string[];
  /** The first operands by which its command is known in a log that shows no prompt. */
  readonly commands: Iterable<string>;
  /** The flags that take the next argument if they have no `=`. */
  readonly valued: ReadonlySet<string>;
  /** By verb, those of them that take none there. */
  readonly switches?: ReadonlyMap<string, readonly string[]>;
  /** What a script may well mean to pass over: any failure of these commands, and these errors from any command. */
  readonly tolerable?: { verbs: readonly string[]; errors: RegExp };
  read(args: Arguments): Meaning;
  /** Whether a command that acts can have printed an event, which looks like the work of the tool `writer`. */
  canPrint(command: Invocation, event: ApplierEvent, writer: string): boolean;
  /** If the command waits in silence: the events that say what it waits for, as far as its line shows that. */
  awaitedBy?(command: Pick<CommandLine, "verb" | "operands" | "args">): ApplierEvent[];
  /** Adds to an event, in place, what the command line says and the output does not. */
  complete?(event: ApplierEvent, command: Invocation): void;
}

/** Reads flags as Go's pflag does. */
export function parseArguments(args: readonly string[], { valued, switches }: Syntax): Arguments {
  const operands: string[] = [];
  const flags: [name: string, value: string][] = [];
  const takesValue = (flag: string): boolean => valued.has(flag) && !switches?.get(operands[0] ?? "")?.includes(flag);
  const rest = args.toReversed();
  for (let arg = rest.pop(); arg !== undefined; arg = rest.pop()) {
    const [, name, glued] = /^(--[^=]+|-[^-])=?(.*)$/s.exec(arg) ?? [];
    if (arg === "--") operands.push(...rest.splice(0).reverse());
    else if (name === undefined) operands.push(arg);
    else if (arg === name) flags.push([name, (takesValue(name) && rest.pop()) || ""]);
    else if (takesValue(name) || arg[name.length] === "=") flags.push([name, glued ?? ""]);
    else {
      // Short flags run together, as in `-Rf`.
      flags.push([name, ""]);
      rest.push(`-${glued}`);
    }
  }
  const all = (...names: string[]): string[] => flags.flatMap(([name, value]) => (names.includes(name) ? value : []));
  const get = (...names: string[]): string | undefined => flags.findLast(([name]) => names.includes(name))?.[1];
  const list = (...names: string[]): string[] => all(...names).flatMap((it) => it.split(","));
  return { operands, all, list, get, isOn: (...names) => !/^(?:false|f|0|none)$/i.test(get(...names) ?? "false") };
}

/** A set of flags or commands, from lists that spaces separate. */
export function wordSet(...lists: string[]): ReadonlySet<string> {
  return new Set(lists.join(" ").split(" "));
}

/** The flags with a value that every program built on Kubernetes' cli-runtime has. */
export const CONNECTION_FLAGS =
  "-n --namespace --context --kubeconfig -s --server --token --user --cluster --as --as-group --as-uid --as-user-extra --username --password --request-timeout --cache-dir --certificate-authority --client-certificate --client-key --tls-server-name -v --v";

/** What those flags say of where the command acts. */
export function scopeIn(args: Arguments): Scope {
  return {
    kubeconfig: args.get("--kubeconfig"),
    context: args.get("--context"),
    namespace: args.get("-n", "--namespace"),
  };
}

import type { Scope } from "../../kube/identity.js";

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

/** Reads flags as Go's pflag does. `takesValue` says which take the next argument if they have no `=`. */
export function parseArguments(
  args: readonly string[],
  takesValue: (flag: string, verb: string | undefined) => boolean,
): Arguments {
  const operands: string[] = [];
  const flags: [name: string, value: string][] = [];
  const rest = args.toReversed();
  for (let arg = rest.pop(); arg !== undefined; arg = rest.pop()) {
    const [, name, glued] = /^(--[^=]+|-[^-])=?(.*)$/s.exec(arg) ?? [];
    if (arg === "--") operands.push(...rest.splice(0).reverse());
    else if (name === undefined) operands.push(arg);
    else if (arg === name) flags.push([name, (takesValue(name, operands[0]) && rest.pop()) || ""]);
    else if (takesValue(name, operands[0]) || arg[name.length] === "=") flags.push([name, glued ?? ""]);
    else {
      // Short flags run together, as in `-Rf`.
      flags.push([name, ""]);
      rest.push(`-${glued}`);
    }
  }
  const all = (...names: string[]): string[] => flags.flatMap(([name, value]) => (names.includes(name) ? value : []));
  const get = (...names: string[]): string | undefined => all(...names).at(-1);
  const list = (...names: string[]): string[] => all(...names).flatMap((it) => it.split(","));
  return { operands, all, list, get, isOn: (...names) => !/^(?:false|f|0|none)$/i.test(get(...names) ?? "false") };
}

/** A set of flags, from lists that spaces separate. */
export function flagSet(...lists: string[]): ReadonlySet<string> {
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

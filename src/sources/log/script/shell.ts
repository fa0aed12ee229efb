/** One simple command of a shell line. */
export interface SimpleCommand {
  words: string[];
  /** Whether `|| true` follows it. */
  tolerated: boolean;
}

/** No real command line is longer, and the rest would only cost time. */
const MAX_LINE = 16_384;
const TOKEN =
  /\s*(?:(\|\||&&|[|;&()])|(\d?(?:>&\d|>>?|<<?-?)\s*[^\s|;&()]*)|((?:'[^']*'?|"(?:[^"\\]|\\.)*"?|\$\([^)]*\)?|\$\{\{[^}]*\}\}|\\.?|[^\s|;&()'"\\])+))/gy;

/** Splits a line as a shell would, but expands nothing. Redirections are dropped. */
export function splitCommands(line: string): SimpleCommand[] {
  const commands: SimpleCommand[] = [];
  let words: string[] = [];
  let afterOr = false;
  const end = (): void => {
    const previous = commands.at(-1);
    if (previous && afterOr && (words[0] === "true" || words[0] === ":")) previous.tolerated = true;
    else if (words.length > 0) commands.push({ words, tolerated: false });
    words = [];
  };
  for (const [, operator, , word] of line.slice(0, MAX_LINE).matchAll(TOKEN)) {
    if (word?.startsWith("#")) break;
    // The line goes on, with arguments that are not seen.
    if (word === "\\" || word?.startsWith("\\ #")) {
      if (words.length > 0) words.push("$@");
      break;
    }
    if (word) words.push(word.replace(/'([^']*)'?|"((?:[^"\\]|\\.)*)"?/g, "$1$2"));
    if (!operator) continue;
    end();
    afterOr = operator === "||";
  }
  end();
  return commands;
}

/** A variable that was not expanded could be anything. So could the `{}` of xargs, and a value that CI masked. */
export function isKnown(value: string | undefined): value is string {
  return !!value && !/[$`]|\{\}|\*\*\*|\[MASKED\]/.test(value);
}

/** A command's arguments. A flag with no value has `""`. */
export interface Arguments {
  operands: string[];
  /** Every value of a flag, under any of its names, in order. */
  all(...names: string[]): string[];
  /** The last of them, which is the one that counts. */
  get(...names: string[]): string | undefined;
  /** Whether a boolean flag is given, and not as false. */
  isOn(...names: string[]): boolean;
}

/** Reads flags as Go's pflag does. `valued` lists those that take the next argument if they have no `=`. */
export function parseArguments(args: readonly string[], valued: ReadonlySet<string>): Arguments {
  const operands: string[] = [];
  const flags: [name: string, value: string][] = [];
  const rest = args.toReversed();
  for (let arg = rest.pop(); arg !== undefined; arg = rest.pop()) {
    const [, name, glued] = /^(--[^=]+|-[^-])=?(.*)$/s.exec(arg) ?? [];
    if (arg === "--") operands.push(...rest.splice(0).reverse());
    else if (name === undefined) operands.push(arg);
    else if (arg === name) flags.push([name, (valued.has(name) && rest.pop()) || ""]);
    else if (valued.has(name) || arg[name.length] === "=") flags.push([name, glued ?? ""]);
    else {
      // Short flags run together, as in `-Rf`.
      flags.push([name, ""]);
      rest.push(`-${glued}`);
    }
  }
  const all = (...names: string[]): string[] => flags.flatMap(([name, value]) => (names.includes(name) ? value : []));
  const get = (...names: string[]): string | undefined => all(...names).at(-1);
  return { operands, all, get, isOn: (...names) => !/^(?:false|f|0|none)$/i.test(get(...names) ?? "false") };
}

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

import { cutFrom, OMITTED, omitMatches } from "./scan.js";

/** A name such as `cache_key` or `sort_key` is for looking something up, and is no credential. */
const LOOKUP =
  "cache|restore|sort|partition|primary|foreign|unique|public|pub|idempotency|routing|label|annotation|topology|object|s3|state|row|project|issue|lock|group|config";
/** How the name of a credential ends. */
export const NAME: string = `(?:passw(?:or)?d|passphrase|secret|token|credentials?|[_.-](?:pass|pwd|auth)|(?:api|access|secret|private|client|signing|license|encryption|_(?<!(?:${LOOKUP})_))[_.-]?key(?:-data)?)`;

/** Each matches from the start of a shell word up to the value that is masked. `lead` is that text, if it lies behind. */
const SETTING =
  /['"]?(?:--(?:from-literal|set(?:-string|-json|-literal)?|env|build-arg)(?:=| {1,8}(?=\S{1,256}=))|(?<!\S)-e (?=\S{1,256}=))(?:[^\s=]{1,256}=)?/g;
const FLAG = new RegExp(`['"]?--(?:[\\w-]{0,32}${NAME}|patch|overrides)(?:=| {1,8}(?!-))`, "gi");
const ASSIGNMENT = new RegExp(`${NAME}=(?<=(?<lead>['"]?[\\w.-]{1,128}=))`, "gi");
const COMPARISON = /jsonpath=['"]?(?:\{[^}]{0,256}\}|[^\s={]{1,256})['"]?=/g;
/** These mean something else in other commands: `mkdir -p`, `kubectl label`. */
const IN_CONTEXT: [command: RegExp, opener: RegExp][] = [
  [/\bpatch /, /(?<!\S)['"]?-p(?:=| {0,8})(?=['"]?(?:[{[]|-? ?\w{1,64}:|$))/g],
  [/\b(?:login|mysql|sshpass) /, /(?<!\S)['"]?-p(?<=\b(?:login|mysql|sshpass) [^;&|]{0,512})(?:=| {0,8})/g],
  [/\bcurl /, /(?<!\S)(?:-u|--user) [^\s:]{0,256}:/g],
  [/\bset env /, /(?<!\S)['"]?\w[\w.-]{0,256}=/g],
];

/** Credentials that are known by their form, after a first group that is kept. */
const FORMS = [
  /(:\/\/?)(?!git@)[^\s/@"']{1,256}(?:@[^\s/@"']{1,256}){0,4}(?=@)/g,
  /(\bBearer |Authorization"?: "?(?:Basic|token) )(?!token\b)[\w.~+/=-]+/gi,
  /()(?<![\w-])(?:eyJ[\w-]+\.[\w-]+\.[\w-]*|gh[opsur]_\w{20}\w*|github_pat_\w+|glpat-[\w-]+)/g,
];

const VALUE = String.raw`(?:"(?:[^"\\]|\\.){0,4096}"|'[^']{0,4096}'|["'].*|\S+)`;
/** `name: value`. In a sentence, "secret: " mostly leads to a cause, so there the name or the value must be less ordinary. */
const PAIRS = [
  String.raw`(^[-+ \t]{0,128}[\w.-]{0,64}${NAME}: {1,64})(?!(?:true|false|null)$)\S.*`,
  String.raw`(${NAME}\\?["'](?<=(?:^|[{,])\s{0,64}\\?["'][\w.-]{1,128}\\?["']) ?: {0,8})(?![{[ ]|(?:true|false|null)\b)${VALUE}`,
  String.raw`((?:password|passphrase|\w[_-]${NAME}|api.?key): {1,8})(?!Invalid |Required |expected |\[omitted)${VALUE}`,
  String.raw`(${NAME}: {1,8})(?=[^\s:]{0,64}\d)[\w.~+/=-]{8}\S*`,
].map((source) => new RegExp(source, "gi"));

/** Masks what looks like a password or a token in a line of free text. Takes linear time. */
export function maskSecrets(line: string): string {
  return omitMatches(maskCredentials(line), PAIRS);
}

/** As {@link maskSecrets}, but leaves `name: value` alone, since that is how an error gives its cause. */
export function maskCredentials(line: string): string {
  const inContext = IN_CONTEXT.filter(([command]) => command.test(line)).map(([, opener]) => opener);
  return omitMatches([SETTING, FLAG, ASSIGNMENT, COMPARISON, ...inContext].reduce(maskWords, line), FORMS);
}

/** Masks the rest of each shell word that `opener` finds, and closes a quote that is open there. */
function maskWords(line: string, opener: RegExp): string {
  return cutFrom(line, opener, (found) => {
    const start = found.index + found[0].length;
    const quotes = (found.groups?.lead ?? found[0]).match(/['"]/g) ?? [];
    const quote = quotes.length % 2 === 1 ? (quotes.at(-1) ?? "") : "";
    const end = endOfWord(line, start, quote);
    return [start, end, end > start ? OMITTED + quote : ""];
  });
}

function endOfWord(line: string, start: number, open: string): number {
  let quote = open;
  for (let i = start; i < line.length; i++) {
    const char = line[i];
    if (char === "\\" && quote !== "'") i++;
    else if (quote) quote = char === quote ? "" : quote;
    else if (char === " " || char === "\t") return i;
    else if (char === '"' && i > start && /^"(?:[:,}]? |\}?$)/.test(line.slice(i, i + 3))) return i;
    else if (char === '"' || char === "'") quote = char;
  }
  return line.length;
}

/** Masks what a container logs, where a secret is known by the name of its field. */
import { endOfString, parseJson, stripControls } from "../../core/text.js";
import { Blocks } from "./blocks.js";
import { maskSecrets, NAME } from "./credentials.js";
import { cutPrivateKeys } from "./pem.js";
import { cutQuotedInput } from "./quoted.js";
import { cutFrom, OMITTED, search } from "./scan.js";

const SECRET_NAME = String.raw`(?:[\w.-]{0,64}${NAME}s?|pass|pwd|auth|authorization|(?:set-)?cookie)`;
const DATA_NAME = "(?:string_?|binary_?)?data";
/** Left out only before an object or a list, since `env=production` is no secret. */
const ENV_NAME = "env(?:iron(?:ment)?|_?vars)?";

/** How deep strings are read inside strings. */
const MAX_DEPTH = 4;
/** A line of JSON or logfmt is whole by itself, so it neither starts a block nor belongs to one. */
const RECORD = /^(?:\{"|\w{1,32}=\S{1,256} \w{1,32}=)/;
/** Too short and plain for any rule. Most keys and levels are. */
const WORD = /^\w{0,15}$/;

/** An application's text without its secrets. Unlike an error from kubectl it keeps its objects, which hold the cause. */
export function redactLog(log: string, depth = 0): string {
  if (WORD.test(log)) return log;
  if (depth > MAX_DEPTH) return OMITTED;
  const blocks = new Blocks();
  return cutPrivateKeys(stripControls(log))
    .split("\n")
    .flatMap(nestedFilter())
    .flatMap((line) => (RECORD.test(line) ? [line] : blocks.read(line)))
    .map((line) => line && maskFields(line, depth))
    .join("\n");
}

/** A key that ends its line. `opens` is what leaves no doubt that a value follows. */
const KEY = new RegExp(
  String.raw`(?<![^\s{])["']?(?:${SECRET_NAME}|${DATA_NAME}|${ENV_NAME}|value|\S{0,32}last-applied-configuration)["']? ?:(?<opens> ?(?:[|>][-+\d]{0,2}|[{[]))?$`,
  "i",
);
/** What a secret looks like under its key. A cause or a stack frame can also be indented under "cannot read the secret:". */
const PAIR_OR_WORD = /^\S{1,256}(?::(?: |$)|$)/;
const MAX_PREFIX = 512;

/** Says what is left of a line, or `undefined` for one that comes after the block. */
type Block = (line: string) => string[] | undefined;

/** Leaves out what is indented under a secret's key in YAML or JSON, even if each line has a prefix. Give it each line. */
function nestedFilter(): (line: string) => string[] {
  let block: Block | undefined;
  return (line) => {
    const left = block?.(line);
    if (left) return left;
    const head = line.slice(0, MAX_PREFIX).trimEnd();
    const key = KEY.exec(head);
    block = key ? under(head.slice(0, key.index + 1), key.groups?.opens !== undefined) : undefined;
    return [line];
  };
}

/** A log prefix varies in its text but not in its number of words, so a line is indented if it has a wider gap than the key. */
function under(upToKey: string, certain: boolean): Block {
  const key = wordsOf(upToKey);
  let indent: { word: number; gap: number } | undefined;
  return (line) => {
    const words = wordsOf(line.slice(0, MAX_PREFIX));
    if (indent) {
      const word = words[indent.word];
      // A line with only a prefix is a blank one, which a block can hold.
      return word ? (word.gap >= indent.gap ? [] : undefined) : [line];
    }
    const word = key.findIndex(({ gap }, i) => (words[i]?.gap ?? 0) > gap);
    const first = words[word];
    if (!first) return certain && words.length < key.length ? [line] : undefined;
    if (!certain && !PAIR_OR_WORD.test(line.slice(first.start))) return undefined;
    indent = { word, gap: first.gap };
    return [line.slice(0, first.start) + OMITTED];
  };
}

/** Where each word starts, and how much space comes before it. A list's dash counts as space. */
function wordsOf(text: string): { start: number; gap: number }[] {
  const spaced = text.replace(/(?<!\S)- /g, "  ").trimEnd();
  const gaps = spaced.matchAll(/(\s*)\S+/g);
  return Array.from(gaps, ({ index, 1: gap = "" }) => ({ start: index + gap.length, gap: gap.length }));
}

const FIELD = new RegExp(
  [
    // JSON and Python, and a flag in a list of arguments.
    String.raw`["'](?<=(?:^|[\s{[,]).)(?:(?:${SECRET_NAME}|${DATA_NAME}|value)["'] ?:|${ENV_NAME}["'] ?:(?= ?[{[])|--${SECRET_NAME}["'],) ?(?=\S)`,
    // JavaScript.
    `(?<=[{,] |  )(?:${SECRET_NAME}|${DATA_NAME}|value): (?=["'{[])`,
    // logfmt, and an object in any of these forms.
    String.raw`(?<![^\s{[(,])(?:(?:${DATA_NAME}|pass|pwd|auth|authorization|cookie)=|${ENV_NAME}=(?="?(?:[{[]|map\[))|(?:${DATA_NAME}|${ENV_NAME})(?:: ?(?=\{(?!0x)|map\[)|:(?=\[)))`,
    // Go's %v and %+v.
    String.raw`(?<go>(?<=[ {[])${SECRET_NAME}:(?=[^\s:]))`,
    // YAML after a timestamp or a level.
    String.raw`(?<yaml>(?<=  |[\d\]|-] |\b(?:trace|debug|info|warn|warning):? )(?:${SECRET_NAME}|value): (?=\S))`,
    String.raw`(?<string>(?<=[{[,:=] ?)"|(?<= )"(?=\{))`,
  ].join("|"),
  "gi",
);
const OPENER = /^(?:(?:map)?\[[\w\].*[]{0,64}\{|map\[|&?[\w.]{0,64}\{|\[)/;
const END_OF_SCALAR = /[\s,}\]]/g;
const END_OF_GO_VALUE = /[}\]]|,? [\w.-]{1,64}:/g;
/** A placeholder for a field that is already masked. The line has lost its control characters, so it cannot forge one. */
const HELD = /"\0(\d{1,9})\0"/g;

/** Masks one line of JSON, logfmt or plain text, and keeps its other fields. A quoted value is a log of its own. */
function maskFields(line: string, depth: number): string {
  // The rules for free text would run on past the end of a string, so they see placeholders for the masked fields.
  const held: string[] = [];
  const hold = (text: string): string => `"\0${held.push(text) - 1}\0"`;
  const rest = cutFrom(line, FIELD, ({ index, groups = {}, 0: key }) => {
    const start = index + key.length;
    if (groups.string) {
      const end = endOfString(line, index);
      const text = /\w/.test(line[end] ?? "") ? undefined : parseJson(line.slice(index, end));
      if (typeof text !== "string") return [index, start, key];
      return [index, end, hold(JSON.stringify(redactLog(text, depth + 1)))];
    }
    const end = groups.yaml ? line.length : endOfValue(line, start, groups.go ? END_OF_GO_VALUE : END_OF_SCALAR);
    return [index, end, hold(key + (key.startsWith('"') ? `"${OMITTED}"` : OMITTED))];
  });
  return maskSecrets(cutQuotedInput(rest)).replace(HELD, (_, i) => held[Number(i)] ?? "");
}

/** A value whose end cannot be found takes the rest of the line. */
function endOfValue(line: string, start: number, endOfScalar: RegExp): number {
  const head = line.slice(start, start + 128);
  const opener = OPENER.exec(head)?.[0];
  if (!opener && !/^b?["']/.test(head)) return search(endOfScalar, line, start)?.index ?? line.length;
  let depth = opener ? 1 : 0;
  let quote = "";
  for (let i = start + (opener?.length ?? Number(head[0] === "b")); i < line.length; i++) {
    const char = line.charAt(i);
    if (char === "\\") i++;
    else if (quote) quote = char === quote ? "" : quote;
    else if (char === '"' || char === "'") quote = char;
    else if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
    if (depth === 0 && !quote) return i + 1;
  }
  return line.length;
}

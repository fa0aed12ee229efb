import { DATA_NAME, ENV_NAME, SECRET_NAME } from "./fields.js";
import { OMITTED } from "./scan.js";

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
export function nestedFilter(): (line: string) => string[] {
  let block: Block | undefined;
  return (line) => {
    const left = block?.(line);
    if (left) return left;
    const head = line.slice(0, MAX_PREFIX).trimEnd();
    const key = KEY.exec(head);
    block = key ? under(wordsOf(head.slice(0, key.index + 1)), key.groups?.opens !== undefined) : undefined;
    return [line];
  };
}

/** A log prefix varies in its text but not in its number of words, so a line is indented if it has a wider gap than the key. */
function under(key: Word[], certain: boolean): Block {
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

/** Where a word starts, and how much space comes before it. A list's dash counts as space. */
interface Word {
  start: number;
  gap: number;
}

function wordsOf(text: string): Word[] {
  const spaced = text.replace(/(?<!\S)- /g, "  ").trimEnd();
  return [...spaced.matchAll(/(\s*)\S+/g)].map(({ index, 1: gap = "" }) => ({
    start: index + gap.length,
    gap: gap.length,
  }));
}

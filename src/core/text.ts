import { attempt } from "./attempt.js";

/** Colour and cursor codes, titles and links. */
const ESCAPE = /\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b]{0,2048}(?:\x07|\x1b\\)|\([A-Z])/g;
/** Control characters other than tab and newline, and those that reorder text. */
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
const NOT_PLAIN = /[^ -~]/;
const NOT_PRINTABLE = /[^ -"$-~]/;

export function stripEscapes(text: string): string {
  return text.includes("\x1b") ? text.replace(ESCAPE, "") : text;
}

export function stripControls(text: string): string {
  return NOT_PLAIN.test(text) ? stripEscapes(text).replace(CONTROL, "") : text;
}

/** How many characters two texts share at their start. */
export function commonStart(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

const INVISIBLE = new RegExp(`${ESCAPE.source}|${CONTROL.source}`, "g");

/** Makes the change from `plain` to `changed` in `text`, which is `plain` with colour codes and other controls. */
export function keepingControls(text: string, plain: string, changed: string): string {
  if (text === plain) return changed;
  const head = commonStart(plain, changed);
  let tail = 0;
  while (tail < Math.min(plain.length, changed.length) - head && plain.at(-1 - tail) === changed.at(-1 - tail)) tail++;
  let [start, end, inside] = [head, plain.length - tail, ""];
  for (const { index, 0: code } of text.matchAll(INVISIBLE)) {
    if (index >= end) break;
    if (index <= start) start += code.length;
    else inside += code;
    end += code.length;
  }
  return text.slice(0, start) + changed.slice(head, changed.length - tail) + inside + text.slice(end);
}

/** Outside text as one line that is safe to write to a terminal, or to a CI log, where `##[` starts a command. */
export function printable(text: string): string {
  if (!NOT_PRINTABLE.test(text)) return text;
  return stripControls(text)
    .replace(/[\n\t][\n\t ]*/g, " ")
    .replace(/##(?=(?:vso)?\[)/g, "## ");
}

/** For outside text at the start of a line, where GitHub Actions would obey `::name::value`. */
export function withoutCommand(line: string): string {
  return line.replace(/^(\s*)::(?=.*::)/, "$1: :");
}

/** At most so many characters. The middle goes, since the end of a command or a log tells as much as its start. */
export function abridged(text: string, most: number): string {
  if (text.length <= most) return text;
  const head = text.slice(0, Math.floor(most / 2));
  const tail = text.slice(text.length - (most - head.length - 1));
  return `${head.replace(/[\ud800-\udbff]$/, "")}…${tail.replace(/^[\udc00-\udfff]/, "")}`;
}

/** Whether the text takes at most so many bytes in UTF-8. */
export function fits(text: string, maxBytes: number): boolean {
  return text.length * 3 <= maxBytes || (text.length <= maxBytes && new TextEncoder().encode(text).length <= maxBytes);
}

/** A copy that does not keep alive the larger string that `text` was sliced from. */
export function detach(text: string): string {
  return ` ${text}`.slice(1);
}

/** One pattern that matches where any of these does. Their own flags are dropped. */
export function anyOf(patterns: readonly RegExp[], flags?: string): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join("|"), flags);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

const UNSAFE_IN_JSON = new RegExp(`${CONTROL.source}|#(?=#(?:vso)?\\[)`, "g");

/** JSON that is safe on a terminal and in a CI log: `JSON.stringify` leaves `##[` and some control characters as they are. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!NOT_PLAIN.test(json) && !json.includes("##")) return json;
  return json.replace(UNSAFE_IN_JSON, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Undefined if the text is not JSON. The parser's own error would quote the text, which may be secret. */
export function parseJson(text: string): unknown {
  return attempt(() => JSON.parse(text));
}

/** The index after the quote that closes the one at `start`, or the text's length. */
export function endOfString(text: string, start: number): number {
  for (let i = start + 1; i < text.length; i++) {
    if (text[i] === "\\") i++;
    else if (text[i] === '"') return i + 1;
  }
  return text.length;
}

/** The index after the brace that closes the first one from `start`, or the text's length. Strings are passed over. */
export function endOfBraces(text: string, start: number): number {
  let depth = 0;
  for (let i = start; i < text.length; i++) {
    if (text[i] === '"') i = endOfString(text, i) - 1;
    else if (text[i] === "{") depth++;
    else if (text[i] === "}" && --depth === 0) return i + 1;
  }
  return text.length;
}

/** Cuts a text between the JSON objects with which it starts, side by side or after commas. No character is lost. */
export function splitObjects(text: string): string[] {
  const next = /\s*(?:,\s*)?(?=\{)/y;
  const starts: number[] = [];
  while (next.test(text)) {
    starts.push(starts.length === 0 ? 0 : next.lastIndex);
    next.lastIndex = endOfBraces(text, next.lastIndex);
  }
  return starts.length === 0 ? [text] : starts.map((start, i) => text.slice(start, starts[i + 1]));
}

/** Text as one word of a POSIX shell. */
export function quoted(text: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** A short stand-in for a text, to tell later whether it has changed. FNV-1a, so it is no defence against an attacker. */
export function fingerprint(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash;
}

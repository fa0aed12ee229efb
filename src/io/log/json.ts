import { DEFAULT_LIMITS, InputError, type Limits } from "../../core/limits.js";
import { endOfString, parseJson } from "../../core/text.js";
import type { Transformer } from "../../core/transform.js";
import type { Entry } from "./prefix.js";

/** A line that can hold or start top-level objects: `{`, `[{`, `,{`. */
const STARTS_OBJECT = /^[[,]?\s{0,64}\{\s{0,64}(?:"|$)/;
/** A line from the inside of pretty-printed JSON. */
const INNER_LINE = /^(?:["{}[\],]|(?:-?\d[\d.eE+-]{0,32}|true|false|null),?$|$)/;

/**
 * Finds the JSON objects in a log: one a line, pretty-printed, side by side, or in an array. Each becomes an entry
 * with `json` set. What only looked like JSON goes on as text, for its reader to judge.
 */
export function frameJson(emit: (entry: Entry) => void, options: Limits): Transformer<Entry> & { isBusy(): boolean } {
  const maxDepth = options.maxJsonDepth ?? DEFAULT_LIMITS.maxJsonDepth;
  const maxBytes = options.maxLineBytes ?? DEFAULT_LIMITS.maxLineBytes;
  /** The object being read: its first line, its text so far, and the brackets open in it. */
  let held: { first: Entry; parts: string[]; size: number } | undefined;
  const brackets: string[] = [];
  /** After a refusal, a caller may go on. The rest of that document is then passed over. */
  let skipping = false;

  /** Emits what is held, and says whether it was an object. If not, the rest of its line goes with it. */
  const release = (rest = ""): boolean => {
    if (!held) return false;
    const text = held.parts.join("");
    const json = brackets.length === 0 ? (parseJson(text) as Entry["json"]) : undefined;
    const whole = json ? text : text + rest;
    const { line, stamp, origin } = held.first;
    held = undefined;
    brackets.length = 0;
    emit({ text: whole, raw: whole, line, stamp, origin, json });
    return json !== undefined;
  };

  const hold = (entry: Entry, part: string): void => {
    held ??= { first: entry, parts: [], size: 0 };
    held.parts.push(part);
    held.size += part.length;
    if (held.size > maxBytes) refuse(`is longer than ${maxBytes} bytes`, "maxLineBytes", entry);
  };

  const refuse = (complaint: string, limit: keyof Limits, entry: Entry): never => {
    const { line } = held?.first ?? entry;
    held = undefined;
    brackets.length = 0;
    skipping = true;
    throw new InputError(`the JSON at line ${line} ${complaint}`, limit);
  };

  const scan = (entry: Entry): void => {
    const { text } = entry;
    let from = 0;
    for (let i = 0; i < text.length; i++) {
      const char = text.charAt(i);
      if (brackets.length === 0) {
        if ("[], \t".includes(char)) continue;
        if (char !== "{") {
          emit({ ...entry, text: text.slice(i), raw: text.slice(i) });
          return;
        }
        from = i;
      }
      if (char === '"') {
        i = endOfString(text, i) - 1;
      } else if (char === "{" || char === "[") {
        if (brackets.push(char) > maxDepth) refuse(`nests deeper than ${maxDepth} levels`, "maxJsonDepth", entry);
      } else if ((char === "}" || char === "]") && brackets.pop() && brackets.length === 0) {
        hold(entry, text.slice(from, i + 1));
        if (!release(text.slice(i + 1))) return;
      }
    }
    if (brackets.length > 0 && text !== "") hold(entry, text.slice(from));
  };

  const continues = ({ text }: Entry): boolean =>
    INNER_LINE.test(text) && (!text.startsWith("{") || brackets.at(-1) === "[" || !!held?.parts.at(-1)?.endsWith(":"));

  return {
    next(entry) {
      skipping &&= INNER_LINE.test(entry.text) && !entry.raw.startsWith("{");
      if (skipping) return;
      if (held && !continues(entry)) release();
      const { text } = entry;
      if (!held && isFlatObject(text)) {
        entry.json = parseJson(text) as Entry["json"];
        if (entry.json) return emit(entry);
      }
      if (held || STARTS_OBJECT.test(text)) scan(entry);
      else emit(entry);
    },
    end: () => void release(),
    isBusy: () => held !== undefined || skipping,
  };
}

/** One JSON object, or nothing if the text is not that. Throws an {@link InputError} past a limit. */
export function parseObject(text: string, options: Limits): Entry["json"] {
  const found: Entry[] = [];
  const framer = frameJson((entry) => found.push(entry), options);
  framer.next({ text: text.trim(), raw: text, line: 1, stamp: undefined, origin: undefined, json: undefined });
  framer.end(false);
  return found.length === 1 ? found[0]?.json : undefined;
}

/** The common case, which needs no scan because it cannot nest. */
function isFlatObject(text: string): boolean {
  return text.startsWith('{"') && text.endsWith("}") && text.indexOf("{", 1) < 0 && !text.includes("[");
}

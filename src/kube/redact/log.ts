import { stripControls } from "../../core/text.js";
import { Blocks } from "./blocks.js";
import { maskFields } from "./fields.js";
import { nestedFilter } from "./nested.js";
import { cutPrivateKeys } from "./pem.js";
import { OMITTED } from "./scan.js";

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
    .map((line) => line && maskFields(line, (text) => redactLog(text, depth + 1)))
    .join("\n");
}

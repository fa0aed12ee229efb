import { endOfString, parseJson } from "../../core/text.js";
import { maskSecrets, NAME } from "./credentials.js";
import { cutQuotedInput } from "./quoted.js";
import { cutFrom, OMITTED, search } from "./scan.js";

export const SECRET_NAME: string = String.raw`(?:[\w.-]{0,64}${NAME}s?|pass|pwd|auth|authorization|(?:set-)?cookie)`;
export const DATA_NAME = "(?:string_?|binary_?)?data";
/** Left out only before an object or a list, since `env=production` is no secret. */
export const ENV_NAME = "env(?:iron(?:ment)?|_?vars)?";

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

/**
 * Masks one line of JSON, logfmt or plain text, and keeps its other fields. `cleanString` is given the content of each
 * quoted value, which can be a text of many lines.
 */
export function maskFields(line: string, cleanString: (text: string) => string): string {
  // The rules for free text would run on past the end of a string, so they see placeholders for the masked fields.
  const held: string[] = [];
  const hold = (text: string): string => `"\0${held.push(text) - 1}\0"`;
  const rest = cutFrom(line, FIELD, ({ index, groups = {}, 0: key }) => {
    const start = index + key.length;
    if (groups.string) {
      const end = endOfString(line, index);
      const text = /\w/.test(line[end] ?? "") ? undefined : parseJson(line.slice(index, end));
      return typeof text === "string" ? [index, end, hold(JSON.stringify(cleanString(text)))] : [index, start, key];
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

/** Finds kubectl's lines inside other programs' lines, such as `Status : web   error: deployment "web" exceeded…`. */
import { anyOf, endOfString, parseJson } from "../../core/text.js";
import type { Dialect, DialectOutput } from "../contract/dialect.js";
import { ERROR_FORMS } from "./errors.js";

/** In a logger's string, the quotes are escaped. */
const WORKLOAD = /(?:deployment|daemon set) \\?"[^"]{1,253}"/.source;
const FAILED_WAIT = anyOf([
  new RegExp(`${WORKLOAD} exceeded its progress deadline`),
  /timed out waiting for the condition on [a-z][\w.-]{0,320}\/[\w.:-]{0,511}\w/,
  /error: timed out waiting for the condition(?=$|"|\\n)/,
]);
/** These go on to the end of the line, or of the string that they are in. */
const ERROR = anyOf([
  /(?:Error from server(?: \(\w{1,64}\))?: )?(?:error when (?:creating|deleting|patching|replacing) |error validating |unable to recognize |resource mapping not found for name: )\\?"/,
  /Error from server(?: \(\w{1,64}\))?: error when applying patch:/,
  /The \w{1,128} \\?"[^"]{1,512}" is invalid: /,
  // After a word, as in `sync error: `, the label is another program's.
  new RegExp(`(?<=[^a-z] )error: (?:${ERROR_FORMS})`),
]);
const ROLLOUT = anyOf([
  new RegExp(String.raw`Waiting for ${WORKLOAD} rollout to finish: \d[\w ]{0,256}|${WORKLOAD} successfully rolled out`),
  /(?:Waiting for partitioned roll out to finish:|partitioned roll out complete:) \d[\w ]{0,256}/,
  /(?:waiting for statefulset rolling update to|statefulset rolling update) complete \d[\w -]{0,512}/,
]);
/** A script may say this in its own words, so it is kubectl's only after the echo of `rollout status`. */
const PODS = /Waiting for \d{1,9} pods to be ready\.\.\./;
const RESULT = /(?<=\s)[a-z][a-z0-9.-]{0,320}\/\S{1,512} [a-z][a-z -]{1,32}$/;
const CUE = / (?:error: |for the cond|roll out|rolling up|pods to be)/;

/** The fields that a logger puts after its message. */
const LOG_FIELD = / {2}\w{1,64}=/;
/** A line of a script that CI lists, which only mentions kubectl's words. */
const MENTION = /\b(?:grep|echo) |=~|^#\s/;

export function embeddedLines(output: DialectOutput): Required<Pick<ReturnType<Dialect>, "embedded" | "wantsAll">> {
  // A result is too plain to be looked for everywhere. After an embedded failure it is, so that a retry is seen.
  let hasFailed = false;

  const find = (whole: string, afterWork: boolean): string | undefined => {
    if (!hasFailed && !whole.includes('"') && !CUE.test(whole)) return undefined;
    const line = whole.replace(/(?<=\bmsg=)".*/, (string) => ` ${unquote(string) ?? string}`);
    const failure = FAILED_WAIT.exec(line) ?? ERROR.exec(line);
    // Progress alone does not start a run, since the rest of that run would be missed.
    const watches = output.printer.commands.some(({ verb }) => verb === "rollout status");
    const progress = (afterWork || hasFailed) && (ROLLOUT.exec(line) ?? (watches && PODS.exec(line)));
    const found = failure || progress || (hasFailed && RESULT.exec(line));
    if (!found || MENTION.test(line.slice(0, found.index))) return undefined;
    hasFailed ||= !!failure;
    if (!failure || FAILED_WAIT.test(line)) return found[0].replaceAll('\\"', '"');
    const rest = line.slice(found.index);
    return rest[rest.indexOf('"') - 1] === "\\" ? unquote(`"${rest}`) : rest.split(LOG_FIELD, 1)[0];
  };
  return { embedded: { cue: CUE, find }, wantsAll: () => hasFailed };
}

/** The value of the JSON string with which a text begins. */
function unquote(text: string): string | undefined {
  const unescaped = parseJson(text.slice(0, endOfString(text, 0)));
  return typeof unescaped === "string" ? unescaped.trim() : undefined;
}

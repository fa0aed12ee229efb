import { maskSecrets } from "./credentials.js";
import { FieldDiff } from "./diff.js";
import { OMITTED } from "./scan.js";

/** A key of YAML, of indented JSON or of `kubectl describe`, under which everything is left out. */
const DATA_KEY =
  /(?:^[-+ \t]{0,128}|: )"?(?:data|stringData|binaryData|Environment)"?:(?: ?\{(?=$)|(?= ?\{(?! \[omitted))|(?=\s{0,64}$))/;
const VALUE_KEY = /^[-+ \t]{0,128}(?:value|"[Vv]alue"|"?kubectl\.kubernetes\.io\/last-applied-configuration"?):(?= |$)/;
const INDENT = /^[-+]?[ \t]*(?:- )?/;
const NEXT_FIELD = /^(?:(?:apiVersion|kind): [\w./-]{1,128}$|metadata:|- name: |---$)/;
const PAIR = /^"?[\w.-]{1,253}"?:(?: |$)/;
const SCALAR_OPENER = /: [|>][-+\d]{0,2}$/;
const HTTP_BODY = /"(?:Request|Response) Body" body=|(?:Request|Response) Body:/;
const HEX_DUMP = /^\s{0,8}[\da-f]{8} {2}[\da-f]{2} /;
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----/;
const SET_JSON = "failed parsing --set-json data ";
const JSON_LINE = /^(?:[\s"'{}[\]]|\w{1,64}: |\S{0,4096}$)/;
/** A shell's trace, or Helm again. */
const NEXT_OUTPUT = /^(?:\+{1,16} |Error: |\w{1,32}\.go:\d)/;
/** How long a closing line is waited for, so that one that never comes does not hide all that follows. */
const MAX_OPEN_LINES = 200;

/** Whether a line belongs to the block that is being left out. */
type Block = (line: string) => boolean;

/** Leaves out what spans lines. Give it each line in turn: it returns what is left of that line. */
export function blockFilter(): (line: string) => string[] {
  const diff = new FieldDiff();
  let block: Block | undefined;
  return (line) => {
    const part = diff.read(line);
    if (part) return part === "first" ? [OMITTED] : [];
    if (block?.(line) || HEX_DUMP.test(line)) return [];
    const [kept, opened] = open(line);
    block = opened;
    return [kept];
  };
}

function open(line: string): [kept: string, block?: Block] {
  const upTo = ({ index, 0: opener }: RegExpExecArray): string => `${line.slice(0, index + opener.length)} ${OMITTED}`;
  if (line.includes(SET_JSON)) return [line, restOfJson(line)];
  const body = HTTP_BODY.exec(line);
  if (body) return [upTo(body), line.endsWith("=<") ? (next) => /^(?:\t| ?>$)/.test(next) : undefined];
  const key = VALUE_KEY.exec(line) ?? DATA_KEY.exec(line);
  if (key) return [upTo(key), under(line)];
  // A shell's trace shows a value of several lines as it is, inside single quotes.
  if (/^\+{1,16} /.test(line) && togglesQuote(line) && maskSecrets(line) !== line) return [line, through(togglesQuote)];
  const pem = PRIVATE_KEY.exec(line);
  if (pem) return [upTo(pem), line.includes("-----END") ? undefined : through((next) => next.includes("-----END"))];
  return [line];
}

/** The lines under a key. Where a log has lost its indentation, those are the pairs up to the object's next field. */
function under(key: string): Block {
  const depth = indentOf(key);
  let flat: boolean | undefined;
  let scalar = SCALAR_OPENER.test(key);
  return (line) => {
    if (line === "") return true;
    if (NEXT_FIELD.test(line)) return false;
    flat ??= indentOf(line) === 0 && depth <= 2 && (scalar || /[:{]$/.test(key));
    if (!flat) return indentOf(line) > depth;
    scalar ||= SCALAR_OPENER.test(line);
    return scalar || indentOf(line) > 0 || PAIR.test(line);
  };
}

/** Helm repeats invalid JSON as it is. It may never close, so it goes on only in a string, or while it looks like JSON. */
function restOfJson(first: string): Block {
  let [inString, depth, left] = [false, 0, MAX_OPEN_LINES];
  const read = (line: string): true => {
    for (const [token] of line.matchAll(/\\.|["{}[\]]/g)) {
      if (token === '"') inString = !inString;
      else if (!inString && token.length === 1) depth += "{[".includes(token) ? 1 : -1;
    }
    return true;
  };
  read(first);
  return (line) =>
    left-- > 0 && !NEXT_OUTPUT.test(line) && (inString || (depth > 0 && JSON_LINE.test(line))) && read(line);
}

function through(isLast: Block): Block {
  let left = MAX_OPEN_LINES;
  return (line) => {
    if (left-- <= 0) return false;
    if (isLast(line)) left = 0;
    return true;
  };
}

function indentOf(line: string): number {
  return INDENT.exec(line)?.[0].length ?? 0;
}

function togglesQuote(line: string): boolean {
  return line.replace(/\\'|[^'\\]+|\\/g, "").length % 2 === 1;
}

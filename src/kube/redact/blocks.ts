import { maskSecrets } from "./credentials.js";
import { type DiffPlace, isInDiff, placeInDiff } from "./diff.js";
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

/** Lines that are being left out. It returns the block for the line after this one, or nothing if this one is outside. */
type Block = (line: string) => Block | undefined;
const ENDED: Block = () => undefined;

/** Leaves out secrets that span lines: the data of a printed object, a diff, an HTTP body or a private key. */
export class Blocks {
  #diff: DiffPlace = "outside";
  #block: Block | undefined;

  /** Whether the next line may be left out for what came before it. */
  get isOpen(): boolean {
    return this.#block !== undefined || this.#diff !== "outside";
  }

  /**
   * Give it each line in turn: it returns what is left of that line. Without `bodies`, keys such as `data` are taken
   * for another program's. With `peek`, the line is forgotten.
   */
  read(line: string, { bodies = true, peek = false } = {}): string[] {
    const diff = placeInDiff(this.#diff, line);
    if (!peek) this.#diff = diff;
    if (isInDiff(diff)) return diff === "first" ? [OMITTED] : [];
    const rest = this.#block?.(line) ?? (bodies && HEX_DUMP.test(line) ? (this.#block ?? ENDED) : undefined);
    const [kept, block] = rest ? [undefined, rest] : open(line, bodies);
    if (!peek) this.#block = block;
    return kept === undefined ? [] : [kept];
  }
}

function open(line: string, bodies: boolean): [kept: string, block?: Block] {
  const upTo = ({ index, 0: opener }: RegExpExecArray): string => `${line.slice(0, index + opener.length)} ${OMITTED}`;
  if (line.includes(SET_JSON)) return [line, restOfJson(line, false, 0, MAX_OPEN_LINES)];
  const body = HTTP_BODY.exec(line);
  if (body) return [upTo(body), line.endsWith("=<") ? httpBody : undefined];
  const key = bodies && (VALUE_KEY.exec(line) ?? DATA_KEY.exec(line));
  if (key) return [upTo(key), under(line, SCALAR_OPENER.test(line))];
  // A shell's trace shows a value of several lines as it is, inside single quotes.
  if (/^\+{1,16} /.test(line) && togglesQuote(line) && maskSecrets(line) !== line) return [line, through(togglesQuote)];
  const pem = PRIVATE_KEY.exec(line);
  if (pem) return [upTo(pem), line.includes("-----END") ? undefined : through((next) => next.includes("-----END"))];
  return [line];
}

function httpBody(line: string): Block | undefined {
  return /^(?:\t| ?>$)/.test(line) ? httpBody : undefined;
}

/** The lines under a key. Where a log has lost its indentation, those are the pairs up to the object's next field. */
function under(key: string, scalar: boolean, wasFlat?: boolean): Block {
  const depth = indentOf(key);
  return (line) => {
    if (line === "") return under(key, scalar, wasFlat);
    if (NEXT_FIELD.test(line)) return undefined;
    const flat = wasFlat ?? (indentOf(line) === 0 && depth <= 2 && (scalar || /[:{]$/.test(key)));
    const inScalar = scalar || SCALAR_OPENER.test(line);
    const belongs = flat ? inScalar || indentOf(line) > 0 || PAIR.test(line) : indentOf(line) > depth;
    return belongs ? under(key, inScalar, flat) : undefined;
  };
}

/** Helm repeats invalid JSON as it is. It may never close, so it goes on only in a string, or while it looks like JSON. */
function restOfJson(last: string, wasInString: boolean, wasDepth: number, left: number): Block {
  let [inString, depth] = [wasInString, wasDepth];
  for (const [token] of last.matchAll(/\\.|["{}[\]]/g)) {
    if (token === '"') inString = !inString;
    else if (!inString && token.length === 1) depth += "{[".includes(token) ? 1 : -1;
  }
  return (line) =>
    left > 0 && !NEXT_OUTPUT.test(line) && (inString || (depth > 0 && JSON_LINE.test(line)))
      ? restOfJson(line, inString, depth, left - 1)
      : undefined;
}

function through(isLast: (line: string) => boolean, left = MAX_OPEN_LINES): Block {
  return (line) => (left === 1 || isLast(line) ? ENDED : through(isLast, left - 1));
}

function indentOf(line: string): number {
  return INDENT.exec(line)?.[0].length ?? 0;
}

function togglesQuote(line: string): boolean {
  return line.replace(/\\'|[^'\\]+|\\/g, "").length % 2 === 1;
}

import { anyOf, stripEscapes } from "../../core/text.js";
import { readTime } from "../../core/time.js";

/** A line of a log, or a JSON document that spanned several, without what its collector added. */
export interface Entry {
  /** A slice of a whole chunk of input, as are the others. Whoever keeps a part of one must `detach` it. */
  text: string;
  /** The line as it was written. */
  raw: string;
  /** The number of its first line. */
  line: number;
  /** The time in its prefix, as written. Most lines are noise, so it is read only on demand, by `timeOfEntry`. */
  stamp: string | undefined;
  /** The step, service or container that its prefix names. Several are parted by tabs, the outermost first. */
  origin: string | undefined;
  /** The text parsed, if it is one JSON object. */
  json: Record<string, unknown> | undefined;
}

const DATE = /\d\d\d\d[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?/.source;

/**
 * Skaffold puts a dash before kubectl's lines. Before anything else, a dash is a bullet or part of a diff, and
 * stays.
 */
const UNDER_SKAFFOLD = anyOf([
  /[a-z][a-z0-9.-]{0,320}(?:\/\S{1,512}| "[^"]{1,512}") (?:created|configured|unchanged|serverside-applied|replaced|pruned|(?:force )?deleted)(?:$| \(| from )/,
  /Error from server\b|error: |Warning: |The \w{1,128} "[^"]{0,512}" is invalid|The connection to the server |Unable to connect to the server: /,
  /resource mapping not found for |unable to recognize "|error validating "|ensure CRDs are installed first/,
  /\{"[\w$]|to:$|Resource: "[^"]{1,512}", GroupV|Name: "[^"]{1,512}", Namespace: "[^"]{0,63}"$|(?:from server )?for: "/,
]).source;

/** Each takes linear time. V8 runs `+` much faster than a bounded count. Group 1 is a time, the rest origins. */
const PREFIXES = [
  // GitHub Actions, Azure Pipelines, kubectl --timestamps, Jenkins; GitLab and container runtimes add a stream.
  `\\[?(${DATE})\\]?(?: \\d\\d[OE]\\+|(?: \\d\\d[OE]| std(?:out|err) [FP])?(?:\\s|$))`,
  // Jenkins's clock, and the markers of GitHub Actions and Azure Pipelines.
  /\[?\d\d:\d\d:\d\d(?:\.\d{1,9})?\]?(?:\s|$)|##\[(?:error|warning)\]/.source,
  // `kubectl delete -i`, whose answer is not in the log.
  /Do you want to continue\? \(y\/[nN]\): /.source,
  // Cloud Build, BuildKit, Docker Compose, and kubectl --prefix or a Jenkins branch.
  /(Step #\d{1,4})(?: - "[^"]{0,200}")?:(?: |$)/.source,
  /(#\d+) \d+\.\d\d?\d?(?: |$)/.source,
  /([\w.-]+) +\|(?: |$)/.source,
  /\[([A-Za-z][\w./:@ -]*)\](?: |$)/.source,
  // A Terraform provisioner, after an address such as `module.a["eu"].null_resource.b[0]`.
  /([\w-]+(?:\.[\w-]+|\[(?:\d{1,9}|"[^"]{0,256}")\]){1,32}) \((?:local|remote)-exec\):(?: |$)/.source,
  `- (?=${UNDER_SKAFFOLD})`,
];
/** Most events start with an object, such as `deployment.apps/`. No prefix does, so those lines are spared the search. */
const OBJECT = /[a-z][a-z0-9.]*\//.source;
const PREFIX = new RegExp(`^(?!${OBJECT})(?:${PREFIXES.join("|")})`);
/** The job and step columns of `gh run view --log`. */
const COLUMNS = new RegExp(`^(?!\\{)([^\\t]+\\t[^\\t]+)\\t\\ufeff?(?=${DATE})`);
const MAX_PREFIXES = 8;

/** Takes colour codes, indentation, byte order marks and the prefixes of log collectors off a line. */
export function unwrap(raw: string, line: number): Entry {
  let stamp: string | undefined;
  let origin: string | undefined;
  if (raw[0] === "{" && raw.at(-1) === "}") return { text: raw, raw, line, stamp, origin, json: undefined };
  let text = stripEscapes(raw).trim();
  const columns = text.includes("\t") && COLUMNS.exec(text);
  if (columns) [text, origin] = [text.slice(columns[0].length), columns[1]];
  // Text copied from a web page has no-break spaces.
  if (text.includes("\u00a0") && !text.startsWith("{")) text = text.replaceAll("\u00a0", " ");
  for (let i = 0; i < MAX_PREFIXES; i++) {
    const found = PREFIX.exec(text);
    if (!found) break;
    stamp = found[1] ?? stamp;
    const named = found[2] ?? found[3] ?? found[4] ?? found[5] ?? found[6];
    if (named) origin = origin ? `${origin}\t${named}` : named;
    text = text.slice(found[0].length).trimStart();
  }
  return { text, raw, line, stamp, origin, json: undefined };
}

/** How a prefix that marks its line as an error begins: `##[error]`, `[FATAL]`. */
export const ERROR_MARK = /^(?:##)?\[?(?:[Ee][Rr][Rr]|[Ff][Aa][TtIi])/;
const UP_TO_MARK = `(?:(?!${ERROR_MARK.source.slice(1)})(?:${PREFIXES.join("|")})\\s*){0,${MAX_PREFIXES}}`;
/** The prefixes up to such a mark, in one pass that captures nothing. */
const WRAPPING = new RegExp(UP_TO_MARK.replace(/(?<!\\)\((?!\?)/g, "(?:").replaceAll("\\s", "[ \\t]"), "y");

/** A line's text as `unwrap` gives it, at half the cost, but with any `ERROR_MARK` left on and odd spaces left in. */
export function textOf(raw: string): string {
  const line = stripEscapes(raw);
  const text = line.includes("\t") ? line.trim().replace(COLUMNS, "") : line.trim();
  WRAPPING.lastIndex = 0;
  WRAPPING.test(text);
  return text.slice(WRAPPING.lastIndex);
}

/** RFC 3339, to the millisecond. A time with no zone is dropped, since a guess would be invented. */
export function timeOfEntry({ stamp }: Entry): string | undefined {
  return readTime(
    stamp
      ?.replaceAll("/", "-")
      .replace(" ", "T")
      .replace(/[.,](\d{1,3})\d*/, ".$1")
      .replace(/([+-]\d\d)(\d\d)$/, "$1:$2"),
  );
}

export function columnOf({ raw, text }: Entry): number {
  return stripEscapes(raw).trimEnd().length - text.length;
}

import { anyOf, stripControls } from "../../core/text.js";
import { Blocks } from "./blocks.js";
import { cutBodies } from "./bodies.js";
import { maskSecrets, NAME } from "./credentials.js";
import { cutQuotedInput } from "./quoted.js";
import type { Secrets } from "./values.js";

/** A line that is from Kubernetes' tools, or part of an object. Only there is a `data`, a `value` or a `{` a body. */
const KUBERNETES = anyOf([
  /\bapiVersion\\*"?:|\bkind\\*"?: ?\\*"?Secret\b|(?:string|binary)Data\b|last-applied-configuration/,
  /^(?:data|\s{0,64}env| {2,64}Environment):$|"data\\*": ?\{\\*"[\w.-]{1,253}\\*": ?\\*"(?=\w{0,64}[A-Z])(?:[A-Za-z\d+/=]{4}){2,1024}\\*"/,
  /Error from server|[Ee]rror (?:when|validating|parsing) |(?:INSTALLATION|UPGRADE) FAILED| (?:apply|prune) failed: /,
  /cannot overwrite table|^[Ee]rror: .{0,4096}?(?:\bmap\[|&\{)/,
  /: (?:Invalid value|Forbidden): |(?:applying|creating|cannot) patch|(?:Request|Response) Body|\bmap\[(?:\S{1,253} ){0,8}(?:data|\w{0,32}(?:[Pp]assword|[Tt]oken)):|&Secret\{/,
]);
/** How an object or an error goes on, on its next line. */
const CONTINUATION =
  /^(?:\s|[-+*] {1,64}\S{1,256}:|(?:[a-z][\w./-]{0,252}|Resource|Name|Object|from server for):(?: |$))/;
/** No rule changes a line that has none of these, and most lines have none. */
const CUES = [
  KUBERNETES,
  new RegExp(`${NAME}[=:"'\\\\]|--[\\w-]{0,32}${NAME} `),
  /--(?:from-literal|set|env|build-arg|patch|overrides)|-e \S{1,256}=|jsonpath=|(?:patch|login|mysql|sshpass|curl|set env) /,
  /:\/\/?[^\s/@]{1,256}@|bearer |authorization|eyJ|gh[opsur]_|github_pat_|glpat-|PRIVATE KEY/,
  /anchor '|cannot (?:decode|unmarshal|parse)|map key|separator: |literal source|environment (?:changes|variable):/,
  /data:\\n|\\n[- ]{1,64}value: |arguments: |- at '|tpl function|iterate over|non-(?:comparable|table)|mismatch on|error calling/,
];
const CUE = anyOf(CUES, "im");

/** Masks a program's output line by line, by value and by form. It is given lines with no control characters. */
export class LineMasker {
  readonly #blocks = new Blocks();
  /** The last character of the line before, if that line was from Kubernetes. */
  #before: string | undefined;

  constructor(private readonly secrets: Secrets) {}

  /** Whether these whole lines can be passed on without being read one by one. */
  passes(lines: string): boolean {
    if (this.#before !== undefined || this.#blocks.isOpen) return false;
    const plain = stripControls(lines.replaceAll("\r", "\n"));
    return (
      !CUE.test(plain) && this.secrets.mask(lines) === lines && (plain === lines || this.secrets.mask(plain) === plain)
    );
  }

  /** What is left of the next line, or undefined if all of it goes. An `unfinished` line will be given again. */
  read(line: string, unfinished: boolean): string | undefined {
    // A script hides a value from GitHub's log with this command, which GitHub does not show.
    if (line.startsWith("::add-mask::")) return line;
    const before = this.#before;
    if (before === undefined && !this.#blocks.isOpen && !CUE.test(line)) return this.secrets.mask(line);
    const goesOn = before !== undefined && (before.endsWith(":") || CONTINUATION.test(line));
    const isKubernetes = goesOn || KUBERNETES.test(line);
    const [kept] = this.#blocks.read(line, { bodies: isKubernetes, peek: unfinished });
    if (!unfinished)
      this.#before = isKubernetes || (kept === undefined && before !== undefined) ? line.slice(-1) : undefined;
    if (kept === undefined) return undefined;
    const rest = cutQuotedInput(this.secrets.mask(kept));
    return maskSecrets(isKubernetes ? cutBodies(rest) : rest);
  }
}

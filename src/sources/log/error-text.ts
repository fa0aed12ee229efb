import { anyOf, detach, parseJson } from "../../core/text.js";
import { KLOG } from "../../kube/errors.js";
import { groupOfKind } from "../../kube/names.js";
import { maskSecrets } from "../../kube/redact/credentials.js";
import { type DiffPlace, isInDiff, placeInDiff } from "../../kube/redact/diff.js";
import { cleanArgument, cleanMessage, cleanObjectError } from "../../kube/redact/index.js";
import type { ApplierEvent, EventOf } from "../../mapping/event.js";

/** An error in a form that kpt and kubectl use, but so do other programs. */
export const BARE_ERROR =
  /^(?:[Ee]rror: |Error from server\b|The connection to the server \S{1,512} was refused|Unable to connect to the server: )/;

/** Flux says that its components are not healthy, and at a later try that they are. */
export const UNHEALTHY = /^✗ (?:install failed|bootstrap failed with \d|health check failed(?! after ))/;
export const HEALTHY_AGAIN =
  /^[✔✓] (?:install finished|all components are healthy|all checks passed|health check passed)/;

/** The errors with which kpt ends, and the words in which other deploy tools say that they failed. */
const FIXED_FORMS = anyOf([
  /^(?:[Ee]rror: )?\d{1,9} (?:resources failed|resource types could not be found)/,
  /^[Ee]rror: (?:\d{1,9} errors:$|invalid objects?: |task failed \(action|[Tt]imeout after \d{1,9} seconds waiting for)/,
  /^Timeout after \d{1,9} seconds waiting for \d{1,9} out of |^(?:[Ee]rror: )?Unknown type\(s\) encountered/,
  /^[Ee]rror: (?:no ResourceGroup object was|polling for status failed|(?:UPGRADE|INSTALLATION) FAILED)/,
  /^kapp: Error: |^Failed release "[^"]{1,253}" \(namespace: /,
  /^- (?:[a-z0-9-]{1,63}:)?(?:pods|[a-z-]{1,32}\/\S{1,253}) failed\. Error: /,
  /^✗ (?:\w{1,32} reconciliation failed|[Hh]ealth check failed after |timeout waiting for|client rate limiter|context deadline)/,
  UNHEALTHY,
  /^(?:FATA\[\d{1,9}\] |time="[^"]{1,64}" level=fatal msg="|\{"level":"fatal","msg":")(?:Operation has completed with phase|timed out \(\w{1,16}\) waiting for app|application '.{1,256}' health state)/,
  /^\d{1,9}\/\d{1,9} deployment\(s\) failed/,
]);
/** With those that start with the name of a host or an object. */
export const DEPLOY_ERROR: RegExp = anyOf([
  FIXED_FORMS,
  /^\S{1,253} {1,64}: ok=\d{1,9} {1,8}changed=\d{1,9} {1,8}unreachable=\d{1,9} {1,8}failed=[1-9]/,
  /^(?:- )?\S{1,512} failed\. Error: (?:could not stabilize|container |creating container|pod )/,
]);
/** An error that only follows from those before it: kubectl got nothing from its pipe, or Flux sums up its checks. */
export const CONSEQUENCE = /^(?:error: no objects passed to |✗ )/;
export const ERROR_CUES: readonly RegExp[] = [
  BARE_ERROR,
  HEALTHY_AGAIN,
  FIXED_FORMS,
  / {1,64}: ok=/,
  /^- \S{1,512} failed/,
  / failed/,
];

/** Lines that kubectl, kpt, cli-utils and Helm are known to continue an error with. */
const KNOWN_CONTINUATION =
  /^(?:[-*] |to:$|Resource: "|Name: "|Object: |(?:from server )?for: "|ensure CRDs are installed first|resource \S{1,800} (?:not ready\.|still exists)|resource not ready, |context (?:deadline exceeded|canceled)$|Details:|Resource types:|\S{1,320}, Kind=|[A-Z]\w{0,128}\/\S{1,512} (?:InProgress|Failed|Terminating|NotFound|Unknown|Current)\b)/;
/** Lines that are plainly something else: a CI marker, a warning, an elision. */
const FOREIGN = /^(?:##\[|\[Pipeline\]|section_(?:start|end):|Warning: |\.\.\.$|…$)/;
/** How scripts announce their next step, and how `make` and shells speak. */
const SCRIPT_LINE =
  /^(?:={2,80}>?|-{2,80}>|-{3,80}|#{1,80}|\*{3,80}|>{2,80})(?: |$)|^make(?:\[\d{1,3}\])?: |^\S{1,256}: line \d{1,9}: |^exit status \d/;
/** What can follow an indented block and still belong to it: the next key, or a closing bracket. */
const AFTER_BLOCK = /^(?:[\w./-]{1,253}:(?: |$)|[\])}])/;
/** How cli-utils lists the types that it does not know. */
const GROUP_KIND = /^[A-Z]\w{0,128}\.[a-z][a-z0-9.-]{0,253}$/;

const MAX_LINES = 200;
const MAX_FREE_LINES = 40;

/** Whether the applier itself may write this line between its last event and its error. */
export function isAside(text: string): boolean {
  return text === "" || text.startsWith("Warning: ") || (KLOG.test(text) && !text.startsWith("F"));
}

/** Gathers an error that spans lines. Nothing marks its end, so that is judged from each line. */
export class ErrorText {
  readonly #lines: string[];
  /** Whether any line at all may come next, as after "denied the request:". */
  #free: boolean;
  #size = 0;
  /** The column at which the latest line's text began. */
  #column = -1;
  #diff: DiffPlace;

  /** `enclosed`: the run's next event will follow, so whatever comes before it is part of the error. */
  constructor(
    first: string,
    private readonly enclosed: boolean,
  ) {
    this.#lines = [first.trim()];
    this.#free = first.endsWith(":");
    this.#diff = placeInDiff("outside", first);
  }

  /** Whether the next line may be a patch or part of a diff, and so must be offered here first. */
  get expectsBody(): boolean {
    return this.#diff !== "outside" || (this.#lines.length === 1 && !!this.#lines[0]?.endsWith("applying patch:"));
  }

  /** Takes the line if it continues the error. `raw` shows how it was indented. */
  take(text: string, raw: string = text): boolean {
    if (text === "") return true;
    if (this.#diff !== "outside") {
      this.#diff = placeInDiff(this.#diff, text);
      // Only the first line is kept, to mark the place, so a diff of any length stays within the error.
      if (this.#diff === "first") this.#lines.push(text);
      return isInDiff(this.#diff);
    }
    if (FOREIGN.test(text) || KLOG.test(text) || this.#lines.length >= MAX_LINES || this.#size > 1 << 24) return false;
    const known =
      KNOWN_CONTINUATION.test(text) || (GROUP_KIND.test(text) && !!this.#lines[0]?.includes("Unknown type(s)"));
    const column = raw.indexOf(text.slice(0, 32));
    if (!known && !this.enclosed) {
      if (!this.#free || this.#lines.length >= MAX_FREE_LINES || SCRIPT_LINE.test(text)) return false;
      if (column >= 0 && column < this.#column && !AFTER_BLOCK.test(text)) return false;
    }
    this.#column = column;
    // A line that ends in a colon invites free text, and a bullet usually ends it. `- name: ` is no bullet, but YAML in
    // that text.
    if (known && !text.startsWith("- name: ")) this.#free = text.endsWith(":");
    this.#lines.push(text);
    this.#size += text.length;
    this.#diff = placeInDiff(this.#diff, text);
    return true;
  }

  toString(): string {
    return this.#lines.join("\n");
  }
}

/**
 * The event for an error line and its continuation. Argo CD's is JSON, of which redaction would leave nothing. Old kpt
 * lists what a wait timed out on.
 */
export function readError(text: string): EventOf<"error"> {
  const { msg } = Object(text.startsWith("{") && parseJson(text));
  const error = (typeof msg === "string" ? msg : text).replace(/^(?:- )?(?:[Ee]rror: )?/, "");
  const rows = /^Timeout after \d/.test(error)
    ? [...error.matchAll(/^(\w{1,128})\/(\S{1,512}) \w{1,16} ?(.*)$/gm)]
    : [];
  if (rows.length === 0) return { type: "error", error, fatal: false };
  const timedOut = rows.map(([, kind = "", name = "", message = ""]) => {
    return { identifier: { group: groupOfKind(kind) ?? "", kind, name }, message };
  });
  return { type: "error", error, fatal: false, timedOut };
}

/** Takes secrets out of an event, in place: out of its error, and out of what it has from a command line. */
export function cleanError(event: ApplierEvent, maxBytes: number | undefined): void {
  if (event.type === "command") {
    const { command, scope } = event;
    const { targets, files } = command ?? {};
    if (command && targets)
      event.command = { ...command, targets: targets.map(cleanArgument), files: files?.map(cleanArgument) };
    if (scope)
      event.scope = Object.fromEntries(Object.entries(scope).map(([part, it]) => [part, it && cleanArgument(it)]));
  }
  if (event.type === "wait" && event.verb) event.verb = maskSecrets(event.verb);
  if (!("error" in event) || !event.error) return;
  event.error = detach(("identifier" in event ? cleanObjectError : cleanMessage)(event.error, maxBytes));
}

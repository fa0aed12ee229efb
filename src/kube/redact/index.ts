/** Masks reports and titles by the form of a secret. docs/secrets.md lists what it catches. */
import { DEFAULT_LIMITS } from "../../core/limits.js";
import { detach, fits, stripControls } from "../../core/text.js";
import { Blocks } from "./blocks.js";
import { cutBodies } from "./bodies.js";
import { maskCredentials, maskSecrets } from "./credentials.js";
import { redactLog } from "./log.js";
import { cutQuotedInput } from "./quoted.js";
import { OMITTED } from "./scan.js";

export { maskSecrets };

/** No rule changes a message that has none of these. Most status messages have none. */
const NEEDS_CLEANING =
  /[^ -~]|^ | $|[{[|=@\\`]|(?:^|[ '"])-|patch|value|yaml|, got |body|literal|bearer|basic|eyJ|data:|_|^0|iterate over|error calling|template "|execution for|arguments: |%!t/i;
/** Once its body is cut, a failed patch's preamble only repeats which object it was. */
const PATCH_PREAMBLE =
  /error when applying patch: \[omitted\]\nto:\nResource: .{0,1024}\nName: .{0,1024}\nfor: "[^"]{0,4096}": /;

const MAX_LOG_LINE_BYTES = 1000;

/** Neighbouring objects mostly have the same status message: this saves the check, and lets them share one string. */
let lastClean = "";

/** Outside text as a report may hold it: no secrets, no control characters, and bounded. */
export function cleanMessage(text: string, maxBytes: number = DEFAULT_LIMITS.maxMessageBytes): string {
  if (text === "") return text;
  if (text === lastClean && text.length <= maxBytes) return lastClean;
  if (text.length > maxBytes || NEEDS_CLEANING.test(text)) return bounded(redact(text), maxBytes);
  lastClean = text;
  return text;
}

/** As {@link cleanMessage}, for an error that is shown beside the name of its object. */
export function cleanObjectError(text: string, maxBytes: number = DEFAULT_LIMITS.maxMessageBytes): string {
  return bounded(redact(text).replace(PATCH_PREAMBLE, ""), maxBytes);
}

/**
 * The last `lines` lines of a container's log that are not blank once its secrets are out, bounded and without control
 * characters. Give it more of the log than that, since a secret can start earlier.
 */
export function cleanLog(log: string, lines: number): string[] {
  const all = redactLog(log).split("\n");
  const left = all.filter((line) => line.trim());
  const last = left.slice(Math.max(0, left.length - lines));
  return last.map((line) => detach(bounded(stripControls(line).replaceAll("\t", "  ").trimEnd(), MAX_LOG_LINE_BYTES)));
}

/** A command up to its first flag, assignment or URL, since those can hold credentials. */
export function titleOf([program = "", ...args]: readonly string[]): string {
  const end = args.findIndex((arg) => !/^[\w./][\w./-]*$/.test(arg));
  return maskSecrets([program.split(/[/\\]/).at(-1), ...(end < 0 ? args : args.slice(0, end))].join(" "));
}

/** An argument that was taken for a name or a path. It may be a URL, or the `key=value` of an unknown flag. */
export function cleanArgument(word: string): string {
  return maskSecrets(word).replace(/^([\w.[\]-]{1,253}=).*/s, `$1${OMITTED}`);
}

function redact(text: string): string {
  const blocks = new Blocks();
  const lines = stripControls(text).split("\n");
  const kept = lines.flatMap((line) => blocks.read(line)).join("\n");
  return cutBodies(cutQuotedInput(kept)).split("\n").map(maskCredentials).join("\n").trim();
}

function bounded(text: string, maxBytes: number): string {
  if (fits(text, maxBytes)) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, maxBytes - 3)));
  return detach(`${text.slice(0, read)}…`);
}

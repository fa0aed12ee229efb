import { OMITTED } from "./scan.js";

const MARKER = /-----(BEGIN|END) [A-Z ]{0,32}PRIVATE KEY(?: BLOCK)?-----/;
const BASE64 = /(?<=^|[\s"'=]|\\n)[A-Za-z\d+/]{16}[A-Za-z\d+/]*={0,2}(?![\w+/.(:-])/g;
/** A key's full lines have 64 characters or more. */
const FULL_LINE = 60;

/** Cuts private keys out of a whole log, whatever each line starts with, and though either end of one is missing. */
export function cutPrivateKeys(log: string): string {
  // Texts alternate with the "BEGIN" or "END" of the marker between them.
  const parts = log.split(MARKER);
  let kept = "";
  for (let i = 0; i < parts.length; i += 2) {
    const [before, text = "", after] = [parts[i - 1], parts[i], parts[i + 1]];
    if (before === "BEGIN" && after === "END") continue;
    const rest = after === "END" ? lastLine(text) : text;
    kept += maskBase64(rest, before === "BEGIN" ? 0 : FULL_LINE) + (after ? OMITTED : "");
  }
  return kept;
}

/** What is left of the text before an END that had no BEGIN: its own line, which may be a parser's complaint. */
function lastLine(text: string): string {
  const line = text.slice(text.lastIndexOf("\n") + 1);
  return line.slice(0, line.lastIndexOf(" ") + 1);
}

/** A digest has letters of one case, and stays. */
function maskBase64(text: string, minLength: number): string {
  return text.replace(BASE64, (it) => (it.length >= minLength && /[a-z]/.test(it) && /[A-Z]/.test(it) ? OMITTED : it));
}

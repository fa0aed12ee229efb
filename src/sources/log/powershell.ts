import { detach } from "../../core/text.js";
import type { Transformer } from "../../core/transform.js";
import type { Entry } from "../../io/log/prefix.js";
import { PROGRAMS } from "./script/echo.js";

const HEAD = new RegExp(String.raw`^(?:${PROGRAMS})(?:\.exe)? : `);
const POSITION = /^At .{1,512}:\d{1,9} char:\d{1,9}$/;
const LAST = /^\+ FullyQualifiedErrorId : (.*)/;
export const POWERSHELL_CUES: readonly RegExp[] = [HEAD, POSITION];
/** No wrapped line, and no trailer, is longer. */
const MAX_LINES = 20;

/**
 * Undoes what Windows PowerShell does to the first line that a program writes to standard error:
 *
 *     kubectl : Error from server (Forbidden): error when creating
 *     "web.yaml": deployments.apps is forbidden
 *     At C:\deploy.ps1:14 char:1
 *     + kubectl apply -f web.yaml
 *     + FullyQualifiedErrorId : NativeCommandError
 *
 * The line is joined again and the trailer dropped. The trailer of PowerShell's own error becomes a `FAILED:` line.
 */
export function unwrapPowerShell(emit: (entry: Entry) => void): Transformer<Entry> & { isBusy(): boolean } {
  let wrapped: Entry[] = [];
  /** The trailer that is being dropped. */
  let trailer: { origin: string | undefined; end: number; message: string } | undefined;
  let previous = "";

  const release = (joined: boolean): void => {
    const [first, ...rest] = wrapped;
    if (!first) return;
    wrapped = [];
    // It breaks a line at a space, unless one word fills the line.
    const parts = [first, ...(joined ? rest : [])].map(({ text }) => (text.includes(" ") ? `${text} ` : text));
    const text = parts.join("").replace(HEAD, "").trimEnd();
    emit({ ...first, text, raw: text });
    if (!joined) for (const entry of rest) emit(entry);
  };

  const isInTrailer = (entry: Entry): boolean => {
    if (!trailer || entry.origin !== trailer.origin) return false;
    const { end, message } = trailer;
    const id = LAST.exec(entry.text)?.[1];
    if (id !== undefined || entry.line > end || entry.text === "") trailer = undefined;
    if (id !== undefined && !id.startsWith("NativeCommandError")) emit({ ...entry, text: `FAILED: ${message}` });
    return entry.line <= end;
  };

  return {
    isBusy: () => wrapped.length > 0 || trailer !== undefined,
    next(entry) {
      const { text, origin, line, json } = entry;
      if (json && wrapped.length === 0) return emit(entry);
      if (isInTrailer(entry)) return;
      if (text.startsWith("At ") && POSITION.test(text)) {
        release(true);
        trailer = { origin, end: line + MAX_LINES, message: detach(previous) };
        return;
      }
      const isHead = HEAD.test(text);
      if (isHead || wrapped.length >= MAX_LINES) release(false);
      if (isHead || (wrapped.length > 0 && origin === wrapped[0]?.origin)) wrapped.push(entry);
      else emit(entry);
      previous = text;
    },
    end: () => release(false),
  };
}

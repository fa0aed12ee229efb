/** Keeps a run's secrets out of the two things that it writes: the command's standard error, and the reports. */

import { isUtf8 } from "node:buffer";
import { concatMap, type MonoTypeOperatorFunction, map, type OperatorFunction, pipe } from "rxjs";
import { LineBuffer } from "../../core/line-buffer.js";
import { commonStart, keepingControls, stripControls } from "../../core/text.js";
import { transform } from "../../core/transform.js";
import type { Step } from "../../engine/model/change.js";
import { OMITTED } from "../../kube/redact/scan.js";
import { LineMasker } from "../../kube/redact/stream.js";
import type { Secrets } from "../../kube/redact/values.js";

/** An unfinished line, such as a prompt, is shown after this time. */
const PAUSE_MS = 100;
/** A longer line is passed on in parts, each read with the end of the one before. */
const MAX_LINE_BYTES = 2 << 20;
const CONTEXT_BYTES = 1024;
/** A progress bar ends its lines with a carriage return alone. */
const LINE = /([^\r\n]*)(\r*\n|\r+)/y;
/** What may turn out to be a token, or the password in a URL. */
const BEGUN_FORM = /(?:(?<=:\/\/)[^\s/@:]*:[^\s/@]*|\b(?:eyJ|gh[opsur]_)[\w.-]*)$/;

/**
 * Masks a command's standard error, and leaves every other byte as it is. It emits whole lines at once, and an
 * unfinished line after a pause, less an end that may be the start of a secret.
 */
export function maskOutput(secrets: Secrets): OperatorFunction<Uint8Array, Uint8Array> {
  // An error can quote a value that is not known yet, so it waits for the lookups.
  const informed = concatMap((chunk: Uint8Array) =>
    secrets.lookups.size > 0 && Buffer.from(chunk).includes("Error: ")
      ? Promise.all([...secrets.lookups].map((lookUp) => lookUp())).then(() => chunk)
      : [chunk],
  );
  return pipe(informed, maskBytes(secrets));
}

function maskBytes(secrets: Secrets): OperatorFunction<Uint8Array, Uint8Array> {
  // The strings here have one character for each byte, so that what is not UTF-8 comes out as it went in.
  return transform((emit, subscription) => {
    const masker = new LineMasker(secrets);
    const buffer = new LineBuffer();
    /** What has been emitted of the unfinished line. */
    let shown = "";
    /** Whether an overlong line broke off inside a secret, which takes the rest of that line with it. */
    let skipping = false;
    let timer: NodeJS.Timeout | undefined;
    subscription.add(() => clearTimeout(timer));

    const send = (bytes: string): void => {
      if (bytes) emit(Buffer.from(bytes, "latin1"));
    };
    const unshown = (masked: string): string => {
      const rest = masked.slice(commonStart(shown, masked));
      shown = "";
      return rest;
    };
    const mask = (bytes: string, unfinished: boolean, holdsBack = false): string | undefined => {
      const raw = /[\x80-\xff]/.test(bytes) ? Buffer.from(bytes, "latin1") : undefined;
      const text = raw && isUtf8(raw) ? raw.toString() : bytes;
      const plain = stripControls(text);
      if (plain === "") return bytes;
      let kept = masker.read(plain, unfinished);
      if (kept === undefined) return plain.trim() ? undefined : bytes;
      if (holdsBack) {
        const end = kept.slice(-CONTEXT_BYTES);
        kept = kept.slice(0, kept.length - Math.max(secrets.begunIn(end), BEGUN_FORM.exec(end)?.[0].length ?? 0));
      }
      // Without its control characters, a line that is not UTF-8 may no longer spell a value.
      const masked = kept === plain ? (plain === text ? text : secrets.mask(text)) : keepingControls(text, plain, kept);
      return text === bytes ? masked : Buffer.from(masked).toString("latin1");
    };
    const maskLines = (lines: string): string => {
      if (!shown && masker.passes(lines)) return lines;
      let out = "";
      LINE.lastIndex = 0;
      for (let found = LINE.exec(lines); found; found = LINE.exec(lines)) {
        const masked = mask(found[1] ?? "", false);
        out += masked === undefined ? unshown("") : unshown(masked + found[2]);
      }
      return out;
    };
    const show = (): void => {
      timer = undefined;
      const masked = mask(buffer.unfinished, true, true) ?? "";
      if (shown.startsWith(masked)) return;
      send(unshown(masked));
      shown = masked;
    };
    const shorten = (): void => {
      const masked = mask(buffer.unfinished, true) ?? OMITTED;
      let same = 0;
      while (same < CONTEXT_BYTES && masked.at(-1 - same) === buffer.unfinished.at(-1 - same)) same++;
      const [done, seen] = [masked.length - same, commonStart(shown, masked)];
      send(masked.slice(seen, done));
      buffer.unfinished = masked.slice(done);
      [shown, skipping] = [masked.slice(done, seen), masked.slice(-16).includes(OMITTED)];
    };

    return {
      next(chunk) {
        let bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).toString("latin1");
        if (skipping) bytes = bytes.replace(/^[^\r\n]+/, "");
        skipping &&= bytes === "";
        const lines = buffer.take(bytes);
        if (lines) {
          clearTimeout(timer);
          timer = undefined;
          send(maskLines(lines));
        }
        if (buffer.unfinished.length > MAX_LINE_BYTES) shorten();
        if (buffer.unfinished) timer ??= setTimeout(show, PAUSE_MS);
      },
      end() {
        clearTimeout(timer);
        if (buffer.unfinished) send(unshown(mask(buffer.unfinished, false) ?? ""));
      },
    };
  });
}

/** The fields of a change that hold free text, and those that lead to more of them. The others name things. */
const TEXTS = new Set(["message", "verb", "logs", "errors", "warnings"]);
const HOLDERS = new Set(["progress", "cause", "operations", "operation"]);

/** Masks the learnt values in all the free text of each step. Objects' names stay, in that text too. */
export function maskSteps<S extends Step>(secrets: Secrets): MonoTypeOperatorFunction<S> {
  const masked = (value: unknown): unknown => {
    if (typeof value === "string") return secrets.maskAbridged(value);
    if (Array.isArray(value)) return value.map(masked);
    if (!value) return value;
    const copy: Record<string, unknown> = { ...value };
    for (const key in copy) if (TEXTS.has(key) || HOLDERS.has(key)) copy[key] = masked(copy[key]);
    return copy;
  };
  return map((step) => {
    for (const change of step.changes)
      if ("object" in change) secrets.spare(change.object.name, change.object.namespace);
    return secrets.isEmpty ? step : { ...step, changes: masked(step.changes) as S["changes"] };
  });
}

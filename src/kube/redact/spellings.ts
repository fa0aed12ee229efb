import { attempt } from "../../core/attempt.js";
import { NAME } from "./credentials.js";
import { MIN_LENGTH } from "./text-set.js";

/** Longer texts are looked for in pieces of this size, which is also where `base64` wraps its lines. */
const PIECE = 76;
/** Lines that many files have, and that say nothing: a PEM marker, a rule, or a key with a short value or none. */
const COMMON_LINE = /^(?:-----.*|\W*|(?:- )?"?[\w./-]+"? ?[:=] ?"?[^"]{0,7}"?,?|(?:apiVersion|kind): \S+)$/;
/** A credential inside a larger value: in a URL, or in a file of settings. */
const PART = new RegExp(
  String.raw`://[^\s/:@]{0,256}:([^\s/@]{1,256})@|(?:${NAME}|"auth)["']? ?[:=] ?["']?([^\s"',;&]+)`,
  "gi",
);

/** The texts by which a value shows itself in a program's output. */
export function spellingsOf(value: string): string[] {
  const lines = value.split(/[\r\n]+/).map((line) => line.trim());
  const whole = value.trim();
  if (whole.length < MIN_LENGTH) return [];
  const parts = [...value.matchAll(PART)].map(([, inUrl, named]) => inUrl ?? named ?? "");
  const plain = [...(/[\r\n]/.test(whole) ? lines.filter((line) => !COMMON_LINE.test(line)) : [whole]), ...parts];
  const bytes = bytesOf(whole);
  const escaped = plain.filter((it) => it.length >= MIN_LENGTH).flatMap(escapesOf);
  const encoded = [bytesOf(value), bytes, `${bytes}\n`].map((it) => btoa(it));
  const lastLines = encoded.map((it) => it.slice(it.length - (it.length % PIECE)));
  // Inside a longer text, such as `user:password`, a value's base64 depends on where in a group of three it starts.
  const skips = bytes.length > PIECE ? [] : [0, 1, 2];
  const embedded = skips.map((skip) => btoa(bytes.slice(skip, bytes.length - ((bytes.length - skip) % 3))));
  return [...new Set([...escaped, ...encoded, ...lastLines, ...embedded])].flatMap(piecesOf);
}

/** What a Secret's `data` stands for, if it is base64 of text. */
export function decoded(base64: string): string | undefined {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  return attempt(() => decoder.decode(Uint8Array.from(atob(base64), (it) => it.charCodeAt(0))));
}

/** The text as it is, as JSON and Go quote it, as YAML and shells quote it, and as part of a URL. */
function escapesOf(text: string): string[] {
  if (/^[\w.-]*$/.test(text)) return [text];
  const json = JSON.stringify(text).slice(1, -1);
  const bytes = bytesOf(text);
  const hex = (char: string, digits: number): string => char.charCodeAt(0).toString(16).padStart(digits, "0");
  return [
    text,
    bytes,
    json,
    JSON.stringify(json).slice(1, -1),
    json.replace(/[<>&]/g, (it) => `\\u${hex(it, 4)}`),
    json.replace(/[^ -~]/g, (it) => `\\u${hex(it, 4)}`),
    text.replaceAll("'", "''"),
    text.replaceAll("'", "'\\''"),
    text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, "\\$&"),
    ...(text.length > PIECE - 16 ? [] : [bytes.replace(/[^\w.~-]/g, (it) => `%${hex(it, 2).toUpperCase()}`)]),
  ];
}

/** UTF-8, with one character for each byte. */
function bytesOf(text: string): string {
  if (!/[^\0-\x7f]/.test(text)) return text;
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}

/** The last piece overlaps the one before, so that it is as telling as the others. */
function piecesOf(text: string): string[] {
  return Array.from({ length: Math.ceil(text.length / PIECE) }, (_, i) => text.slice(0, (i + 1) * PIECE).slice(-PIECE));
}

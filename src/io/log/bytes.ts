import { Gunzip } from "fflate";
import type { OperatorFunction } from "rxjs";
import { joinBytes } from "../../core/bytes.js";
import { InputError } from "../../core/limits.js";
import { type Transformer, transform } from "../../core/transform.js";
import { messageOf } from "../../core/warning.js";

/** A piece of a log, split anywhere. */
export type Chunk = string | Uint8Array;

type Emit = (text: string) => void;

/** Decodes UTF-8, UTF-16 or either of them gzipped, told apart by their first bytes. Strings pass through. */
export function decodeText(): OperatorFunction<Chunk, string> {
  return transform((emit) => {
    const bytes = sniff((head) => (head[0] === 0x1f && head[1] === 0x8b ? gunzip(emit) : decode(head, emit)));
    return { next: (chunk) => (typeof chunk === "string" ? emit(chunk) : bytes.next(chunk)), end: bytes.end };
  });
}

function sniff(choose: (head: Uint8Array) => Transformer<Uint8Array>): Transformer<Uint8Array> {
  let head: Uint8Array = new Uint8Array();
  let chosen: Transformer<Uint8Array> | undefined;
  const begin = (): void => {
    chosen = choose(head);
    chosen.next(head);
    head = new Uint8Array();
  };
  return {
    next(bytes) {
      if (chosen) return chosen.next(bytes);
      head = joinBytes(head, bytes);
      if (head.length >= 4) begin();
    },
    end(broken) {
      if (head.length > 0 && !chosen) begin();
      chosen?.end(broken);
    },
  };
}

/** Deflate can expand a thousandfold, so this bounds what one slice becomes. */
const GZIP_SLICE = 4096;

function gunzip(emit: Emit): Transformer<Uint8Array> {
  const text = sniff((head) => decode(head, emit));
  const inflated: Uint8Array[] = [];
  const stream = new Gunzip((bytes) => inflated.push(bytes));
  const push = (bytes: Uint8Array, last: boolean): void => {
    try {
      stream.push(bytes, last);
    } catch (error) {
      throw new InputError(`the gzip data is ${last ? "cut short" : "damaged"}: ${messageOf(error)}`);
    } finally {
      for (const part of inflated.splice(0)) text.next(part);
    }
  };
  return {
    next(bytes) {
      for (let at = 0; at < bytes.length; at += GZIP_SLICE) push(bytes.subarray(at, at + GZIP_SLICE), false);
    },
    end(broken) {
      if (!broken) push(new Uint8Array(), true);
      text.end(broken);
    },
  };
}

function decode([a, b, c, d]: Uint8Array, emit: Emit): Transformer<Uint8Array> {
  if ((a === 0xff && b === 0xfe) || (a && c && b === 0 && d === 0)) return decodeUtf16("utf-16le", emit);
  if ((a === 0xfe && b === 0xff) || (b && d && a === 0 && c === 0)) return decodeUtf16("utf-16be", emit);
  return decodeUtf8(emit);
}

function decodeUtf16(encoding: string, emit: Emit): Transformer<Uint8Array> {
  const decoder = new TextDecoder(encoding);
  return { next: (bytes) => emit(decoder.decode(bytes, { stream: true })), end: () => emit(decoder.decode()) };
}

/** A longer string would get memory pages of its own, and one character beyond ASCII would slow more lines down. */
const UTF8_SLICE = 32_768;

/**
 * Node has two decoders: one is fastest on ASCII, and the other, which `stream: true` switches to for good, on anything
 * else. Each slice goes to the one that suited the last, so a split character is held back here.
 */
function decodeUtf8(emit: Emit): Transformer<Uint8Array> {
  const forAscii = new TextDecoder("utf-8", { ignoreBOM: true });
  const forMixed = new TextDecoder("utf-8", { ignoreBOM: true });
  forMixed.decode(new Uint8Array(), { stream: true });
  let decoder = forAscii;
  let held: Uint8Array = new Uint8Array();
  const push = (slice: Uint8Array): void => {
    const bytes = joinBytes(held, slice);
    const lead = bytes.subarray(-3).findLastIndex((byte) => byte >= 0xc0);
    const start = Math.max(0, bytes.length - 3) + lead;
    const split = lead >= 0 && bytes.length - start < Math.clz32(~((bytes[start] ?? 0) << 24));
    held = Uint8Array.from(split ? bytes.subarray(start) : []);
    const whole = bytes.subarray(0, bytes.length - held.length);
    const text = decoder.decode(whole);
    decoder = text.length < whole.length ? forMixed : forAscii;
    emit(text);
  };
  return {
    next(bytes) {
      for (let at = 0; at < bytes.length; at += UTF8_SLICE) push(bytes.subarray(at, at + UTF8_SLICE));
    },
    end: () => emit(decoder.decode(held)),
  };
}

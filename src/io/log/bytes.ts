/** Turns the bytes of a user's file into text. */
import { Gunzip } from "fflate";
import { defer, type Observable, type OperatorFunction, of, pipe, tap } from "rxjs";
import { joinBytes } from "../../core/bytes.js";
import { collect } from "../../core/channel.js";
import { InputError } from "../../core/limits.js";
import { type Transformer, transform } from "../../core/transform.js";
import { messageOf } from "../../core/warning.js";

/** A piece of a log, split anywhere. */
export type Chunk = string | Uint8Array;

/** Deflate can expand a thousandfold, so this bounds what one slice becomes. */
const GZIP_SLICE = 4096;
/** A longer string would get memory pages of its own, and one character beyond ASCII would slow more lines down. */
const TEXT_SLICE = 32_768;
/** Input is binary if its first characters hold more control characters than any text would. */
const SAMPLE = 8192;
const MAX_CONTROLS = 256;
export const BINARY_CONTROLS: RegExp = /[\x00-\x06\x0e-\x1a\x1c-\x1f]/g;

/** Decodes UTF-8 or UTF-16, gzipped or not. Strings pass through. Errors with an {@link InputError} on binary data. */
export function decodeText(): OperatorFunction<Chunk, string> {
  return pipe(
    byFirstBytes<Uint8Array>(([a, b], emit) => (a === 0x1f && b === 0x8b ? gunzip(emit) : { next: emit, end() {} })),
    byFirstBytes<string>((head, emit) => decode(encodingOf(head), emit)),
    refuseBinary,
  );
}

/** The same for a whole file. */
export function readText(content: Chunk): string {
  return collect(of(content).pipe(decodeText())).join("");
}

export function decode(encoding: string, emit: (text: string) => void): Transformer<Uint8Array> {
  const decoder = new TextDecoder(encoding);
  return {
    next(bytes) {
      for (let at = 0; at < bytes.length; at += TEXT_SLICE)
        emit(decoder.decode(bytes.subarray(at, at + TEXT_SLICE), { stream: true }));
    },
    end: () => emit(decoder.decode()),
  };
}

/** UTF-16 starts with its byte order mark, or with ASCII characters, each of which has a zero byte. */
function encodingOf([a, b, c, d]: Uint8Array): string {
  if ((a === 0xff && b === 0xfe) || (a && c && b === 0 && d === 0)) return "utf-16le";
  if ((a === 0xfe && b === 0xff) || (b && d && a === 0 && c === 0)) return "utf-16be";
  return "utf-8";
}

/** Gives all bytes to the reader that `choose` picks once it can be shown the first four. */
function byFirstBytes<Out>(
  choose: (head: Uint8Array, emit: (value: Out) => void) => Transformer<Uint8Array>,
): OperatorFunction<Chunk, Out | string> {
  return transform((emit) => {
    let head: Uint8Array = new Uint8Array();
    let reader: Transformer<Uint8Array> | undefined;
    const begin = (): void => {
      reader = choose(head, emit);
      reader.next(head);
    };
    return {
      next(chunk) {
        if (typeof chunk === "string") return emit(chunk);
        if (reader) return reader.next(chunk);
        head = joinBytes(head, chunk);
        if (head.length >= 4) begin();
      },
      end(broken) {
        if (!reader) begin();
        reader?.end(broken);
      },
    };
  });
}

function gunzip(emit: (bytes: Uint8Array) => void): Transformer<Uint8Array> {
  const stream = new Gunzip(emit);
  const push = (bytes: Uint8Array, last: boolean): void => {
    try {
      stream.push(bytes, last);
    } catch (error) {
      throw new InputError(`the gzip data is ${last ? "cut short" : "damaged"}: ${messageOf(error)}`);
    }
  };
  return {
    next(bytes) {
      for (let at = 0; at < bytes.length; at += GZIP_SLICE) push(bytes.subarray(at, at + GZIP_SLICE), false);
    },
    end(broken) {
      if (!broken) push(new Uint8Array(), true);
    },
  };
}

function refuseBinary(texts: Observable<string>): Observable<string> {
  return defer(() => {
    let [sampled, controls] = [0, 0];
    const check = (text: string): void => {
      if (sampled < SAMPLE) controls += text.slice(0, SAMPLE - sampled).match(BINARY_CONTROLS)?.length ?? 0;
      sampled += text.length;
      if (controls > MAX_CONTROLS) throw new InputError("the input is binary data, not text");
    };
    return texts.pipe(tap(check));
  });
}
